import pytest

from ledger_core import Ledger
from tests.support.commands import command  # noqa: F401


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "lab") as opened:
        yield opened


@pytest.fixture
def conclude(ledger, command):  # noqa: F811
    """Analyses and audits in this process. Returns the receipt, with `cautions` as texts by kind."""

    def receipt_of(experiment, *, abandon=False):
        findings = experiment.abandon() if abandon else experiment.analyse()
        receipt = command("audit", experiment.name, ledger.folder, "--sign", "--json").json()
        assert (receipt["label"], receipt["disagreements"]) == (findings.label, [])
        cautions = {each["kind"]: each["text"] for each in receipt["cautions"]}
        answers = [line["answer"] for line in receipt["evidence"]]
        return {**receipt, "findings": findings, "cautions": cautions, "evidence": answers}

    return receipt_of
