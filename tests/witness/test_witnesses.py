"""The writer's side, against a simulated witness."""

import shutil
from contextlib import ExitStack

import pytest

from ledger_core.chain.folder import witnessed_files
from ledger_core.chain.keys import SigningKey
from ledger_core.store.forks import rebuild
from ledger_core.store.keys import HeldKeys
from ledger_core.store.writer import Writer
from ledger_core.witness import witnesses as asking
from ledger_core.witness.witnesses import Witnesses
from tests.released.fixtures import FORMAT_1, restored
from tests.support.chains import NOTE, REVIEW, Notes, verify
from tests.support.ledgers import finished_experiment, published, small_plan, sums
from tests.support.witnesses import Cosigner, Witness


@pytest.fixture
def witness():
    with Witness() as running:
        yield running


@pytest.fixture
def writer(tmp_path, witness):
    with Writer(tmp_path / "ledger", Notes, create=True) as opened:
        introduce(opened, witness)
        yield opened


def introduce(writer, witness):
    Witnesses(writer).add(witness.plain_key, witness.url)
    witness.logs[Witnesses(writer).origin] = Witnesses(writer).ledger_key()


def seen(folder, witness):
    return [each.size for each in verify(folder, witnesses=[witness.key]).cosignatures if each.is_checked]


def add_by_command(command, witness, *path, url=None):
    done = command("witness", "add", witness.key, url or witness.url, *path)
    told = command("witness", "list", *path, "--json").json()
    assert done.status == 0 and told["origin"] in done.out and told["key"] in done.out
    witness.logs[told["origin"]] = told["key"]


def test_with_no_witness_nothing_is_asked_or_written(tmp_path):
    with Writer(tmp_path, Notes, create=True) as writer:
        writer.append(NOTE, None, {}, checkpoint=False)
        assert Witnesses(writer).ask() == [] and verify(tmp_path).size == 1
    assert not (tmp_path / "witnessed").exists()


def test_one_key_serves_whoever_writes(writer, witness):
    for step in (
        lambda: writer.append(NOTE, None, {}, checkpoint=False),
        lambda: writer.append(REVIEW, None, {}),
        lambda: writer.rotate_key(writer.signer("owner")),
        lambda: writer.rotate_key(writer.signer("writer")),
        lambda: writer.append(NOTE, None, {}),
    ):
        step()
        assert Witnesses(writer).ask() == [witness.key]
    writer.seal()
    Witnesses(writer).ask()
    assert seen(writer.folder, witness) == [3, 4, 5, 6, 7, 8]
    assert "other.test" not in published(writer.folder)


@pytest.mark.parametrize("length", [0, 2, 3, 5])
def test_a_fork_of_any_length_is_refused_loudly(writer, witness, tmp_path, caplog, length):
    fork = shutil.copytree(writer.folder, tmp_path / "fork")
    for _ in range(3):
        writer.append(NOTE, None, {})
    assert Witnesses(writer).ask()
    with Writer(fork, Notes) as forked:
        for _ in range(length):
            forked.append(NOTE, None, {"other": 1})
        assert Witnesses(forked).ask() == []
    assert [(each.levelname, each.message[:38]) for each in caplog.records] == [
        ("ERROR", "FORK: the witness witness.test REFUSED")
    ]
    assert "cosigned 5 events" in caplog.text and witnessed_files(fork) == []


def test_a_writer_that_gets_to_the_witness_first_is_no_fork(writer, witness, caplog):
    def overtake():
        with Writer(writer.folder, Notes) as other:
            other.append(NOTE, None, {})
            Witnesses(other).ask()

    witness.before_next = overtake
    assert Witnesses(writer).ask() == [witness.key] and not caplog.text
    assert set(seen(writer.folder, witness)) == {3}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((500, ""), "HTTP 500"),
        ((403, ""), "give its operator"),
        ((409, "many"), "HTTP 409"),
        ((200, "<html>\n\n"), "no valid cosignature"),
        ((200, Cosigner().line("another\n\n")), "no valid cosignature"),
        ((200, "x" * 5_000_000), "too long"),
    ],
    ids=range(6),
)
def test_a_faulty_witness_is_a_warning_and_catches_up_later(writer, witness, caplog, answer, cause):
    witness.answer = answer
    assert Witnesses(writer).ask() == [] and cause in caplog.text and witnessed_files(writer.folder) == []
    witness.answer = None
    writer.append(NOTE, None, {})
    assert Witnesses(writer).ask() and seen(writer.folder, witness) == [3]


@pytest.mark.slow
def test_witnesses_that_hang_or_are_down_share_one_deadline_and_hold_up_no_other(
    writer, witness, caplog, monkeypatch
):
    monkeypatch.setattr(asking, "PATIENCE_S", 1.5)
    Witnesses(writer).remove(witness.key)
    with Witness("down") as down:
        Witnesses(writer).add(down.key, down.url.replace("//", "//user:hunter2@"))
    with ExitStack() as stack:
        for name in "ab":
            introduce(writer, slow := stack.enter_context(Witness(name)))
            slow.answer = "trickle"
        introduce(writer, witness)
        assert Witnesses(writer).ask() == [witness.key]
    assert caplog.text.count("did not answer in time") == 2 and "could not be reached" in caplog.text
    assert "hunter2" not in caplog.text + published(writer.folder)


def test_a_lost_folder_gets_its_cosignatures_back_and_a_rebuilt_one_gets_no_others(writer, witness, tmp_path):
    fork = shutil.copytree(writer.folder, tmp_path / "fork")
    writer.append(NOTE, None, {})
    Witnesses(writer).ask()
    writer.close()
    shutil.rmtree(writer.folder)
    with Writer(writer.folder, Notes) as again:
        again.publish()
    assert seen(writer.folder, witness) == [3]
    take_the_fork(writer.folder, fork)
    assert seen(writer.folder, witness) == []


def take_the_fork(folder, fork):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SCIENCE_ENGINE_STORE", raising=False)
        with Writer(fork, Notes) as forked:
            forked.append(NOTE, None, {"other": 1})
    shutil.rmtree(folder)
    shutil.copytree(fork, folder)
    assert rebuild(folder, Notes)
    with Writer(folder, Notes) as rebuilt:
        rebuilt.publish()


def test_a_lost_checkpoint_key_is_a_warning_and_can_be_replaced(writer, witness, own_home, caplog):
    writer.close()
    lost = Witnesses(writer).ledger_key()
    HeldKeys(own_home)._path(lost).unlink()
    next(own_home.glob("stores/*/witnesses.json")).unlink()
    with Writer(writer.folder, Notes) as again:
        introduce(again, witness)
        assert Witnesses(again).ask() == [] and f"lacks the key {lost}" in caplog.text
        again.revoke_key(lost)
        assert Witnesses(again).ask() == [] and "has no checkpoint key" in caplog.text
        introduce(again, witness)
        assert Witnesses(again).ask() == [witness.key] and Witnesses(again).ledger_key() != lost


@pytest.mark.real
def test_a_worker_of_a_shared_ledger_needs_no_setting_and_its_cosignature_reaches_the_owner(
    postgres_url, witness, tmp_path, monkeypatch, own_home
):
    folder = tmp_path / "team"
    with Writer(folder, Notes, create=True) as owner:
        introduce(owner, witness)
        owner.add_key(HeldKeys(tmp_path / "box").keep(SigningKey.generate("worker")), "writer")
        fork = shutil.copytree(folder, tmp_path / "fork")
        monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "box"))
        with Writer(tmp_path / "elsewhere" / "team", Notes) as worker:
            worker.append(NOTE, None, {})
            assert Witnesses(worker).ask() == [witness.key]
        owner.publish()
    assert seen(folder, witness) == [4]
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(own_home))
    take_the_fork(folder, fork)
    assert seen(folder, witness) == []


def test_the_commands_from_before_the_first_experiment(command, witness, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.chdir(tmp_path)
    for key, url in [
        ("nonsense", witness.url),
        (witness.key, "witness.test"),
        (witness.key, "http://127.0.0.1:port"),
    ]:
        assert command("witness", "add", key, url).status == 2 and not (tmp_path / "events").exists()
    add_by_command(command, witness, url=witness.url.replace("//", "//user:hunter2@") + "/")
    finished_experiment(folder := tmp_path / "events" / "mine", audit=False)
    assert command("audit", "trial", "--sign").status == 0
    (report,) = command("verify", "--witness", witness.key, "--json").json()["ledgers"]
    assert {each["size"] for each in report["cosignatures"]} == {5, report["size"]}
    assert witness.requests[0][1]["Authorization"] and "hunter2" not in published(folder) + caplog.text
    assert "PRIVATE+KEY" not in published(folder)

    assert command("witness", "ask")[:2] == (0, "witness.test: cosigned\n")
    witness.answer = (500, "")
    assert command("witness", "ask")[:2] == (1, "witness.test: DID NOT COSIGN\n")
    witness.answer = None
    assert command("seal", folder).status == 0
    (sealed,) = command("verify", "--witness", witness.key, "--json").json()["ledgers"]
    assert sealed["witnesses"][0]["size"] == report["size"] + 1
    assert [command("witness", "remove", witness.plain_key).status for _ in range(2)] == [0, 2]
    assert "has no witness" in command("witness", "ask").err


@pytest.mark.parametrize("is_sealed", [False, True])
def test_a_released_ledger_takes_up_a_witness(command, witness, tmp_path, own_home, is_sealed):
    lab = restored(tmp_path, own_home)
    if is_sealed:
        command("seal", lab)
    add_by_command(command, witness, lab)
    if not is_sealed:
        finished_experiment(lab, small_plan(name="new"), sums(start=100), audit=False)
    assert command("witness", "ask", lab).status == 0
    done = command("verify", lab, "--witness", witness.key, "--checkpoint", FORMAT_1 / "lab" / "checkpoint")
    assert done.status == 0 and "saw any event after" not in done.out
