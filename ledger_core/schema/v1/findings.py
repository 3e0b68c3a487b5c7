"""What an analysis concludes. The audit reaches the same shape by its own arithmetic."""

from typing import Annotated, Literal

from pydantic import Field

from ledger_core.schema.fields import Count, Exact, Label, Name, Record
from ledger_core.schema.v1.rule import Rule

Outcome = Literal["pass", "between", "fail"]
SixPlaces = Annotated[str, Field(pattern=r"^-?[01]\.[0-9]{6}$")]


class ArmTotals(Record):
    name: Name
    calls: Count
    refused_calls: Count
    lost_calls: Count
    prompt_tokens: Count
    cached_tokens: Count
    completion_tokens: Count
    processed_tokens: Count
    loading_tokens: Count
    microseconds: Count
    price: Exact | None
    questions: Count
    correct: Count


class PairedTable(Record):
    both: Count
    only_arm: Count
    only_baseline: Count
    neither: Count
    lower: SixPlaces
    upper: SixPlaces


class CheckResult(Record):
    outcome: Outcome
    figure: Exact | None = None
    paired: PairedTable | None = None
    rests_on_worst_case: bool = False
    """The figure would pass, but not without what the costlier arm was charged for lost calls."""


class PredictionResult(Record):
    met: bool
    figure: Exact | None = None


class Findings(Record):
    rule: Rule
    arms: list[ArmTotals]
    faults: list[str]
    checks: list[CheckResult]
    """One for each of `rule.checks`; none when there is a fault."""
    predictions: list[PredictionResult]
    """One for each of the plan's; none when there is a fault."""
    label: Label
