"""Each arm's figures, and each question's, from the audit's fold."""

from collections import defaultdict
from dataclasses import dataclass

from ledger_core.audit.costs import Account, Answer, Call
from ledger_core.audit.run import RunAudit
from ledger_core.experiment.models.findings import ArmTotals
from ledger_core.experiment.models.plan import Arm


@dataclass(frozen=True)
class Score:
    correct: int
    questions: int


@dataclass(frozen=True)
class ArmView:
    arm: Arm
    totals: ArmTotals
    reading_tokens: int
    """Uncached prompt tokens after the loading. With loading and generated, they sum to the processed."""
    generated_tokens: int
    """Completion tokens after the loading."""
    one_file: Score
    two_file: Score
    held_tokens: int | None
    """The prompt tokens that it keeps in cache; None for the user's own agents."""
    curve: tuple[int, ...]
    """Cumulative processed tokens: after the loading, then after each question reached so far."""
    answers: tuple[Answer, ...]


@dataclass(frozen=True)
class QuestionView:
    """A text is None where it is private."""

    number: int
    text: str | None
    expected: str | None
    files: list[int]
    answers: list[Answer]
    calls: list[Call]


def arm_views(run: RunAudit) -> dict[str, ArmView]:
    calls: dict[str, list[Call]] = defaultdict(list)
    for call in run.calls:
        if call.end_seq is not None:
            calls[call.arm].append(call)
    return {arm.name: _arm_view(run, arm, calls[arm.name]) for arm in run.plan.arms}


def _arm_view(run: RunAudit, arm: Arm, calls: list[Call]) -> ArmView:
    account = run.accounts[arm.name]
    totals = account.totals()
    generated = sum(call.completion_tokens for call in calls if call.question)
    reached = max([0, *(call.question or 0 for call in calls), *(each.question for each in account.answers)])
    return ArmView(
        arm=arm,
        totals=totals,
        reading_tokens=totals.processed_tokens - totals.loading_tokens - generated,
        generated_tokens=generated,
        one_file=_score(run, account, files=1),
        two_file=_score(run, account, files=2),
        held_tokens=_held_tokens(arm, calls),
        curve=tuple(account.cumulative("processed_tokens")[: reached + 1]),
        answers=tuple(account.answers),
    )


def _score(run: RunAudit, account: Account, files: int) -> Score:
    questions = run.freeze.data.questions
    grades = [each.correct for each in account.answers if len(questions[each.question - 1].files) == files]
    return Score(sum(grades), len(grades))


def _held_tokens(arm: Arm, calls: list[Call]) -> int | None:
    if arm.kind == "own":
        return None
    if arm.cache == "nothing":
        return 0
    if arm.kind == "generalist" and arm.cache == "everything":
        return sum(call.prompt_tokens - call.cached_tokens for call in calls)
    longest: dict[int, int] = defaultdict(int)
    for call in calls:
        longest[call.slot] = max(longest[call.slot], call.prompt_tokens)
    return sum(longest.values())
