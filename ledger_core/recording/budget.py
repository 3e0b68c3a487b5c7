"""Keeps a run within its budget: each call's worst case is reserved before it is sent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

from ledger_core.rules.costs import UNITS, Cell, ChargedCall
from ledger_core.rules.prices import Rates
from ledger_core.rules.question import Question
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Measure

_MOST_TOKENS_IN_AN_IMAGE = 50_000
"""Providers scale an image down. A server that counts more shows it in the trial, as unseen tokens."""


class Budget:
    """Amounts are in whole `UNITS` of its measure. It has no lock."""

    def __init__(
        self,
        plan: Plan,
        instead: Fraction | None,
        trials: Iterable[list[ChargedCall]],
        questions: Sequence[Question],
    ) -> None:
        self._questions, self._scores_as_it_answers = questions, plan.scorer is not None
        self._measure: Measure = "price" if plan.prices else "processed_tokens"
        limit = Fraction(plan.run.budget) if instead is None and plan.run.budget else instead
        self.limit = None if limit is None else limit * UNITS[self._measure]
        self._rates, self._spent, self._dearest_call = Rates(plan), 0, 0
        self._currency = f" {plan.currency}" if plan.currency else ""
        self._unseen_tokens = 0
        """The most by which a prompt has outrun its request's size, as a server's own preamble makes it."""
        self._reserved: dict[int, int] = {}
        """By the seq of each open call."""
        self.has_unlimited_calls = False
        """One of those may take all that is left."""
        self._used: Counter[Cell] = Counter()
        """The worst cases of each answer's finished calls."""
        self._need: Counter[str] = Counter()
        """The most that any answer of an arm has so used."""
        self.had_a_trial = False
        lender = next((number for number, each in enumerate(questions, 1) if each.images), None)
        for calls in trials:
            self.had_a_trial = True
            for call in calls:
                self.settle(call, self.size_of(call.characters, lender))
            self._used.clear()  # Its question has the number of one of the run's.

    def size_of(self, characters: int, question: int | None) -> int:
        """Of a request, less the part of its question's images that can come to no token."""
        images = self._questions[question - 1].images if question else ()
        excess = sum(max(0, len(image) * 4 // 3 - _MOST_TOKENS_IN_AN_IMAGE) for image in images)
        return characters - excess if characters > excess else characters

    def worst_case(self, model: str, size: int, token_limit: int | None) -> int:
        """No token is shorter than a byte. With no limit there is no worst case, only the dearest so far."""
        if token_limit is None:
            return self._dearest_call
        prompt = size + self._unseen_tokens
        if self._measure == "price":
            return self._rates.at_most(model, prompt, token_limit)
        return prompt + token_limit

    def rest_of(self, cell: Cell) -> int:
        """What to keep back, so that this answer is not cut short."""
        return max(0, self._need[cell[0]] - self._used[cell]) if cell[1] else 0

    def has_room(self, amount: int) -> bool:
        """Beside the open calls."""
        return self.limit is None or self.could_have_room(amount + sum(self._reserved.values()))

    def could_have_room(self, amount: int) -> bool:
        return self.limit is None or self._spent + max(amount, 1) <= self.limit

    def reserve(self, call: ChargedCall, amount: int) -> None:
        self._reserved[call.seq] = amount
        self.has_unlimited_calls |= call.token_limit is None

    def settle(self, call: ChargedCall, size: int | None = None) -> None:
        """For a call that has ended."""
        size = self.size_of(call.characters, call.question) if size is None else size
        reserved = self._reserved.pop(call.seq, 0)
        if call.outcome == "finished":
            self._spent += (cost := call.cost(self._measure))
            self._dearest_call = max(self._dearest_call, cost)
            self._unseen_tokens = max(self._unseen_tokens, call.prompt_tokens - size)
        worst = max(reserved, self.worst_case(call.model, size, call.token_limit))
        if call.outcome == "failed":
            self._spent += min(worst, self._dearest_call)
        elif call.outcome == "lost":
            self._spent += worst
        elif call.outcome == "finished" and self._is_of_the_answer(call) and self.limit is not None:
            self._used[call.cell] += worst
            self._need[call.arm] = max(self._need[call.arm], self._used[call.cell])

    def _is_of_the_answer(self, call: ChargedCall) -> bool:
        return bool(call.question) and (call.is_the_arms or self._scores_as_it_answers)

    def shortfall(self, amount: int) -> str:
        limit, more = self._figure(self.limit or 0), self._figure(amount)
        return f"So far: {self}, of {limit}. The next step could take {more} more."

    def __str__(self) -> str:
        return f"{self._figure(self._spent)} {'spent' if self._measure == 'price' else 'processed tokens'}"

    def _figure(self, amount: int | Fraction) -> str:
        if self._measure == "price":
            return f"{float(amount / UNITS['price']):,.4f}{self._currency}"
        return f"{int(amount):,}"
