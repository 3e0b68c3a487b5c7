"""An arm's mean score and costs in a finished run, each with an interval of its own.

They describe the run, and decide nothing. What is missing is filled both ways, as the rule fills it.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from ledger_core.audit.run import RunAudit
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.figures import comparison_of
from ledger_core.rules import dirichlet
from ledger_core.rules.comparison import Comparison
from ledger_core.rules.costs import UNITS
from ledger_core.schema.rule import Measure

CONFIDENCE = Fraction(9, 10)
_ALPHA = (1 - CONFIDENCE) / 2
_MOST_UNITS = 250
"""A bound takes time as the square of this, and a series has six for each arm of each run."""

Ends = tuple[Fraction, Fraction]


class Mean(NamedTuple):
    estimate: Fraction
    ends: Ends | None
    """None for the costs of one stream, whose questions are not independent."""
    is_understated: bool

    def times(self, scale: int) -> "Mean":
        ends = self.ends and (self.ends[0] * scale, self.ends[1] * scale)
        return Mean(self.estimate * scale, ends, self.is_understated)


class ArmMeans(NamedTuple):
    """Of one answer. A cost is None if no answer reached the model."""

    score: Mean
    cost: Mean | None
    time: Mean | None


def cost_measure(view: ExperimentView) -> Measure:
    return "price" if view.plan.prices else view.wording.token_measure


def means(view: ExperimentView) -> dict[str, ArmMeans]:
    assert view.run is not None
    measure = cost_measure(view)
    found = {}
    for name, (of_score, of_cost, of_time) in _intervals(view.run, measure).items():
        arm = view.arms[name]
        score = Mean(Fraction(sum(arm.least_scores), view.questions), of_score, bool(arm.totals.unanswered))
        spent = arm.per_answer
        cost, time = (
            Mean(spent.means[each], ends, spent.is_understated) if spent.count else None
            for each, ends in ((measure, of_cost), ("time", of_time))
        )
        found[name] = ArmMeans(score, cost, time)
    return found


@lru_cache(maxsize=1024)
def _intervals(run: RunAudit, measure: Measure) -> dict[str, tuple[Ends, Ends | None, Ends | None]]:
    """Kept, since a page draws a finished run again and again."""
    arms = comparison_of(run)
    return {
        name: (_of_score(arms, name), _of_cost(arms, name, measure), _of_cost(arms, name, "time"))
        for name in arms.accounts
    }


def _of_score(arms: Comparison, arm: str) -> Ends:
    """On questions that are right or wrong, this is Clopper and Pearson's interval."""
    account = arms.accounts[arm]
    right, wrong = account.scores(missing=0), [1 - each for each in account.scores(missing=1)]
    least_right, least_wrong = (
        dirichlet.mean_lower(_weighted(arms, arms.by_unit(each)), _ALPHA) for each in (right, wrong)
    )
    return least_right, 1 - least_wrong


def _of_cost(arms: Comparison, arm: str, measure: Measure) -> Ends | None:
    """As a limit on the mean would find it, if that limit were the mean itself."""
    if arms.plan.is_one_stream:
        return None
    least, most = map(
        arms.costs_by_unit, (arms.accounts[arm].least_costs(measure), arms.most_costs(arm, measure))
    )
    scale = Fraction(sum(most), len(arms.clusters)) or Fraction(1)
    cheap, dear = (_weighted(arms, [cost / scale for cost in each]) for each in (least, most))
    lower, upper = dirichlet.mean_lower(cheap, _ALPHA), dirichlet.mean_upper(dear, Fraction(0), _ALPHA)
    return lower * scale / UNITS[measure], upper * scale / UNITS[measure]


def _weighted(arms: Comparison, totals: Sequence[Fraction]) -> list[dirichlet.Unit]:
    return dirichlet.pooled(list(zip(totals, arms.sizes, strict=True)), _MOST_UNITS)
