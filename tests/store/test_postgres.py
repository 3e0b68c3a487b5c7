"""What only a shared store does."""

import shutil
import socket

import pytest

from ledger_core.chain.keys import SigningKey
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, LedgerError, Refused
from ledger_core.store.home import HeldKeys
from ledger_core.store.writer import Writer
from tests.support import store_jobs
from tests.support.chains import NOTE, Forger, Notes, contents, verify
from tests.support.postgres import PASSWORD
from tests.support.processes import all_reports, barrier, start

pytestmark = pytest.mark.real


def test_machines_with_their_own_keys_and_folders_share_one_ledger(postgres_url, tmp_path, monkeypatch):
    secret, together, jobs = PrivateText.hide("shared"), barrier(8), []
    with Writer(tmp_path / "team", Notes, create=True) as owner:
        owner.append(NOTE, None, {}, private=[secret])
        for number in range(8):
            machine = tmp_path / f"machine-{number}"
            owner.add_key(HeldKeys(machine / "home").keep(SigningKey.generate("worker")), "writer")
            monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(machine / "home"))
            jobs.append(start(store_jobs.append_with_others, machine / "team", together, 25))
        assert [all_reports(*job)[0] for job in jobs].count("won") == 1
        assert [process.exitcode for process, _ in jobs] == [0] * 8
        assert owner.state().count == 2 + 8 * 25

    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "no-keys"))
    with Writer(tmp_path / "elsewhere" / "team", Notes) as visitor:
        assert not visitor.holds("writer")
        assert visitor.private_text(secret.digest) == secret
    assert contents(visitor.folder) == contents(owner.folder)
    assert verify(visitor.folder).in_progress is None
    for number in range(8):
        assert verify(tmp_path / f"machine-{number}" / "team").in_progress is None
    assert not any(PASSWORD.encode() in content for content in contents(owner.folder).values())


def test_one_database_keeps_ledgers_apart_by_name(postgres_url, tmp_path):
    with Writer(tmp_path / "a", Notes, create=True) as a, Writer(tmp_path / "b", Notes, create=True) as b:
        a.append(NOTE, None, {})
        assert (a.state().count, b.state().count) == (1, 0)
        assert a.try_lock("run") and b.try_lock("run")
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(Refused, match="another ledger named 'a'"):
        Writer(Forger().write(tmp_path / "a"), Notes)


def test_a_crash_of_the_server_loses_nothing_and_frees_locks(postgres_server, postgres_url, tmp_path):
    with Writer(tmp_path / "a", Notes, create=True) as writer:
        lock = writer.try_lock("run")
        event = writer.append(NOTE, None, {}, checkpoint=False)
        postgres_server.stop()
        try:
            with pytest.raises(Refused, match=r"the store postgresql://127\.0\.0\.1"):
                writer.append(NOTE, None, {})
        finally:
            postgres_server.start()
        assert not lock.is_held()
        assert writer.append(NOTE, None, {}).seq == 2
        assert writer.event(1) == event


def test_the_password_reaches_no_message(postgres_server, postgres_url, tmp_path, monkeypatch, caplog):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for url, error in [
            (postgres_url.replace(PASSWORD, PASSWORD + "x"), Refused),
            (postgres_url + "_absent", Refused),
            (postgres_url.replace(f":{postgres_server.port}/", f":{deaf.getsockname()[1]}/"), Refused),
            (postgres_url.replace(PASSWORD, f"x@{PASSWORD}"), BadInput),
            (postgres_url.replace(PASSWORD, f"{PASSWORD}/x"), BadInput),
            (postgres_url.replace(PASSWORD, f"{PASSWORD}%zz"), BadInput),
            (postgres_url.replace("postgresql", "mysql"), BadInput),
        ]:
            monkeypatch.setenv("SCIENCE_ENGINE_STORE", url)
            with pytest.raises(LedgerError) as caught:
                Writer(tmp_path / "a", Notes, create=True)
            assert type(caught.value) is error
            assert PASSWORD not in str(caught.value) + caplog.text
