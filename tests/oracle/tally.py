"""What each arm spent and scored, and the least and most that whatever is missing could have come to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from ledger_core.schema.events import CallFinished, CallStarted
from ledger_core.schema.findings import ArmTotals, RuleVersion, amount
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Measure

LOADING = 0
Side = Literal["least", "most"]
_MILLION = 10**6


class Spend(NamedTuple):
    """Price and time are in millionths."""

    prompt: int = 0
    cached: int = 0
    written: int = 0
    completion: int = 0
    price: Fraction | int = 0
    time: int = 0

    @property
    def processed_tokens(self) -> int:
        return self.prompt - self.cached + self.completion

    def plus(self, other: "Spend") -> "Spend":
        return Spend._make(ours + theirs for ours, theirs in zip(self, other, strict=True))

    def of(self, measure: Measure) -> Fraction | int:
        """In tokens, currency or seconds."""
        if measure == "processed_tokens":
            return self.processed_tokens
        return Fraction(self.price if measure == "price" else self.time, _MILLION)


_NO_SPEND = Spend()


@dataclass(slots=True)
class Task:
    """One arm at one sample of one question, or at its loading."""

    spent: Spend = _NO_SPEND
    finished: int = 0
    refused: int = 0
    lost: tuple[tuple[str, int], ...] = ()
    """Each lost call's model and time."""
    refusing: frozenset[str] = frozenset()
    """The models whose last word was a refusal."""
    first_reuse: tuple[int, int] | None = None
    """The seq and the cached tokens of its earliest call that reached the model. A lost one shows none."""
    spent_before_a_pause: Spend | None = None
    """Of a loading. To pause and load again must not make a baseline dearer."""
    answer_seq: int | None = None
    raised: bool = False
    score: Fraction | None = None
    is_closed: bool = False
    """It had reached the model when the run paused, so it is never asked again."""
    is_judged: bool = False

    @property
    def is_left(self) -> bool:
        return self.answer_seq is None and not self.is_closed

    @property
    def has_reached_the_model(self) -> bool:
        return bool(self.finished or self.lost)

    @property
    def met_an_outage(self) -> bool:
        return bool(self.lost or self.refusing)


class Tally:
    def __init__(
        self, plan: Plan, questions: int, rule_version: RuleVersion = 2, clusters: Sequence[int] = ()
    ) -> None:
        self.plan, self.questions, self.rule_version = plan, questions, rule_version
        self.tasks: dict[tuple[str, int, int], Task] = defaultdict(Task)
        """By arm, question and sample."""
        self.dearest_call = Spend()
        """Its tokens are one finished call's; its price and time are the largest of any."""
        self.has_ended = False
        self._longest_load: dict[str, int] = defaultdict(int)
        members = defaultdict(list)
        for question, first in enumerate(clusters or range(1, questions + 1), 1):
            members[first].append(question)
        self.units: list[list[int]] = list(members.values())

    def task(self, arm: str | None, question: int | None, sample: int = 1) -> Task:
        return self.tasks[str(arm), question or LOADING, sample if question else 1]

    def spend(self, model: str, prompt: int, completion: int, end: CallFinished | None = None) -> Spend:
        cached, written, for_an_hour = (
            (end.cached_tokens or 0, end.cache_write_tokens, end.cache_write_1h_tokens) if end else (0, 0, 0)
        )
        counts = (prompt - cached - written, cached, written - for_an_hour, for_an_hour, completion)
        rates = price.rates if (price := self.plan.price_of(model)) else ()
        money = sum(count * Fraction(rate) for count, rate in zip(counts, rates, strict=False) if count)
        return Spend(prompt, cached, written, completion, money, end.microseconds if end else 0)

    def add_finished(self, start: CallStarted, end: CallFinished) -> None:
        task, dearest = self.task(start.arm, start.question, start.sample), self.dearest_call
        spend = self.spend(start.model, end.prompt_tokens, end.completion_tokens, end)
        task.spent, task.finished = task.spent.plus(spend), task.finished + 1
        if task.refusing:
            task.refusing -= {start.model}
        task.first_reuse = min(task.first_reuse or (end.call, spend.cached), (end.call, spend.cached))
        if start.question is None:
            self._longest_load[str(start.arm)] = max(self._longest_load[str(start.arm)], spend.prompt)
        self.dearest_call = (
            spend if spend.processed_tokens > dearest.processed_tokens else dearest
        )._replace(price=max(spend.price, dearest.price), time=max(spend.time, dearest.time))

    def add_failed(self, seq: int, start: CallStarted, *, is_lost: bool, microseconds: int) -> None:
        task = self.task(start.arm, start.question, start.sample)
        if is_lost:
            task.lost += ((start.model, microseconds),)
            task.first_reuse = min(task.first_reuse or (seq, 0), (seq, 0))
        else:
            task.refused, task.refusing = task.refused + 1, task.refusing | {start.model}

    def stands(self, task: Task) -> bool:
        """Whether its answer counts as given. Version 1 took every answer, and an exception as wrong."""
        if self.rule_version == 1:
            return task.answer_seq is not None
        return self._ran_whole(task) and task.score is not None

    def scores(self, arm: str, side: Side, *, own_errors_are_wrong: bool = False) -> list[Fraction]:
        """Each question's mean over its samples."""

        def score(task: Task) -> Fraction | int:
            if self.stands(task):
                return task.score or 0
            is_wrong = own_errors_are_wrong and task.raised and not task.met_an_outage
            return 0 if side == "least" or is_wrong else 1

        return [Fraction(sum(map(score, tasks)), len(tasks)) for tasks in self._by_question(arm)]

    def costs(self, arm: str, measure: Measure, side: Side, cap: Fraction | int = 0) -> list[Fraction]:
        """The loading, then each question's mean over its samples."""
        is_filled = side == "most" and self.rule_version > 1
        questions = self._by_question(arm)
        if is_filled and not all(self._ran_whole(task) for tasks in questions for task in tasks):
            asked = (task for (_, question, _), task in self.tasks.items() if question)
            cap = max(cap, *(self._charged(task).of(measure) for task in asked))

        def cost(task: Task) -> Fraction | int:
            is_charged = side == "most" or (self.rule_version == 1 and measure == "time")
            return (self._charged(task) if is_charged else task.spent_before_a_pause or task.spent).of(
                measure
            )

        def filled(task: Task) -> Fraction | int:
            return cap if is_filled and not self._ran_whole(task) else cost(task)

        return [
            Fraction(cost(self.task(arm, None))),
            *(Fraction(sum(map(filled, tasks)), len(tasks)) for tasks in questions),
        ]

    def shares_a_cache(self, arm: str) -> bool:
        """Whether some unit began by reusing more than the arm's loading could have left it."""
        questions = self._by_question(arm)
        if self.task(arm, None).lost:  # It may have left any amount, and a loss must not ease the rule.
            return False
        for unit in self.units:
            firsts = (task.first_reuse for question in unit for task in questions[question - 1])
            if min(filter(None, firsts), default=(0, 0))[1] > self._longest_load[arm]:
                return True
        return False

    def lacks_an_answer(self) -> bool:
        return sum(map(self.stands, self.tasks.values())) < self.questions * self.plan.samples * len(
            self.plan.arms
        )

    def spent(self, arm: str) -> Spend:
        spends = [self._charged(task) for (name, _, _), task in self.tasks.items() if name == arm]
        return Spend._make(map(sum, zip(Spend(), *spends, strict=True)))

    def totals(self, arm: str) -> ArmTotals:
        tasks = [task for (name, _, _), task in self.tasks.items() if name == arm]
        spent, answers = self.spent(arm), sum(task.answer_seq is not None for task in tasks)
        scores = [task.score or Fraction(0) for task in tasks if self.stands(task)]
        due = self.questions * self.plan.samples if self.has_ended and self.rule_version > 1 else answers
        return ArmTotals(
            name=arm,
            calls=sum(task.finished for task in tasks),
            refused_calls=sum(task.refused for task in tasks),
            lost_calls=sum(len(task.lost) for task in tasks),
            prompt_tokens=spent.prompt,
            cached_tokens=spent.cached,
            cache_write_tokens=spent.written,
            completion_tokens=spent.completion,
            processed_tokens=spent.processed_tokens,
            loading_tokens=self._charged(self.task(arm, None)).processed_tokens,
            microseconds=spent.time,
            price=amount(Fraction(spent.of("price"))) if self.plan.prices else None,
            questions=answers,
            correct=scores.count(Fraction(1)),
            score=amount(sum(scores, Fraction(0))),
            unanswered=due - len(scores),
        )

    def _by_question(self, arm: str) -> list[list[Task]]:
        samples = range(1, self.plan.samples + 1)
        return [
            [self.tasks[arm, question, each] for each in samples] for question in range(1, self.questions + 1)
        ]

    @staticmethod
    def _ran_whole(task: Task) -> bool:
        return task.answer_seq is not None and bool(task.finished) and not (task.raised or task.met_an_outage)

    def _charged(self, task: Task) -> Spend:
        """A lost call is charged the plan's worst case, and from version 2 at least the dearest call."""
        spent, worst = task.spent, self.plan.faults.worst_case
        floor = self.dearest_call if self.rule_version > 1 else Spend()
        for model, microseconds in task.lost:
            planned = (worst.prompt_tokens, worst.completion_tokens) if worst else (0, 0)
            charge = self.spend(
                model, *max(planned, (floor.prompt - floor.cached, floor.completion), key=sum)
            )
            spent = spent.plus(
                charge._replace(price=max(charge.price, floor.price), time=max(microseconds, floor.time))
            )
        return spent
