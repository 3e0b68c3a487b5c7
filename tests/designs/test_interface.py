import sys

import pytest

from ledger_core import BadInput, NeedsNewerRelease, designs
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render import facts
from tests.support.ledgers import ENOUGH, finished_experiment, small_plan, sums

ARMS = [{"name": name, "kind": "oracle", "cache": "nothing"} for name in ("base", "lean")]
ONE_FILE = """
from ledger_core.designs.base import Design

class Oracle(Design):
    kinds = ("oracle",)

    def describe(self, arm):
        return "It just knows."

DESIGN = Oracle()
"""


def test_a_new_design_is_one_new_file(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match=r"arms\[1\].kind: must be one of .*own"):
        small_plan(arms=ARMS)
    (tmp_path / "oracle.py").write_text(ONE_FILE)
    with monkeypatch.context() as patch:
        patch.setattr(designs, "__path__", [*designs.__path__, str(tmp_path)])
        patch.setattr(designs, "by_kind", designs.by_kind.__wrapped__)
        finished_experiment(tmp_path / "lab", small_plan(arms=ARMS), sums(ENOUGH), audit=False)
        view = LedgerSet(tmp_path / "lab").refresh().find("trial")
        (_, lean) = facts.experiment(view, [])["designs"]
    del sys.modules["ledger_core.designs.oracle"]
    assert (view.report.label, lean["does"]) == ("SUPPORTED", "It just knows.")
    assert isinstance(LedgerSet(tmp_path / "lab").refresh().failures[0], NeedsNewerRelease)
