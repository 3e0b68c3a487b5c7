"""Lists this release's layout, and keeps a small report of it that every later release must pass.

Run it once, when a release is made. The replies are made up. The experiment takes as many of the
templates' branches as a small one can.
"""

import os
import tempfile
from pathlib import Path

from ledger_core import Ledger, Question
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.release import RELEASE
from ledger_core.render.report import layout
from ledger_core.render.report.writing import write_report
from tests.released.fixtures import FORMAT_1
from tests.support.ledgers import answer_with_one_call, finished_experiment, rule_values, small_plan, sums

KEPT = FORMAT_1.parent / "reports"


def varied_ledger(folder):
    cost = {"arm": "lean", "baseline": "base", "measure": "price", "pass_at_most": 0.8, "fail_above": 1}
    priced = {"prices": [{"input": 3, "cached_input": 0.3, "output": 15}], "rule": rule_values(cost=cost)}
    finished_experiment(
        folder, small_plan(name="first", **priced), sums(3), prompts={"base": 40, "lean": 100}
    )
    plan = {
        **priced,
        "samples": 2,
        "background": "The replies are made up, to test the report.",
        "repeats": [{"experiment": "first"}],
        "predictions": {"figure": "label", "label": "SUPPORTED", "note": "Lean sends less."},
    }
    with Ledger(folder) as ledger:
        ledger.preregister(small_plan(name="later", report_by="2099-01-01"))
        experiment = ledger.preregister(small_plan(**plan, question="Is lean any cheaper?"))
        experiment.amend(small_plan(**plan), "Name the baseline.")
        experiment.freeze([Question(*each, tags=("sums",)) for each in sums(3)])
        with experiment.run() as run:
            for number, sample in ((number, sample) for number in (1, 2, 3) for sample in (1, 2)):
                answer_with_one_call(run, "base", number)
                answer_with_one_call(run, "lean", number, right=(number, sample) != (2, 1), prompt=40)
        experiment.conclude()
        experiment.annotate("A note.")


def main():
    if (kept := KEPT / f"{RELEASE}.html").exists():
        raise SystemExit(f"{kept} is kept already, and is never replaced: raise RELEASE first")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCIENCE_ENGINE_HOME"] = f"{scratch}/home"
        for name in ("SCIENCE_ENGINE_STORE", "SCIENCE_ENGINE_TSA_URL"):
            os.environ.pop(name, None)
        varied_ledger(folder := Path(scratch, "lab"))
        written = write_report(LedgerSet(folder).refresh().find("trial"), [("lab", folder)])
    with kept.open("xb") as file:
        file.write(written.html)
    if (digest := layout.current().digest) not in layout.listed():
        with Path(layout.__file__).with_name("layouts.txt").open("a") as listed:
            listed.write(f"{digest} {RELEASE}\n")


if __name__ == "__main__":
    main()
