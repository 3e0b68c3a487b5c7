"""Only `abandon` ends a paused run."""

import pytest

from ledger_core import Paused, Refused, read_experiment
from tests.support.agents import Model, frozen
from tests.support.ledgers import published


def paused(ledger):
    experiment = frozen(ledger)
    with pytest.raises(Paused), experiment.run() as run:
        run.answer("lean", 1, Model().agents(run)["lean"])
        run.pause("for tea")
    return experiment


@pytest.mark.parametrize("step", ["analyse", "conclude"])
def test_a_paused_run_is_left_alone_and_can_go_on(ledger, step):
    experiment = paused(ledger)
    before = published(ledger.folder)
    with pytest.raises(Refused, match=r"(?s)is paused.*resume trial.*abandon trial"):
        getattr(experiment, step)()
    assert published(ledger.folder) == before
    Model().compare(experiment.resume())
    assert experiment.conclude().label == "SUPPORTED"


@pytest.mark.slow
def test_the_command_abandons_a_run_that_it_would_not_analyse(ledger, command):
    experiment = paused(ledger)
    refusal = command("analyse", "trial", ledger.folder)
    assert (refusal.status, experiment.stage) == (1, "paused")
    assert f"science-engine abandon trial {ledger.folder}" in refusal.err
    assert command("abandon", "trial", ledger.folder).status == 0
    assert command("audit", "trial", ledger.folder, "--sign").status == 0
    result = read_experiment("trial", ledger.folder)
    assert result.label == "NOT EVALUABLE" and "for tea" in result.reason
    with pytest.raises(Refused, match="only a paused run"), experiment.resume():
        pass


@pytest.mark.slow
def test_no_other_run_can_be_abandoned(ledger):
    experiment = frozen(ledger)
    with pytest.raises(Refused, match="is frozen: only a paused run"):
        experiment.abandon()
    with experiment.run() as run:
        for handle in (experiment, ledger.experiment("trial")):
            with pytest.raises(Refused, match=r"is running|another process"):
                handle.abandon()
        run.compare(Model().agents(run))
    assert experiment.conclude().label == "SUPPORTED"
