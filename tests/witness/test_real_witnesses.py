"""The real litewitness and the real Sigsum log and tools."""

import shutil

import httpx
import pytest

from ledger_core import Ledger
from ledger_core.chain.folder import witnessed_files
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.reader import LedgerReader
from tests.released.fixtures import FORMAT_1
from tests.support.ledgers import answer_everything, finished_experiment, small_plan, sums
from tests.support.real_witnesses import RealServers

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def servers():
    with RealServers() as running:
        yield running


def events_of(folder):
    events = {}
    LedgerReader(folder, Lifecycle()).advance(lambda event, _: events.update({event.type[:-2]: event}))
    return events


def test_litewitness_cosigns_a_whole_experiment_and_refuses_a_fork(servers, command, tmp_path, caplog):
    folder, fork = tmp_path / "ledger", tmp_path / "fork"
    told = command("witness", "add", servers.key, servers.url, folder).out.split()
    assert command("witness", "ask", folder).status == 1 and "give its operator" in caplog.text
    servers.register(told[1], told[3])
    with Ledger(folder) as ledger:
        ledger.preregister(small_plan()).freeze(sums())
    shutil.copytree(folder, fork)

    def run(path, wrong):
        with Ledger(path) as ledger:
            with ledger.experiment("trial").run() as run:
                answer_everything(run, wrong=wrong)
            ledger.experiment("trial").conclude()

    def cosigned(path):
        (report,) = command("verify", path, "--witness", servers.key, "--json").json()["ledgers"]
        return sorted({each["size"] for each in report["cosignatures"] if each["is_checked"]})

    run(folder, [("lean", 1)])
    events = events_of(folder)
    frozen, audited = (events[name].seq + 1 for name in ("experiment.frozen", "experiment.audited"))
    assert cosigned(folder) == [frozen, audited] and "FORK" not in caplog.text

    run(fork, [])
    assert caplog.text.count("FORK") == 2  # When the run starts, and after the audit.
    for _ in range(2):  # As long as the witnessed history, then longer.
        caplog.clear()
        assert command("witness", "ask", fork).status == 1 and "FORK" in caplog.text
        with Ledger(fork) as ledger:
            ledger.experiment("trial").annotate("one more")
    assert cosigned(fork) == [frozen] and events_of(fork)["experiment.audited"].seq + 1 == audited
    last = witnessed_files(folder)[-1]
    assert command("verify", fork, "--checkpoint", last).status == 1
    shutil.copy(last, fork / "witnessed")
    assert command("verify", fork).status == 1

    assert command("seal", folder).status == 0 and cosigned(folder)[-1] == audited + 1


def test_a_cosignature_added_by_hand_to_a_released_ledger(servers, command, tmp_path):
    folder = shutil.copytree(FORMAT_1 / "lab", tmp_path / "lab")
    text = (folder / "checkpoint").read_text(encoding="utf-8")
    signer = text.split()[4]
    (key,) = (row["key"] for row in command("key", "list", folder, "--json").json() if row["role"] == signer)
    servers.register(text.split()[0], key)
    assert command("verify", folder, "--witness", servers.key).status == 1
    reply = httpx.post(f"{servers.url}/add-checkpoint", content=f"old 0\n\n{text}")
    (folder / "checkpoint").write_bytes(text.encode() + reply.content)
    done = command("verify", folder, "--witness", servers.key)
    assert done.status == 0 and f"cosigned the first {int(text.split()[1]):,} of" in done.out


def test_a_sigsum_log_shows_up_a_discarded_ledger(servers, command, tmp_path):
    policy, events = servers.start_log(), tmp_path / "events"
    author = command("sigsum", "use", policy).out.strip()
    finished_experiment(events / "first", audit=False)
    servers.run("sigsum-key", "generate", "-o", "stranger")
    servers.run("sigsum-submit", "-k", "stranger", "-p", policy, input="something else")
    finished_experiment(events / "second", audit=False)

    (servers.folder / "author.pub").write_text(servers.run("sigsum-key", "from-vkey", input=author))
    for folder in events.iterdir():
        (proof,), frozen = witnessed_files(folder), events_of(folder)["experiment.frozen"]
        servers.run("sigsum-verify", "-k", "author.pub", "-p", policy, "--raw-hash", proof, input=frozen.hash)

    done = command("sigsum", "check", author, policy, events)
    assert done.status == 0 and "2 of 3 entries" in done.out
    shutil.rmtree(events / "first")
    assert command("verify", events).status == 0
    assert command("sigsum", "check", author, policy, events, "--offline").status == 0
    done = command("sigsum", "check", author, policy, events)
    assert done.status == 1 and "1 of the author's 2 entries is unaccounted for" in done.err
