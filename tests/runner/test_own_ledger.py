"""Which ledger a command writes to, and what it refuses before it turns to a server."""

from pathlib import Path

import pytest

from ledger_core import BadInput, Ledger, LedgerError, Refused, read_experiment
from ledger_core.chain.keys import SigningKey
from ledger_core.recording.own_ledger import own_ledger
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.keys import HeldKeys
from ledger_core.store.writer import Writer
from tests.support.chains import contents
from tests.support.specialists import runner, submit, write_files


@pytest.fixture
def as_colleague(monkeypatch, tmp_path):
    def act(step, name="colleague"):
        with monkeypatch.context() as patch:
            patch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / name))
            with Writer(own_ledger(), Lifecycle, create=True) as writer:
                step(writer)

    return act


@pytest.fixture
def theirs(as_colleague, ledger):
    as_colleague(Writer.publish)
    return ledger


@pytest.mark.slow
def test_beside_a_colleagues_ledger_the_user_gets_their_own_and_keeps_it(run, theirs, tmp_path, caplog):
    before = contents(theirs)
    run(command="freeze")
    assert "your ledger is events/mine-2" in caplog.text
    submit(write_files(tmp_path / "files.txt"), "request")
    runner("cancel", "request")
    stages = [read_experiment(f"mine-2/{name}").stage for name in ("trial", "request")]
    assert stages == ["frozen", "withdrawn"]
    assert contents(theirs) == before


def test_each_further_colleague_moves_it_on(theirs, as_colleague):
    as_colleague(Writer.publish, "another")
    assert own_ledger() == Path("events/mine-3")


def test_a_key_that_the_colleague_added_makes_it_the_users_too(theirs, as_colleague, own_home):
    key = HeldKeys(own_home).keep(SigningKey.generate("box"))
    assert own_ledger() == Path("events/mine-2")
    as_colleague(lambda writer: writer.add_key(key, "writer"))
    assert own_ledger() == Path("events/mine")


def test_a_damaged_ledger_is_reported_and_not_passed_over(run, ledger):
    Ledger().close()
    lines = ledger / "000000.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b'"role":"writer"', b'"role":"waiter"'))
    with pytest.raises(LedgerError, match="line 1: the signature"):
        run()
    assert list(ledger.parent.iterdir()) == [ledger]


@pytest.mark.parametrize(("step", "cause"), [(Writer.publish, "writer key"), (Writer.seal, "is sealed")])
def test_a_ledger_that_cannot_be_written_is_refused_before_any_server(
    run, ledger, as_colleague, vllm, capsys, step, cause
):
    as_colleague(step)
    for flags in ([], ["--rehearse"]):
        with pytest.raises(Refused, match=cause):
            run("--ledger", ledger, *flags)
    with pytest.raises(Refused, match=cause):
        runner("work", "--ledger", ledger, "--server", vllm.url, "--once")
    assert capsys.readouterr().out == ""


def test_a_file_is_no_ledger(run):
    with pytest.raises(BadInput, match="it is a file"):
        run("--ledger", "plan.toml")
