"""The five lines move with witnesses and replays, and only as far as the reader could check."""

import pytest

from ledger_core import Ledger, Refused
from ledger_core.schema.events import Replayed
from tests.support.ledgers import answer_everything, finished_experiment, small_plan, sums
from tests.support.witnesses import Cosigner
from tests.witness.test_witnesses import add_by_command, witness  # noqa: F401

pytestmark = pytest.mark.slow

PLAN_FIRST, ONLY_ATTEMPT, NAMED_MODEL = 0, 1, 3


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "events" / "mine"


@pytest.fixture
def shown(command, folder):
    def shown(*options):
        found = command("show", "trial", folder, "--json", *options).json()
        return [(line["strength"], line["answer"]) for line in found["evidence"]], found["cautions"]

    return shown


def test_a_cosignature_counts_only_under_a_key_that_the_reader_gave(command, folder, witness, shown):  # noqa: F811
    add_by_command(command, witness, folder)
    finished_experiment(folder, audit=False)
    command("audit", "trial", folder, "--sign")
    for options in ((), ("--witness", Cosigner(seed="another").key)):
        lines, _ = shown(*options)
        assert lines[PLAN_FIRST][0] == "weak" and "unchecked" in lines[PLAN_FIRST][1]
        assert lines[ONLY_ATTEMPT] == ("weak", "attempt 1 of 1 on this ledger")
    lines, _ = shown("--witness", witness.key)
    assert lines[PLAN_FIRST][0] == "strong" and "cosigned the freeze before the run" in lines[PLAN_FIRST][1]
    assert lines[ONLY_ATTEMPT] == ("strong", "the only one on a witnessed ledger")

    finished_experiment(folder, small_plan(name="again"), sums(3), audit=False)
    assert shown("--witness", witness.key)[0][ONLY_ATTEMPT] == ("weak", "attempt 1 of 2 on this ledger")


def test_a_witness_that_came_after_the_run_says_nothing_of_the_plan(command, folder, witness, shown):  # noqa: F811
    finished_experiment(folder, audit=False)
    add_by_command(command, witness, folder)
    command("audit", "trial", folder, "--sign")
    assert shown("--witness", witness.key)[0][PLAN_FIRST] == ("weak", "the author's clock says so")


def test_a_plan_that_requires_a_witness_waits_for_one(command, folder, witness):  # noqa: F811
    add_by_command(command, witness, folder)
    witness.answer = (500, "")
    with Ledger(folder) as ledger:
        experiment = ledger.preregister(small_plan(require_witness=True))
        experiment.freeze(sums())
        with pytest.raises(Refused, match="requires a witness"), experiment.run():
            pass
        witness.answer = None
        with experiment.run() as run:
            answer_everything(run)
        assert experiment.stage == "ended"


def test_a_replay_is_its_signers_word_and_a_later_pass_hides_no_failure(folder, shown):
    def sign(flagged):
        with Ledger(folder) as ledger:
            counts = {"checked": 5, "replayable": 8, "calls": 8, "flagged": flagged}
            receipt = Replayed(consistent=not flagged, **counts, backend="a toy", threshold="1")
            ledger.experiment("trial").record_replay(receipt)

    finished_experiment(folder, audit=False)
    assert shown()[0][NAMED_MODEL] == ("weak", "nothing shows it")
    sign([])
    strength, answer = shown()[0][NAMED_MODEL]
    assert strength == "partial" and "auditor+" in answer and answer.endswith("not recomputed here")
    assert "on weights not held to the freeze" in answer
    sign([7])
    sign([])
    lines, cautions = shown()
    assert lines[NAMED_MODEL][1].startswith("perhaps not") and "replay" in [each["kind"] for each in cautions]
