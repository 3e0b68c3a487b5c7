"""Each version of the rule: the faults that it watches for, and how it counts and compares the arms."""

from dataclasses import dataclass

from ledger_core.rules import first
from ledger_core.rules.accounts import Account
from ledger_core.rules.comparison import Comparison
from ledger_core.rules.faults import answers, cache, calls, counters, ending, identity
from ledger_core.rules.faults.base import Watch
from ledger_core.schema.findings import RuleVersion

TODAY: RuleVersion = 2


@dataclass(frozen=True)
class Version:
    watches: tuple[type[Watch], ...]
    """The faults of one event are told in this order."""
    account: type[Account] = Account
    comparison: type[Comparison] = Comparison
    # The rest is what an audit allows of the raw texts.
    planned_arms_may_raise: bool = True
    may_lose_a_counted_call: bool = False
    only_counts_show_work: bool = False


_OF_THE_WHOLE = (ending.Stopped, identity.UnplannedIdentity, identity.ChangedIdentity, cache.NoCacheReport)
_OF_CALLS = (
    calls.SwappedModel,
    calls.UnplannedJudge,
    calls.FalseWarming,
    calls.AskedAgain,
    calls.UnplannedModel,
)
_OF_REUSE = (cache.MisusedSalt, cache.UnexpectedReuse)
_OF_ANSWERS = (
    answers.SecondAnswer,
    answers.MiscitedAnswer,
    answers.ScoreUnfitForMethod,
    answers.ScoreWithoutVerdict,
)

VERSIONS: dict[RuleVersion, Version] = {
    1: Version(
        (
            *_OF_THE_WHOLE,
            calls.TooManyLost,
            first.FirstMiscounted,
            *_OF_CALLS,
            first.Refusals,
            *_OF_REUSE,
            *_OF_ANSWERS,
            first.Unanswered,
        ),
        first.FirstAccount,
        first.FirstComparison,
        planned_arms_may_raise=False,
        may_lose_a_counted_call=True,
        only_counts_show_work=True,
    ),
    2: Version(
        (*_OF_THE_WHOLE, calls.TooManyLost, counters.Miscounted, *_OF_CALLS, *_OF_REUSE, *_OF_ANSWERS)
    ),
}
