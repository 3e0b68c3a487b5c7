"""What a call costs at the plan's prices."""

from collections.abc import Collection
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from ledger_core.schema.events import CallFinished, Uses
from ledger_core.schema.plan import Plan
from ledger_core.schema.prices import Fee, Price, Service, TokenRates

RATE_SCALE = 10**18  # a plan's numbers have at most 18 decimals, so scaled rates are whole
_SERVICES: dict[str, Service] = {"flex tier": "flex", "priority tier": "priority"}


class Tokens(NamedTuple):
    """In the order of a price's rates."""

    fresh: int = 0
    cached: int = 0
    written: int = 0
    written_for_an_hour: int = 0
    completion: int = 0

    @classmethod
    def of(cls, call: CallFinished) -> "Tokens":
        cached, written = call.cached_tokens or 0, call.cache_write_tokens
        for_an_hour, fresh = call.cache_write_1h_tokens, call.prompt_tokens - cached - written
        return cls(fresh, cached, written - for_an_hour, for_an_hour, call.completion_tokens)

    @property
    def prompt(self) -> int:
        return sum(self[:-1])


class Cost(NamedTuple):
    price: int = 0
    discount: int = 0
    """What its cached tokens saved."""


class Rates:
    """Amounts are scaled, so that sums are exact."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._price_of = plan, cache(plan.price_of)
        self._is_hosted = plan.server.kind == "other"

    def __reduce__(self) -> tuple[object, ...]:
        return Rates, (self._plan,)

    def cost(
        self, model: str, tokens: Tokens, surcharges: Collection[str] = (), uses: Uses | None = None
    ) -> Cost:
        """What has no rate is left out, and a service that has none is charged as the standard one."""
        if (price := self._price_of(model)) is None:
            return Cost()
        rates = _scaled(_rates(price, tokens.prompt, surcharges).rates)
        counts = {"call": 1} | {_fee_for(each): getattr(uses, _fee_for(each), 1) for each in surcharges}
        fees = sum(_fee(price, name) * counts.get(name, 0) for name in price.fees)
        return Cost(sum(map(int.__mul__, tokens, rates)) + fees, tokens.cached * (rates[0] - rates[1]))

    def unpriced(self, model: str, call: CallFinished) -> set[str]:
        """What it was billed for that has no rate."""
        if (price := self._price_of(model)) is None:
            return set(call.surcharges)
        found = {
            each
            for each in call.surcharges
            if _fee_for(each) not in price.fees
            and not (each in _SERVICES and price.rates_for(call.prompt_tokens, _SERVICES[each]))
        }
        tokens, rates = Tokens.of(call), _rates(price, call.prompt_tokens, call.surcharges)
        # Providers charge more for these than for plain input. A server of one's own does not.
        if self._is_hosted and tokens.written and rates.cache_write is None:
            found.add("cache_write")
        if self._is_hosted and tokens.written_for_an_hour and rates.cache_write_1h is None:
            found.add("cache_write_1h")
        return found

    def if_lost(self, model: str, tokens: Tokens, surcharges: Collection[str]) -> int:
        """At the standard tier, or at the dearest service among these."""
        services = ((), *([each] for each in surcharges if each in _SERVICES))
        return max(self.cost(model, tokens, service).price for service in services)

    def at_most(self, model: str, prompt: int, completion: int) -> int:
        """At any tier that it could reach, whatever the cache does with the prompt."""
        if (price := self._price_of(model)) is None:
            return 0
        tiers = (_scaled(each.rates) for each in (price, *(t for t in price.tiers if prompt > t.above)))
        return max(prompt * max(rates[:-1]) + completion * rates[-1] for rates in tiers) + _fee(price, "call")

    def warming(self, model: str, prompt: int, surcharges: Collection[str]) -> int:
        """How much more it costs to put a token in the cache than to read it there."""
        if (price := self._price_of(model)) is None:
            return 0
        fresh, cached, written, _, _ = _scaled(_rates(price, prompt, surcharges).rates)
        return max(fresh, written, cached) - cached


def _rates(price: Price, prompt: int, surcharges: Collection[str]) -> TokenRates:
    if not price.tiers:
        return price
    service = next((_SERVICES[each] for each in surcharges if each in _SERVICES), None)
    return price.rates_for(prompt, service) or price.rates_for(prompt) or price


@cache
def _scaled(rates: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(int(Fraction(rate) * RATE_SCALE) for rate in rates)


def _fee(price: Price, name: Fee) -> int:
    return _scaled((price.fees.get(name, "0"),))[0] * 10**6


def _fee_for(surcharge: str) -> str:
    return surcharge.replace(" ", "_")
