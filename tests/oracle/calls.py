"""One call of an arm, what it cost, and what rule 3 charges where that is unknown or was free."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from ledger_core.schema.events import CallFinished, CallStarted
from ledger_core.schema.plan import Plan
from ledger_core.schema.rule import Measure

Ending = Literal["finished", "refused", "failed", "lost"]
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

    @property
    def tokens(self) -> int:
        return self.prompt + self.completion

    def of(self, measure: Measure) -> Fraction | int:
        """In tokens, currency or seconds."""
        if measure in ("tokens", "processed_tokens"):
            return self.tokens if measure == "tokens" else self.processed_tokens
        return Fraction(self.price if measure == "price" else self.time, _MILLION)


def total(spends: Sequence[Spend]) -> Spend:
    return Spend._make(map(sum, zip(Spend(), *spends, strict=True)))


class Call(NamedTuple):
    seq: int
    start: CallStarted
    ending: Ending
    microseconds: int
    reply: CallFinished | None = None

    @property
    def cached(self) -> int:
        return (self.reply.cached_tokens or 0) if self.reply else 0


def rates(plan: Plan, model: str) -> list[Fraction]:
    """Of fresh input, cached input, cache writes, one-hour cache writes and output."""
    price = plan.price_of(model)
    return [Fraction(rate) for rate in price.rates] if price else [Fraction(0)] * 5


def plain(plan: Plan, model: str, prompt: int, completion: int) -> Spend:
    fresh, *_, output = rates(plan, model)
    return Spend(prompt, 0, 0, completion, prompt * fresh + completion * output)


def as_billed(plan: Plan, call: Call) -> Spend:
    if (end := call.reply) is None:
        return Spend()
    cached, written, for_an_hour = call.cached, end.cache_write_tokens, end.cache_write_1h_tokens
    counts = (end.prompt_tokens - cached - written, cached, written - for_an_hour, for_an_hour)
    money = sum(
        count * rate
        for count, rate in zip((*counts, end.completion_tokens), rates(plan, call.start.model), strict=True)
    )
    return Spend(end.prompt_tokens, cached, written, end.completion_tokens, money, end.microseconds)


def in_full(plan: Plan, call: Call) -> Spend:
    fresh, cached, *_ = rates(plan, call.start.model)
    return total([as_billed(plan, call), Spend(cached=-call.cached, price=call.cached * (fresh - cached))])


def warming(plan: Plan, calls: Sequence[Call]) -> Spend:
    """What one arm pays for tokens that it found in the cache, and cannot have put there."""
    charges = []
    for call in calls:
        earlier = [each for each in calls if each.seq < call.seq and each.start.model == call.start.model]
        if call.start.salt_sha256 is None and all(each.ending in ("finished", "refused") for each in earlier):
            own = max((as_billed(plan, each).tokens for each in earlier), default=0)
            charges.append(_warming_of(plan, call, max(0, call.cached - own)))
    return total(charges)


def dearest(spends: Sequence[Spend]) -> Spend:
    """The tokens are those of the first that has most. Price and time are each the largest of any."""
    return max(spends, key=lambda spend: spend.tokens, default=Spend())._replace(
        cached=0,
        written=0,
        price=max((spend.price for spend in spends), default=0),
        time=max((spend.time for spend in spends), default=0),
    )


def charge_for(plan: Plan, call: Call, arms_calls: Sequence[Call]) -> Spend:
    """Rule 3's, for a call that was lost or failed outright."""
    finished = sorted((each for each in arms_calls if each.reply), key=lambda each: each.seq)
    cold = (total([as_billed(plan, each), _warming_of(plan, each, each.cached)]) for each in finished)
    floor = dearest([Spend(time=call.microseconds), *cold])
    if call.ending == "failed" or call.start.token_limit is None:
        return floor
    prompts = (
        -(-call.start.characters * as_billed(plan, each).prompt // each.start.characters)
        for each in finished
        if each.start.characters
    )
    prompt = max(prompts, default=call.start.characters)
    return dearest([floor, plain(plan, call.start.model, prompt, call.start.token_limit)])


def _warming_of(plan: Plan, call: Call, tokens: int) -> Spend:
    """What to add to a call's bill if it had had to put these cached tokens in the cache."""
    fresh, cached, write, *_ = rates(plan, call.start.model)
    return Spend(cached=-tokens, price=tokens * (max(fresh, write) - cached))
