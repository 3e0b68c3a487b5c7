"""Each version of the rule: the faults that it watches for, and how it counts and compares the arms."""

from collections.abc import Callable
from dataclasses import dataclass

from ledger_core.rules import doubts
from ledger_core.rules.accounts import Account
from ledger_core.rules.comparison import Comparison
from ledger_core.rules.costs import FAILED_OUTRIGHT
from ledger_core.rules.earlier import first, second
from ledger_core.rules.faults import answers, cache, calls, counters, ending, identity, models
from ledger_core.rules.faults.base import Watch
from ledger_core.schema.findings import CheckResult, RuleVersion
from ledger_core.schema.rule import Check

TODAY: RuleVersion = 3


@dataclass(frozen=True)
class Version:
    watches: tuple[type[Watch], ...]
    """The faults of one event are told in this order."""
    account: type[Account] = Account
    comparison: type[Comparison] = Comparison
    score: Callable[[Check, Comparison], CheckResult] = doubts.score
    failed_outright: tuple[int, ...] = ()
    """The statuses of calls that may be retried, and are not lost."""
    # The rest is what an audit allows of the raw texts.
    planned_arms_may_raise: bool = True
    may_lose_a_counted_call: bool = False
    only_counts_show_work: bool = False

    def __reduce__(self) -> tuple[object, ...]:
        """A remembered audit must get this very object back, since versions are told apart by identity."""
        return _numbered, (next(number for number, each in VERSIONS.items() if each is self),)


def _numbered(number: RuleVersion) -> Version:
    return VERSIONS[number]


_OF_THE_WHOLE = (ending.Stopped, identity.UnplannedIdentity, identity.ChangedIdentity, cache.NoCacheReport)
_OF_CALLS = (calls.UnplannedJudge, calls.FalseWarming, calls.AskedAgain, calls.UnplannedModel)
_OF_REUSE = (cache.MisusedSalt, cache.UnexpectedReuse)
_OF_ANSWERS = (answers.SecondAnswer, answers.MiscitedAnswer)

VERSIONS: dict[RuleVersion, Version] = {
    1: Version(
        (
            *(*_OF_THE_WHOLE, calls.TooManyLost, first.FirstMiscounted),
            *(second.SwappedName, *_OF_CALLS, first.Refusals, *_OF_REUSE),
            *(*_OF_ANSWERS, second.ScoreUnfitForMethod, answers.ScoreWithoutVerdict, first.Unanswered),
        ),
        first.FirstAccount,
        first.FirstComparison,
        second.score,
        planned_arms_may_raise=False,
        may_lose_a_counted_call=True,
        only_counts_show_work=True,
    ),
    2: Version(
        (
            *(*_OF_THE_WHOLE, calls.TooManyLost, second.SecondMiscounted),
            *(second.SwappedName, *_OF_CALLS, *_OF_REUSE),
            *(*_OF_ANSWERS, second.ScoreUnfitForMethod, answers.ScoreWithoutVerdict),
        ),
        second.SecondAccount,
        second.SecondComparison,
        second.score,
    ),
    3: Version(
        (
            *(*_OF_THE_WHOLE, calls.TooManyLost, counters.Miscounted),
            *(models.SwappedModel, models.OneModelForTwo, *_OF_CALLS, *_OF_REUSE),
            *(*_OF_ANSWERS, answers.ScoreWithoutVerdict, calls.GradedApart),
        ),
        failed_outright=FAILED_OUTRIGHT,
    ),
}
