"""What an analysis concludes. The audit works it out again from the raw texts."""

from decimal import Context, Decimal
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from ledger_core.schema.fields import Count, Exact, Positive, Record
from ledger_core.schema.v1 import findings as v1
from ledger_core.schema.v2.rule import Rule

Outcome = v1.Outcome
PairedTable = v1.PairedTable
PredictionResult = v1.PredictionResult
RuleVersion = Literal[1, 2]
Amount = Annotated[str, Field(pattern=r"^[0-9]{1,99}(\.[0-9]{1,200})?$")]
FourPlaces = Annotated[str, Field(pattern=r"^-?[0-9]{1,4}\.[0-9]{4}$")]


def amount(value: Fraction) -> str:
    """In its one spelling. Prices and scores are decimals, so their sums are too."""
    context = Context(prec=99)
    return f"{context.normalize(context.divide(Decimal(value.numerator), value.denominator)):f}"


class ArmTotals(v1.ArmTotals):
    price: Amount | None
    cache_write_tokens: Count = 0
    score: Amount = "0"
    """The sum over the answers that stand. `correct` counts those of them that scored 1."""
    unanswered: Count = 0
    """The answers that are filled against the claim."""


class Interval(Record):
    """Dirichlet's, of a difference in mean score or of a ratio of costs."""

    lower: FourPlaces
    upper: FourPlaces
    units: Positive
    cap: Exact | None = None
    """For a cost: the most that it assumes a unit to cost."""


class CheckResult(v1.CheckResult):
    interval: Interval | None = None
    best: Exact | None = None
    """The figure with whatever is missing filled in the claim's favour, if that is another."""


class Findings(v1.Findings):
    rule: Rule
    arms: list[ArmTotals]
    checks: list[CheckResult]
    rule_version: RuleVersion = 2
