"""What an analysis concludes. The audit works it out again from the raw texts."""

from typing import Literal

from ledger_core.schema.fields import Count, Positive, Record, unless_empty
from ledger_core.schema.rule import Rule
from ledger_core.schema.v2 import findings as v2

Outcome = v2.Outcome
Interval = v2.Interval
PairedTable = v2.PairedTable
PredictionResult = v2.PredictionResult
amount = v2.amount

RuleVersion = Literal[1, 2, 3]
Doubt = Literal["unrecorded", "unbounded", "unpriced", "in turn", "cached"]
"""Why a check on cost is undecided, whatever its figure. docs/formats/events.md says when each holds."""


class ArmTotals(v2.ArmTotals):
    failed_calls: Count = 0
    """Those that failed outright. A check may charge for them, and these totals do not."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class TagResult(Record):
    outcome: Outcome
    interval: Interval


class CheckResult(v2.CheckResult):
    doubt: Doubt | None = None
    was_warmed: bool = False
    """Its figure charges in full for tokens that were cached, though not by the arm that reused them."""
    tags: list[TagResult] = unless_empty([])
    """In the order in which the questions first have them. Their names may be private."""


class Findings(v2.Findings):
    rule: Rule
    arms: list[ArmTotals]
    checks: list[CheckResult]
    rule_version: RuleVersion = 3
    attempt: Positive = 1
