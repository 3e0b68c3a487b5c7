"""What another harness's logs of earlier runs say of the arms' spread. It takes no part in a label."""

import json
import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import Any, NamedTuple

from ledger_core.rules.costs import UNITS
from ledger_core.rules.power import Spread, saving_spread
from ledger_core.rules.prices import Rates, Tokens
from ledger_core.schema.plan import Arm, Plan
from ledger_core.schema.rule import CostCheck, QualityCheck


class LoggedRun(NamedTuple):
    task: str
    model: str
    """With its provider in front."""
    task_args: Mapping[str, Any]
    scores: Mapping[str, float]
    """Each question's mean, by id."""
    tokens: Mapping[str, Sequence[Tokens]]
    """Of each of its answers."""


class Sigma(NamedTuple):
    sigma: float
    questions: int
    is_paired: bool
    """If not, it comes of one run, and supposes that two arms would err apart from each other."""


class Logged:
    def __init__(self, plan: Plan, runs: Sequence[LoggedRun]) -> None:
        self._plan, self._runs = plan, runs
        self.questions = max(len(run.scores) for run in runs)

    def quality(self, check: QualityCheck) -> Sigma:
        """Between the runs of these two arms. Failing that, the widest between any two runs of one task."""
        pairs = self._pairs(check) or list(combinations(self._runs, 2))
        paired = [
            Sigma(stdev(ours.scores[name] - theirs.scores[name] for name in shared), len(shared), True)
            for ours, theirs in pairs
            if ours.task == theirs.task and len(shared := ours.scores.keys() & theirs.scores.keys()) > 1
        ]
        alone = (
            Sigma(math.sqrt(2) * stdev(run.scores.values()), len(run.scores), False) for run in self._runs
        )
        return max(paired or alone)

    def cost(self, check: CostCheck, unit_size: float) -> Spread | None:
        """None unless both arms have a run of their own, and the logs hold this measure."""
        for ours, theirs in self._pairs(check) if check.measure != "time" else ():
            if len(shared := sorted(ours.tokens.keys() & theirs.tokens.keys())) > 1:
                costs = (
                    [
                        unit_size * fmean(self._cost(check, arm, each) for each in run.tokens[name])
                        for name in shared
                    ]
                    for arm, run in ((check.arm, ours), (check.baseline, theirs))
                )
                return saving_spread(check, *costs)
        return None

    def _pairs(self, check: CostCheck | QualityCheck) -> list[tuple[LoggedRun, LoggedRun]]:
        """Empty unless the logs tell the two arms apart."""
        arms = sorted(map(self._arm, (check.arm, check.baseline)), key=_arguments_named, reverse=True)
        fitting = [[run for run in self._runs if self._is_of(arm, run)] for arm in arms]
        if _arguments_named(arms[0]) > _arguments_named(arms[1]):  # The other has the task's defaults.
            fitting[1] = [run for run in fitting[1] if run not in fitting[0]]
        ours, theirs = fitting if arms[0].name == check.arm else reversed(fitting)
        return [(a, b) for a in ours if a not in theirs for b in theirs if b not in ours and a.task == b.task]

    def _is_of(self, arm: Arm, run: LoggedRun) -> bool:
        arguments = json.loads(arm.task_args or "{}")
        return run.model.endswith(f"/{arm.model or self._plan.model.name}") and all(
            run.task_args.get(name) == value for name, value in arguments.items()
        )

    def _arm(self, name: str) -> Arm:
        return next(arm for arm in self._plan.arms if arm.name == name)

    def _cost(self, check: CostCheck, arm: str, tokens: Tokens) -> float:
        if check.measure == "price":
            model = self._arm(arm).model or self._plan.model.name
            return Rates(self._plan).cost(model, tokens).price / UNITS["price"]
        return sum(tokens) - tokens.cached * (check.measure == "processed_tokens")


def _arguments_named(arm: Arm) -> int:
    return len(json.loads(arm.task_args or "{}"))
