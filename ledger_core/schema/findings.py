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
    """What one arm spent and scored, from `Run.totals` or `Findings.arms`.

    Attributes:
        refused_calls: Those that the server turned away, at no cost.
        lost_calls: Those that were sent, and got no reply with token counts.
        processed_tokens: Prompt and completion tokens, less the cached.
        loading_tokens: Those processed before its first question.
        price: A decimal, in the plan's currency. None if the plan has no prices.
        correct: How many answers scored 1.
        score: The sum of its answers' scores, as a decimal.
        unanswered: How many answers are missing, and count against the claim.
    """

    failed_calls: Count = 0
    """Those that failed outright. A check may charge for them, and these totals do not."""

    @property
    def tokens(self) -> int:
        """Prompt and completion tokens, cached ones too."""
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
    """What the rule made of a run, from `Experiment.analyse`, before the audit.

    Attributes:
        faults: What makes the run NOT EVALUABLE, if anything.
        checks: The result of each of `rule.checks`, with its `outcome`. Empty if there is a fault.
        rule_version: Which version of the method judged the run.
        attempt: Which attempt at its claim this was, from 1.
    """

    rule: Rule
    arms: list[ArmTotals]
    checks: list[CheckResult]
    rule_version: RuleVersion = 3
    attempt: Positive = 1
