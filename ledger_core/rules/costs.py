"""What a call costs, and what a lost one is charged."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from ledger_core.schema.events import Purpose
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Measure

_RATE_SCALE = 10**18  # a plan's numbers have at most 18 decimals, so scaled rates are whole
UNITS: dict[Measure, int] = {"processed_tokens": 1, "price": _RATE_SCALE * 10**6, "time": 10**6}
Cell = tuple[str, int | None, int]
"""An arm, a question or None for its loading, and a sample."""


class ChargedCall(NamedTuple):
    """A call of the run, without its texts. A lost call's counts are what it is charged."""

    seq: int
    arm: str
    slot: int
    question: int | None
    sample: int
    purpose: Purpose
    model: str
    salt_sha256: str | None
    wire: str
    outcome: Literal["open", "finished", "refused", "lost"] = "open"
    end_seq: int | None = None
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    completion_tokens: int = 0
    microseconds: int = 0
    scaled_price: int = 0
    is_cut: bool = False
    sequences: int = 1

    @property
    def processed_tokens(self) -> int:
        return self.prompt_tokens - self.cached_tokens + self.completion_tokens

    @property
    def is_the_arms(self) -> bool:
        """False for the judge's calls and those that warm a cache, which are charged to nobody."""
        return self.purpose not in ("judge", "warm")

    @property
    def cell(self) -> Cell:
        return self.arm, self.question, self.sample if self.question else 1

    def cost(self, measure: Measure) -> int:
        """In whole `UNITS`, so that sums are exact."""
        if measure == "processed_tokens":
            return self.processed_tokens
        return self.scaled_price if measure == "price" else self.microseconds

    def spend(self, measure: Measure) -> Fraction | int:
        """In tokens, currency or seconds."""
        return self.cost(measure) if UNITS[measure] == 1 else Fraction(self.cost(measure), UNITS[measure])


class Rates:
    def __init__(self, plan: Plan) -> None:
        self._by_model = {
            price.model: [int(Fraction(rate) * _RATE_SCALE) for rate in price.rates] for price in plan.prices
        }

    def priced(self, call: ChargedCall, written_for_an_hour: int = 0) -> ChargedCall:
        if not (rates := self._by_model.get(call.model) or self._by_model.get(None)):
            return call
        fresh = call.prompt_tokens - call.cached_tokens - call.cache_write_tokens
        briefly = call.cache_write_tokens - written_for_an_hour
        amounts = (fresh, call.cached_tokens, briefly, written_for_an_hour, call.completion_tokens)
        return call._replace(scaled_price=sum(map(int.__mul__, amounts, rates)))


def with_losses_charged(
    calls: Sequence[ChargedCall], plan: Plan, like: Sequence[ChargedCall]
) -> list[ChargedCall]:
    """An arm's lost call costs the plan's worst case, or as much as the dearest of `like` if that is more."""
    worst, rates = plan.faults.worst_case, Rates(plan)
    prompt, completion = (worst.prompt_tokens, worst.completion_tokens) if worst else (0, 0)
    price = time = 0
    if like:
        dearest = min(like, key=lambda call: (-call.processed_tokens, call.end_seq))
        if dearest.processed_tokens > prompt + completion:
            prompt, completion = dearest.prompt_tokens - dearest.cached_tokens, dearest.completion_tokens
        price, time = max(call.scaled_price for call in like), max(call.microseconds for call in like)

    def charged(call: ChargedCall) -> ChargedCall:
        call = rates.priced(call._replace(prompt_tokens=prompt, completion_tokens=completion))
        return call._replace(
            scaled_price=max(call.scaled_price, price), microseconds=max(call.microseconds, time)
        )

    return [charged(call) if call.outcome == "lost" and call.is_the_arms else call for call in calls]


def crossing(arm: Sequence[Fraction | float], baseline: Sequence[Fraction | float]) -> int | None:
    """The first question from which one cumulative line stays strictly under another."""
    first = None
    for question in range(len(arm) - 1, 0, -1):
        if arm[question] >= baseline[question]:
            break
        first = question
    return first
