"""The rates and fees of one call. docs/formats/events.md, "Prices", specifies them."""

from fractions import Fraction
from typing import NamedTuple

from ledger_core.schema.events import CallFinished
from ledger_core.schema.prices import Price, Tier, TokenRates

MILLION = 10**6
_SERVICES = {"flex tier": "flex", "priority tier": "priority"}


class Rates(NamedTuple):
    """For one token, in millionths."""

    fresh: Fraction
    cached: Fraction
    write: Fraction
    write_for_an_hour: Fraction
    output: Fraction


def standard_rates(price: Price | None, prompt: int) -> Rates:
    return _filled_in(price and (_highest_tier(price, prompt, None) or price))


def rates_of(price: Price | None, end: CallFinished) -> Rates:
    return _filled_in(price and _stated_for(price, end))


def rates_of_services(price: Price | None, prompt: int, surcharges: set[str]) -> list[Rates]:
    services = [_SERVICES[each] for each in surcharges & _SERVICES.keys()] if price else []
    return [_filled_in(tier) for each in services if (tier := _tier_for_service(price, prompt, each))]


def fees(price: Price | None, end: CallFinished | None = None) -> Fraction:
    """In millionths. A call with no reply pays only the fee for a call."""
    uses = end.uses.model_dump() if end and end.uses else {}
    due = ["call", *map(_fee_named_like, end.surcharges if end else ())]
    stated = price.fees if price else {}
    return MILLION * sum((Fraction(stated.get(fee, 0)) * uses.get(fee, 1) for fee in due), Fraction(0))


def lacks_a_tier_or_fee(price: Price, end: CallFinished) -> bool:
    return not all(
        _tier_for_service(price, end.prompt_tokens, _SERVICES[each])
        if each in _SERVICES
        else _fee_named_like(each) in price.fees
        for each in end.surcharges
    )


def lacks_a_rate_for_writes(price: Price, end: CallFinished) -> bool:
    stated, for_an_hour = _stated_for(price, end), end.cache_write_1h_tokens
    return (for_an_hour > 0 and stated.cache_write_1h is None) or (
        end.cache_write_tokens > for_an_hour and stated.cache_write is None
    )


def _stated_for(price: Price, end: CallFinished) -> TokenRates:
    service = next((_SERVICES[each] for each in end.surcharges if each in _SERVICES), None)
    special = service and _tier_for_service(price, end.prompt_tokens, service)
    return special or _highest_tier(price, end.prompt_tokens, None) or price


def _tier_for_service(price: Price, prompt: int, service: str) -> Tier | None:
    """A service's rate for short prompts says nothing of long ones."""
    special, standard = _highest_tier(price, prompt, service), _highest_tier(price, prompt, None)
    return None if special and standard and special.above < standard.above else special


def _highest_tier(price: Price, prompt: int, service: str | None) -> Tier | None:
    downward = sorted(price.tiers, key=lambda tier: -tier.above)
    return next((tier for tier in downward if tier.service == service and prompt > tier.above), None)


def _filled_in(stated: TokenRates | None) -> Rates:
    if stated is None:
        return Rates(*[Fraction(0)] * 5)
    fresh = Fraction(stated.input)
    write = Fraction(stated.cache_write or fresh)
    cached, for_an_hour = Fraction(stated.cached_input or fresh), Fraction(stated.cache_write_1h or write)
    return Rates(fresh, cached, write, for_an_hour, Fraction(stated.output))


def _fee_named_like(surcharge: str) -> str:
    return surcharge.replace(" ", "_")
