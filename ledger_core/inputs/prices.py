"""Gives a plan the list prices of the models that `genai-prices` knows. No audit consults it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from typing import Any, get_args

from ledger_core.errors import BadInput
from ledger_core.inputs.shorthand import Values, tables_in
from ledger_core.schema.plan import Plan
from ledger_core.schema.prices import Price, Service

USUAL_CURRENCY = "USD"
_RATES = {
    "input": "input_mtok",
    "cached_input": "cache_read_mtok",
    "output": "output_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
}
_FEES = {
    "call": "requests_kcount",
    "web_search": "web_searches_kcount",
    "file_search": "storage_searches_kcount",
}
_BEYOND_A_PLAN = ("output_reasoning_mtok", "output_citation_mtok", "input_image_mtok")
"""Rates for tokens that no call's counts tell apart. A model that has one is as good as unknown."""
_LIKELIER_TOKENS_THAN_DOLLARS = 1000


def with_known_prices(values: Values) -> Values:
    """The author's own win. If some arm's model has no price at all, the plan gets none."""
    given = values.get("prices", [])
    if len(rows := tables_in(given)) != (len(given) if isinstance(given, list) else 1):
        return values
    currency = str(values.get("currency") or USUAL_CURRENCY).strip().upper()
    if not re.fullmatch("[A-Z]{3}", currency):
        raise BadInput('currency: must be a code of three letters, such as "EUR"')
    own = [{**row, "source": None} for row in rows if not _is_as_listed(row)]
    of_arms, of_the_judge = _models(values)
    priced = [row.get("model") for row in own]
    lacking = [] if None in priced else [model for model in (*of_arms, *of_the_judge) if model not in priced]
    is_listed = currency == USUAL_CURRENCY and _is_hosted(values)
    known = {model: price for model in lacking if is_listed and (price := list_price(model))}
    unknown = [model for model in of_arms if model in lacking and model not in known]
    # A price for the wrong model is the likelier cause, and the plan's model tells of that.
    is_misnamed = any(
        priced.count(each) > 1 or each not in (None, *of_arms, *of_the_judge) for each in priced
    )
    if unknown and not is_misnamed:
        if own or _needs_prices(values, is_partly_known=not known.keys().isdisjoint(of_arms)):
            raise BadInput(_no_price(unknown, is_listed=is_listed, currency=currency))
        return {**values, "prices": []}
    if not own and not values.get("currency"):
        _require_a_budget_in_dollars(values)
    return {**values, "prices": [*own, *(each.model_dump() for each in known.values())], "currency": currency}


def with_recorded_prices(written: Plan, recorded: Plan) -> Plan:
    """The list may have changed since, and the file has not."""
    own = [price for price in written.prices if not price.source]
    listed = [each for each in recorded.prices if each.source and all(each.model != one.model for one in own)]
    is_unstated = recorded.currency is None and written.currency == USUAL_CURRENCY
    currency = None if is_unstated else written.currency
    return written.model_copy(update={"prices": [*own, *listed], "currency": currency})


@cache
def list_price(model: str) -> Price | None:
    """Its maker's, today, at the dearest hour of the day."""
    if (found := _in_the_list(model)) is None:
        return None
    today = datetime.now(UTC)
    hours = (today.replace(hour=hour) for hour in range(24))
    when = max(hours, key=lambda hour: _rate(found.model.get_prices(hour).input_mtok, 0) or 0)
    standard = found.model.get_prices(when)
    if standard.input_mtok is None or any(getattr(standard, key) for key in _BEYOND_A_PLAN):
        return None
    base, *tiers = _tiers(standard)
    for service in get_args(Service):
        if (served := found.model.get_prices(when, {"service_tier": service})) != standard:
            tiers += ({**tier, "service": service} for tier in _tiers(served))
    del base["above"]
    fees = {name: fee / 1000 for name, key in _FEES.items() if (fee := _rate(getattr(standard, key), 0))}
    source = f"genai-prices {version('genai-prices')}, {found.provider.id}/{found.model.id}"
    return Price.model_validate({**base, "model": model, "tiers": tiers, "fees": fees, "source": source})


def _in_the_list(model: str) -> Any:
    """By its name; or as a gateway names it, MAKER/NAME; or among OpenAI's, not all of whose names tell."""
    from genai_prices import Usage, calc_price  # It is slow to import.

    maker, _, rest = (whole := model.removeprefix("models/")).rpartition("/")
    for name, provider in ((whole, None), (rest, maker or "openai")):
        with suppress(LookupError, ValueError):
            return calc_price(Usage(input_tokens=1), name, provider_id=provider)
    return None


def _tiers(prices: Any) -> list[Values]:
    """From the lowest, which starts at 0."""
    listed = {name: getattr(prices, key) for name, key in _RATES.items()}
    starts = {tier.start for rate in listed.values() for tier in getattr(rate, "tiers", ())}
    listed["output"] = listed["output"] or Decimal(0)  # A model of embeddings has none.
    return [
        {"above": start, **{name: _rate(rate, start) for name, rate in listed.items()}}
        for start in sorted({0, *starts})
    ]


def _rate(listed: Any, above: int) -> Decimal | None:
    reached = [tier.price for tier in getattr(listed, "tiers", ()) if tier.start <= above]
    rate = reached[-1] if reached else getattr(listed, "base", listed)
    return None if rate is None else round(Decimal(rate), 12)


def _is_as_listed(row: Values) -> bool:
    """A copied price that was edited is the author's own, whatever source it claims."""
    if not (row.get("source") and isinstance(model := row.get("model"), str)):
        return False
    try:
        return Price.model_validate(row) == list_price(model)
    except ValueError:
        return False


def _models(values: Values) -> tuple[list[str], list[str]]:
    """Those that the arms may call, and the judge's."""
    named: list[object] = []
    for table in tables_in(values.get("model")):
        named += [table.get("name"), *(others if isinstance(others := table.get("others"), list) else ())]
    named += (arm.get("model") for arm in tables_in(values.get("arms")))
    judges = [judge.get("model") for key in ("judge", "scorer") for judge in tables_in(values.get(key))]
    of_arms, of_the_judge = ([each for each in some if isinstance(each, str)] for some in (named, judges))
    return list(dict.fromkeys(of_arms)), of_the_judge


def _is_hosted(values: Values) -> bool:
    return any(
        each.get("kind") == "other" and each.get("wire") != "ollama"
        for each in tables_in(values.get("server"))
    )


def _needs_prices(values: Values, *, is_partly_known: bool) -> bool:
    """A cost with no measure would otherwise turn from money to tokens for the lack of one rate."""
    rules = tables_in(values.get("rule"))
    checks = [
        check
        for rule in rules
        for kind in ("cost", "crossing", "limit")
        for check in tables_in(rule.get(kind))
    ]
    return any(check.get("measure", is_partly_known and "price") == "price" for check in checks)


def _no_price(models: list[str], *, is_listed: bool, currency: str) -> str:
    why = (
        "genai-prices does not list it"
        if is_listed
        else f"list prices are for hosted models, in {USUAL_CURRENCY}"
    )
    return (
        f"prices: none for {', '.join(models)} ({why}). Add [[prices]] with model, and input and output in "
        f'{currency} for a million tokens. Or do without prices, and say measure = "tokens"'
    )


def _require_a_budget_in_dollars(values: Values) -> None:
    """With no prices in the file, its author may think that the budget counts tokens."""
    for run in tables_in(values.get("run")):
        budget = str(run.get("budget", 0))
        if budget.replace(".", "", 1).isdecimal() and Decimal(budget) >= _LIKELIER_TOKENS_THAN_DOLLARS:
            raise BadInput(
                f"run.budget: these models have list prices, so this is {budget} {USUAL_CURRENCY} and not "
                f'tokens. Give it in money. If you do mean so much, say currency = "{USUAL_CURRENCY}"'
            )
