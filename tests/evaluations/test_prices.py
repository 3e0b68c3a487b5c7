"""Prices that nobody types, and the author's own."""

import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from ledger_core import BadInput, calls_frame, plan_toml, read_plan
from ledger_core.inputs import prices
from ledger_core.rules.costs import UNITS
from ledger_core.rules.prices import Rates, Tokens
from ledger_core.schema.events import Uses
from ledger_core.wire.registry import FORMATS
from tests.defaults.lab import COST, RULE, arm, cautions_of, check_of, plan_values

LISTED = {"model": {"name": "gpt-4o"}, "arms": [arm("old"), arm("new", model="gpt-4o-mini")]}
FEW = range(1, 9)


def listed(**changes):
    return read_plan(plan_values(**LISTED | changes))


def price(plan, model, tokens, *surcharges, uses=None):
    return Fraction(Rates(plan).cost(model, tokens, surcharges, uses).price, UNITS["price"])


def by_the_library(model, maker=None, **usage):
    return genai_prices.calc_price(genai_prices.Usage(**usage), model, provider_id=maker).total_price


def test_known_models_are_priced_and_earn_no_caution(lab):
    shown = lab.result(lambda call: setattr(call, "prompt", 195), numbers=FEW, **LISTED)

    for name, model in (("old", "gpt-4o"), ("new", "gpt-4o-mini")):
        assert Decimal(shown["arms"][name]["price"]) == 8 * by_the_library(
            model, input_tokens=195, output_tokens=5
        )
    assert check_of(shown, "cost")["measure"] == "price" and cautions_of(shown) == {}
    assert shown["plan"]["prices"][0]["source"] == f"genai-prices {genai_prices.__version__}, openai/gpt-4o"
    assert set(calls_frame("events")["currency"]) == {"USD"}


@pytest.mark.slow
def test_every_listed_model_costs_what_the_library_says_at_every_size():
    models = {
        each.id for provider in get_snapshot().providers if provider.model_match for each in provider.models
    }
    known = [
        each for each in map(prices.list_price, sorted(models)) if each and "deepseek" not in each.source
    ]
    assert len(known) > 100 and sum(any(tier.above for tier in each.tiers) for each in known) > 5
    for each in known:
        plan = listed().model_copy(update={"prices": [each]})
        for size in (1000, *(tier.above + more for tier in each.tiers if tier.above for more in (0, 1))):
            theirs = by_the_library(
                *each.source.partition(", ")[2].split("/", 1)[::-1],
                input_tokens=size,
                cache_read_tokens=100,
                output_tokens=50,
            )
            assert price(plan, each.model, Tokens(size - 100, 100, completion=50)) == theirs, each.model


@pytest.mark.parametrize(
    ("model", "listed_as"),
    [
        ("gpt-4o-2024-08-06", "openai/gpt-4o"),
        ("openai/gpt-4o", "openai/gpt-4o"),
        ("models/gemini-2.5-flash", "google/gemini-2.5-flash"),
        ("text-embedding-3-small", "openai/text-embedding-3-small"),
        ("our-team/gpt-4o", None),
        ("small", None),
    ],
)
def test_a_model_is_found_under_its_usual_names(model, listed_as):
    found = prices.list_price(model)
    assert (found and found.source.partition(", ")[2]) == listed_as


def test_three_calls_of_110_000_tokens_can_cost_less_than_one_of_250_000():
    tiered = {"input": 3, "output": 15, "tiers": {"above": 200_000, "input": 6, "output": 22.5}}
    plan = read_plan(plan_values(prices=tiered))
    assert [price(plan, "big", Tokens(size)) for size in (110_000, 200_000, 250_000)] == [
        Fraction("0.33"),
        Fraction("0.6"),
        Fraction("1.5"),
    ]
    assert Rates(plan).at_most("big", 250_000, 0) == Fraction("1.5") * UNITS["price"]


def test_the_list_is_copied_when_the_plan_is_preregistered(lab, monkeypatch):
    assert lab.run(numbers=FEW, verb="freeze", publish_texts=False, **LISTED).status == 0
    was = prices.list_price
    monkeypatch.setattr(prices, "list_price", lambda model: was(model).model_copy(update={"input": "999"}))

    shown = lab.result(numbers=FEW, publish_texts=False, **LISTED)

    assert [each["input"] for each in shown["plan"]["prices"]] == [
        was("gpt-4o").input,
        was("gpt-4o-mini").input,
    ]


def test_the_authors_own_win_and_only_they_are_cautioned(lab):
    own = {"model": "gpt-4o-mini", "input": 0.01, "output": 0.02}
    shown = lab.result(numbers=FEW, prices=own, **LISTED)
    caution = cautions_of(shown)["prices"]
    assert "gpt-4o-mini cost 0.01 USD in and 0.02 out." in caution and "gpt-4o cost" not in caution
    assert listed(prices={"input": 1, "output": 2}).price_of("gpt-4o").input == "1"


def test_a_copied_price_that_was_edited_is_the_authors_own(tmp_path):
    text = plan_toml(listed())
    (file := tmp_path / "plan.toml").write_text(text)
    assert read_plan(file) == listed()
    file.write_text(text.replace(f'input = "{listed().prices[0].input}"', 'input = "99"', 1))
    assert [(each.input == "99", each.source is None) for each in read_plan(file).prices] == [
        (True, True),
        (False, False),
    ]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"model": {"name": "ours"}}, r"none for ours \(genai-prices does not list it\)"),
        (
            {"currency": "eur", "prices": {"model": "gpt-4o", "input": 1, "output": 2}},
            "none for gpt-4o-mini.* in EUR",
        ),
        ({"currency": "€", "prices": {"input": 1, "output": 2}}, "currency: must be a code"),
        ({"run": {"budget": 200_000}}, "this is 200000 USD and not tokens"),
        (
            {"prices": {"input": 1, "output": 2, "tiers": {"input": 2, "output": 3}}},
            "needs above = PROMPT_TOKENS",
        ),
        ({"prices": {"input": 1, "output": 2, "fees": {"search": 1}}}, "fees.search"),
        (
            {
                "run": {"budget": 5},
                "grader": "judge",
                "judge": {"model": "ours", "rubric": "Hm.", "scale": 5},
            },
            "none for the judge's ours, so the budget could not count its calls",
        ),
    ],
)
def test_money_is_never_guessed_or_mixed(changes, said):
    with pytest.raises(BadInput, match=said):
        listed(**changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"server": {"kind": "other", "wire": "ollama"}},
        {"server": {"kind": "vllm"}},
        {"model": {"name": "ours"}, "rule": RULE | {"cost": COST | {"measure": "tokens"}}},
    ],
)
def test_a_plan_that_the_list_does_not_cover_has_no_prices(changes):
    plan = listed(**changes)
    assert (plan.prices, plan.currency, plan.rule.cost[0].measure) == ([], None, "tokens")


@pytest.mark.slow
def test_a_tier_of_service_and_a_fee_are_charged_at_their_rates(lab):
    def bend(call):
        if call.arm == "new":
            call.added = {"service_tier": "flex", "prompt_tokens_details": {"web_search_requests": 3}}

    own = {"input": 2, "output": 8, "tiers": {"service": "flex", "input": 1, "output": 4}}
    assert "no rate for (web search)" in lab.refusal(bend, prices=own)

    own["fees"] = {"call": 0.001, "web_search": 0.01}
    shown = lab.result(bend, numbers=FEW, prices=own, currency="EUR")

    assert [each["price"] for each in shown["arms"].values()] == ["0.01144", "0.24892"]
    assert (check_of(shown, "cost")["doubt"], shown["label"]) == (None, "NOT SUPPORTED")
    assert "EUR per 1,000" in lab.command("show", "study").out
    assert lab.command("report", "study", "--html", "r.html").status == 0
    assert "Price (EUR)" in Path("r.html").read_text()


def test_a_service_has_no_rate_past_a_size_that_only_the_standard_one_states():
    tiers = [{"above": 100, "input": 6, "output": 6}, {"service": "flex", "input": 1, "output": 1}]
    (own,) = read_plan(plan_values(prices={"input": 2, "output": 2, "tiers": tiers})).prices
    assert (own.rates_for(100, "flex").input, own.rates_for(101, "flex")) == ("1", None)


@pytest.mark.parametrize(
    ("name", "reply", "uses"),
    [
        (
            "anthropic/1",
            {"type": "message", "usage": {"server_tool_use": {"web_search_requests": 4}}},
            (4, 1),
        ),
        (
            "openai-responses/1",
            {"output": [{"type": "web_search_call"}] * 2 + [{"type": "file_search_call"}] * 3},
            (2, 3),
        ),
    ],
)
def test_each_search_is_counted(name, reply, uses):
    assert FORMATS[name].reply(json.dumps(reply)).uses == Uses(web_search=uses[0], file_search=uses[1])
