"""The project's own question, and what its pilots found, as plain facts."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from ledger_core import designs
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.hindsight import as_one_agent
from ledger_core.reading.ledger import LedgerView
from ledger_core.render.facts import Facts
from ledger_core.schema.rule import CostCheck

QUESTION = "Does splitting the reading across agents save tokens?"
ORIGINS = (
    "science-engine/207a537caa8a05c00c70c177c0417ffb19f9f535a942f8dd7e02c7b0ba4948d8",
    "science-engine/30d8ce2e53a6f2470a182e1ade1ff02be4d508d266e33ef4a063851af167c6cb",
    "science-engine/7502ac87f4f1c614dd8c47772f659b0e36b330e434481009c04e7fab391cbda8",
    "science-engine/9db05f1e6a539ef33b2a2ff4c1ce47738204bd9f9d2371c7e3827fc4d3e46140",
)
"""Of the shipped ledgers, since anyone can give a folder one of their names."""
_FAIREST = ("pilot-012", "G-rows")
_HELD_TO_ONE_SLOT = ("pilot-010", "G")


def is_ours(ledger: LedgerView) -> bool:
    return ledger.origin in ORIGINS


def pilots(ledgers: Sequence[LedgerView]) -> Facts | None:
    """None unless ours are the only ledgers with anything in them."""
    in_use = [ledger for ledger in ledgers if ledger.experiments or ledger.failure]
    if not in_use or not all(map(is_ours, in_use)):
        return None
    every = (view for ledger in in_use for view in ledger.experiments)
    views = {view.name: view for view in every if view.label and view.plan.is_one_stream}
    found = [each for name in sorted(views) for each in _comparisons(views[name])]
    return {
        "question": QUESTION,
        "fairest": next((each for each in found if (each["name"], each["baseline"]) == _FAIREST), None),
        "arms": {name: meaning for each in found for name, meaning in each["arms"].items()},
        "comparisons": found,
    }


def _comparisons(view: ExperimentView) -> Iterator[Facts]:
    """One for each check on cost."""
    design, planned = designs.of(view.plan), {arm.name: arm for arm in view.plan.arms}
    for check, result in view.checks:
        if not isinstance(check, CostCheck):
            continue
        with_whole_cache = None
        if (view.name, check.baseline) == _HELD_TO_ONE_SLOT:
            tokens = view.arms[check.arm].totals.processed_tokens
            with_whole_cache = str(Fraction(tokens, as_one_agent(view, check.baseline)))
        pair = (check.arm, check.baseline)
        yield check.model_dump(include={"arm", "baseline", "measure"}) | {
            "id": view.id,
            "name": view.name,
            "label": view.label,
            "ratio": result.figure,
            "with_whole_cache": with_whole_cache,
            "right": [view.arms[name].totals.correct for name in pair],
            "questions": view.questions,
            "arms": {name: design[name].in_a_word(planned[name]) for name in pair},
        }
