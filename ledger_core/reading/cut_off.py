"""Whether replies that were cut off are what keeps a candidate undecided. It changes no label."""

from collections import Counter
from copy import copy
from fractions import Fraction
from itertools import product

from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.figures import comparison_of
from ledger_core.rules.comparison import Comparison
from ledger_core.rules.labels import Scored, bearing_on, worst_of
from ledger_core.rules.versions import TODAY, VERSIONS
from ledger_core.schema.rule import FloorCheck, QualityCheck, TagCheck

_ON_SCORES = (QualityCheck, TagCheck, FloorCheck)


def undecided_by_cuts(view: ExperimentView, arm: str) -> dict[str, int]:
    """How many answers each arm lost that way, if they are most of the missing ones and those decide."""
    if not (view.run and view.findings and view.checks) or view.rule_version != TODAY:
        return {}  # Earlier rules count such a reply as it was graded.
    scored = bearing_on(arm, view.findings)
    if worst_of(scored) != "between":
        return {}
    unsettled = [check for check, result in scored if result.outcome != "pass"]
    involved = dict.fromkeys(
        name
        for check in unsettled
        if isinstance(check, _ON_SCORES)
        for name in (check.arm, getattr(check, "baseline", check.arm))
    )
    cut = Counter(
        name
        for name in involved
        for each in view.arms[name].answers
        if each.score is None and view.run.fold.task(name, each.question, each.sample).hindrance == "cut"
    )
    if 2 * cut.total() <= sum(view.arms[name].totals.unanswered for name in involved):
        return {}
    arms = comparison_of(view.run)
    lacking = [name for name in involved if view.arms[name].totals.unanswered]
    # The candidate's are all right or all wrong, and so are the other arms'.
    fillings = {
        tuple((name, own if name == arm else others) for name in lacking)
        for own, others in product((0, 1), repeat=2)
    }
    is_decided = any(_is_decided(scored, _filled(arms, dict(each), view.questions)) for each in fillings)
    return dict(cut) if is_decided else {}


def _filled(arms: Comparison, fills: dict[str, int], questions: int) -> Comparison:
    filled = copy(arms)
    filled.accounts = {name: copy(account) for name, account in arms.accounts.items()}
    cells = list(product(range(1, questions + 1), range(1, arms.plan.samples + 1)))
    for name, fill in fills.items():
        filled.accounts[name].standing = dict.fromkeys(cells, Fraction(fill)) | arms.accounts[name].standing
    return filled


def _is_decided(scored: list[Scored], arms: Comparison) -> bool:
    """A check that passed holds however they are filled, and a score changes no cost."""
    again = (
        (check, VERSIONS[TODAY].score(check, arms) if isinstance(check, _ON_SCORES) else result)
        for check, result in scored
        if result.outcome != "pass"
    )
    return worst_of(again) != "between"
