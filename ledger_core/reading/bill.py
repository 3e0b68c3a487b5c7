"""All that an experiment cost: its arms' calls, and those that are charged to no arm."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Literal, NamedTuple

from ledger_core.rules.costs import FAILED_OUTRIGHT, UNITS, ChargedCall
from ledger_core.rules.prices import Rates, Tokens
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from ledger_core.wording.figures import counted, three_figures

Payer = Literal["arms", "judge", "warming", "trial", "rehearsals", "server tests"]
_IN_A_RUN: dict[str, Payer] = {"judge": "judge", "warm": "warming"}


@dataclass(frozen=True)
class Bill:
    """Only what was measured."""

    calls: int
    tokens: int
    parts: dict[Payer, Fraction]
    """In the plan's currency. Empty without prices."""
    uncounted: int
    """Calls that were lost or failed, and so brought no counts."""
    unpriced: int
    """Calls with something that the prices have no rate for."""

    @property
    def amount(self) -> Fraction:
        return sum(self.parts.values(), Fraction(0))


def total_in_words(plan: Plan, *bills: Bill) -> str:
    """Such as “3.34 USD”, or without prices “12,400 tokens”."""
    total = counted(sum(bill.tokens for bill in bills), "token")
    if plan.prices:
        amount = sum(bill.amount for bill in bills)
        total = f"{three_figures(amount)} {plan.currency or 'at the plan’s prices'}"
    return f"at least {total}" if any(bill.uncounted or bill.unpriced for bill in bills) else total


class _Outside(NamedTuple):
    payer: Payer
    model: str
    plan: Plan | None
    """The one that was rehearsed."""
    counts: e.CallFinished | None = None


class Spending:
    """Follows an experiment's events for what its run's fold does not hold."""

    def __init__(self) -> None:
        self._outside: dict[int, _Outside] = {}
        self._rehearsal: e.RehearsalStarted | None = None
        self._is_running = False
        self._surcharged: dict[int, e.CallFinished] = {}

    def apply(self, seq: int, data: e.EventData) -> None:
        match data:
            case e.RunStarted() | e.RunEnded():
                self._is_running = isinstance(data, e.RunStarted)
            case e.RehearsalStarted():
                self._rehearsal = data
            case e.RehearsalEnded():
                self._rehearsal = None
            case e.CallStarted() if not self._is_running:
                rehearsed = self._rehearsal.plan if self._rehearsal else None
                self._outside[seq] = _Outside(self._payer(data), data.model, rehearsed)
            case e.CallFinished() if data.call in self._outside:
                self._outside[data.call] = self._outside[data.call]._replace(counts=_without_texts(data))
            case e.CallFinished() if data.surcharges or data.cache_write_tokens:
                self._surcharged[data.call] = _without_texts(data)
            case e.CallFailed() if data.outcome == "refused" and data.status not in FAILED_OUTRIGHT:
                self._outside.pop(data.call, None)

    def bill(self, plan: Plan, run: Sequence[ChargedCall]) -> Bill:
        """`run` is the run's calls as they were measured, with no charge assumed."""
        finished = [call for call in run if call.outcome == "finished"]
        outside = [each.counts for each in self._outside.values() if each.counts]
        parts, unpriced = Counter[Payer](), 0
        for payer, price, is_whole in self._priced(plan, finished) if plan.prices else ():
            parts[payer] += price
            unpriced += not is_whole
        return Bill(
            calls=len(finished) + len(outside),
            tokens=sum(call.cost("tokens") for call in finished)
            + sum(sum(Tokens.of(each)) for each in outside),
            parts={payer: Fraction(price, UNITS["price"]) for payer, price in parts.items()},
            uncounted=sum(call.outcome in ("lost", "failed") for call in run)
            + len(self._outside)
            - len(outside),
            unpriced=unpriced,
        )

    def _priced(self, plan: Plan, finished: Iterable[ChargedCall]) -> Iterator[tuple[Payer, int, bool]]:
        """For each call: who it was for, its scaled price, and whether that is all of it."""
        rates, price_of = Rates(plan), cache(plan.price_of)
        for call in finished:
            counts = self._surcharged.get(call.seq)
            lacks_a_rate = counts and rates.unpriced(call.model, counts)
            is_whole = price_of(call.model) is not None and not lacks_a_rate
            yield _IN_A_RUN.get(call.purpose, "arms"), call.scaled_price, is_whole
        for payer, model, tried, counts in self._outside.values():
            if counts:
                # A model that was rehearsed and then dropped has its price in the plan of that day.
                is_dropped = tried and not plan.price_of(model) and tried.currency == plan.currency
                its_plan = tried if tried and is_dropped else plan
                its_rates = rates if its_plan is plan else Rates(its_plan)
                price = its_rates.cost(model, Tokens.of(counts), counts.surcharges, counts.uses).price
                yield payer, price, bool(its_plan.price_of(model)) and not its_rates.unpriced(model, counts)

    def _payer(self, call: e.CallStarted) -> Payer:
        if call.purpose == "preflight" or self._rehearsal is None:
            return "server tests"
        return "trial" if self._rehearsal.is_a_trial else "rehearsals"


def _without_texts(call: e.CallFinished) -> e.CallFinished:
    return call.model_copy(update={"reply": []})
