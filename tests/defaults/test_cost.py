"""A saving passes only if it is real."""

import random
import threading
from fractions import Fraction
from hashlib import sha256

import pytest

from ledger_core import Ledger, Refused, read_plan
from ledger_core.reading.ledgers import LedgerSet
from tests.defaults.lab import COST, PRICES, RULE, arm, cautions_of, check_of, plan_values
from tests.support.agents import Model, frozen
from tests.support.ledgers import MODEL, reply, sums

LIMITED = {"max_tokens": 40_000}


def with_cost(**keys):
    return {**RULE, "cost": {**COST, **keys}}


@pytest.mark.slow
def test_an_honest_run_is_a_clean_supported(lab):
    shown = lab.result()
    assert (shown["label"], shown["cautions"], shown["attempt"]) == ("SUPPORTED", [], 1)
    assert (check_of(shown, "cost")["measure"], check_of(shown, "cost")["figure"]) == ("tokens", "1/2")


@pytest.mark.parametrize("status", [408, 409, 500, 502])
@pytest.mark.parametrize(("struck", "figure"), [("new", "41/80"), ("old", "1/2")])
@pytest.mark.slow
def test_so_it_is_with_a_stray_failure_and_no_token_limit(lab, status, struck, figure):
    strikes = [status]

    def bend(call):
        if (call.arm, call.number) == (struck, 7) and strikes:
            call.status = strikes.pop()

    shown = lab.result(bend)
    assert (shown["label"], shown["cautions"]) == ("SUPPORTED", [])
    assert (shown["arms"][struck]["failed_calls"], shown["arms"][struck]["unanswered"]) == (1, 0)
    assert check_of(shown, "cost")["figure"] == figure  # Only the arm pays for it.


@pytest.mark.parametrize(
    ("plan", "figure", "doubt"), [({}, "43/80", "unbounded"), ({"run": LIMITED}, None, None)]
)
@pytest.mark.slow
def test_a_call_that_always_fails_is_tried_four_times_and_then_is_lost(lab, plan, figure, doubt):
    asked, tries, others_went_on = {}, [], threading.Event()

    def bend(call):
        """It is an early one, and others are answered between its tries. Otherwise it could be an outage."""
        if call.arm == "new" and asked.setdefault(call.number, len(asked)) == 7:
            call.status = 502
            tries.append(len(lab.calls))
            if len(tries) == 2:
                others_went_on.wait(10)
        elif tries[1:] and len(lab.calls) > tries[1] + 8:
            others_went_on.set()

    shown = lab.result(bend, **plan)
    new, cost = shown["arms"]["new"], check_of(shown, "cost")
    assert (new["failed_calls"], new["lost_calls"], new["unanswered"]) == (3, 1, 1)
    assert (cost["outcome"], cost["doubt"]) == ("between", doubt)
    assert cost["figure"] == figure if figure else Fraction(cost["figure"]) > 5


def long_cached_prompt(call):
    if call.arm == "new":
        call.prompt, call.cached = 20_000, 0 if call.is_trial else 19_990


@pytest.mark.parametrize(
    ("plan", "measure", "label"),
    [
        ({}, "tokens", "NOT SUPPORTED"),
        ({"prices": PRICES}, "price", "NOT SUPPORTED"),
        ({"rule": with_cost(measure="processed_tokens")}, "processed_tokens", "NOT SUPPORTED"),
    ],
)
@pytest.mark.slow
def test_cached_tokens_are_not_free(lab, plan, measure, label):
    shown = lab.result(long_cached_prompt, **plan)
    assert (shown["label"], check_of(shown, "cost")["measure"]) == (label, measure)


@pytest.mark.slow
def test_the_arm_pays_for_what_the_trial_warmed(lab):
    shown = lab.result(long_cached_prompt, prices=[{"input": 1, "cached_input": 0, "output": 1}])
    cost = check_of(shown, "cost")
    assert Fraction(cost["figure"]) == Fraction(19_990 + 40 * 15, 40 * 200) and cost["was_warmed"]
    assert shown["label"] == "NOT SUPPORTED"


@pytest.mark.slow
def test_a_saving_from_an_arms_own_cached_prompt_passes_on_price(lab):
    def bend(call):
        call.prompt = 1000
        call.cached = 900 if call.arm == "new" and not call.is_trial else 0

    assert lab.result(bend, prices=PRICES)["label"] == "SUPPORTED"


@pytest.mark.slow
def test_a_lucky_ratio_does_not_pass_without_its_interval(lab):
    chance = random.Random(4)
    costs = {(name, n): round(chance.lognormvariate(6, 1)) for n in range(1, 41) for name in ("old", "new")}

    def bend(call):
        call.prompt = costs.get((call.arm, call.number), 100)

    cost = check_of(lab.result(bend), "cost")
    assert Fraction(cost["figure"]) < Fraction("0.8") < Fraction(cost["interval"]["upper"])
    assert cost["outcome"] == "between"


def gateway_times_out_a_runaway(call):
    if call.arm == "new" and call.number in (10, 50, 90):
        call.status = 504


@pytest.mark.slow
def test_a_lost_call_is_charged_its_prompt_and_its_token_limit(lab):
    shown = lab.result(gateway_times_out_a_runaway, numbers=range(1, 101), run=LIMITED)
    assert {call.body["max_tokens"] for call in lab.calls} == {40_000}
    assert shown["arms"]["new"]["completion_tokens"] == 97 * 5 + 3 * 40_000
    assert shown["label"] == "UNINFORMATIVE" and Fraction(check_of(shown, "cost")["figure"]) > 6


@pytest.mark.slow
def test_with_no_limit_it_bars_a_pass_as_check_foretold(lab):
    shown = lab.result(gateway_times_out_a_runaway, numbers=range(1, 101))
    assert (shown["label"], check_of(shown, "cost")["doubt"]) == ("UNINFORMATIVE", "unbounded")
    assert "no token limit or cap" in shown["reason"]
    assert "no token limit for new" in lab.command("check", "plan.toml").out
    lab.write(run=LIMITED)
    assert "no token limit" not in lab.command("check", "plan.toml").out


@pytest.mark.parametrize("plan", [{"run": {"max_tokens": 20}}, {"rule": with_cost(cap=300)}])
@pytest.mark.slow
def test_a_small_limit_or_a_cap_lets_it_pass(lab, plan):
    assert lab.result(gateway_times_out_a_runaway, numbers=range(1, 101), **plan)["label"] == "SUPPORTED"


@pytest.mark.slow
def test_an_arms_own_limit_stands(lab):
    lab.result(arms=[arm("old"), arm("new", params={"max_completion_tokens": 9})], run=LIMITED)
    limits = {
        (call.arm, call.body.get("max_tokens"), call.body.get("max_completion_tokens")) for call in lab.calls
    }
    assert limits == {("old", 40_000, None), ("new", None, 9)}


def test_init_writes_a_token_limit(lab):
    lab.command("init", "new")
    assert read_plan("new/plan.toml").run.max_tokens
    assert "no token limit" not in lab.command("check", "new/plan.toml").out


def shared_cache():
    """Whoever asks a question second finds it cached."""
    asked = set()

    def bend(call):
        call.prompt, call.cached = 5000, 4990 * (call.number in asked)
        asked.add(call.number)

    return bend


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.slow
def test_the_order_follows_from_the_freeze_and_favours_no_twin(lab, concurrency):
    shown = lab.result(shared_cache(), numbers=range(1, 201), prices=PRICES, run={"concurrency": concurrency})
    assert Fraction(1, 2) < Fraction(check_of(shown, "cost")["figure"]) < 2
    seed = LedgerSet("events").refresh().find("study").freeze.hash

    def lot(words):
        return sha256(f"{seed} {words}".encode()).digest()

    asked = [(call.number, call.arm) for call in lab.calls if not call.is_trial]
    due = sorted(asked, key=lambda each: (lot(each[0]), lot(f"{each[1]} {each[0]} 1")))
    assert sorted(asked, key=lambda each: lot(each[0])) == due
    assert asked == due or concurrency > 1


def ask_by_hand(run, cached):
    def agent(question):
        run.call({"model": MODEL}).finish(reply("", prompt=5000, cached=cached))
        return str(2 * int(question.split()[2]))

    return agent


@pytest.mark.parametrize("by_question", [False, True])
def test_a_program_that_always_puts_the_baseline_first_must_pass_at_the_full_rate(tmp_path, by_question):
    with Ledger(tmp_path / "mine") as ledger:
        experiment = frozen(ledger, sums(60), prices=PRICES)
        with experiment.run() as run:
            agents = {"base": ask_by_hand(run, 0), "lean": ask_by_hand(run, 4990)}
            for name, agent in () if by_question else agents.items():
                run.answer_all(name, agent)
            for number in range(1, 61) if by_question else ():
                for name, agent in agents.items():
                    run.answer(name, number, agent)
        cost = experiment.analyse().checks[0]
    assert (cost.outcome, cost.doubt, cost.figure) == ("between", "cached", "1")


def test_one_whose_saving_is_real_still_passes(tmp_path):
    with Ledger(tmp_path / "mine") as ledger:
        experiment = frozen(ledger, prices=PRICES)
        with experiment.run() as run:
            for name, agent in Model().agents(run).items():
                run.answer_all(name, agent)
        assert (verdict := experiment.conclude()).label == "SUPPORTED" and verdict.cautions == []


def test_but_its_check_on_time_is_refused_before_the_first_call(tmp_path):
    cost = {"arm": "lean", "baseline": "base", "measure": "time", "pass_at_most": 0.8, "fail_above": 1}
    with Ledger(tmp_path / "mine") as ledger:
        experiment, model = frozen(ledger, rule={"cost": cost}), Model()
        with experiment.run() as run:
            agents = model.agents(run)
            with pytest.raises(Refused, match="Give both to one call of compare"):
                run.answer_all("base", agents["base"])
            with pytest.raises(Refused, match="compares the times"):
                run.answer("lean", 1, agents["lean"])
            assert model.asked == []
            run.compare(agents)
        assert experiment.analyse().checks[0].doubt is None


UNPRICED = {
    "priority tier": ("new", {"service_tier": "priority"}),
    "flex tier": ("old", {"service_tier": "flex"}),
    "cache_write": ("new", {"prompt_tokens_details": {"cache_write_tokens": 50}}),
}


def billing(what, *, in_the_trial):
    name, added = UNPRICED[what]

    def bend(call):
        if call.arm == name and (in_the_trial or not call.is_trial):
            call.added = dict(added)

    return bend


@pytest.mark.parametrize("what", UNPRICED)
def test_what_has_no_rate_fails_the_trial(lab, what):
    assert f"no rate for ({what})" in lab.refusal(billing(what, in_the_trial=True), prices=PRICES)


@pytest.mark.parametrize("what", UNPRICED)
@pytest.mark.slow
def test_and_cannot_pass_on_price_if_it_comes_later(lab, what):
    shown = lab.result(billing(what, in_the_trial=False), prices=PRICES)
    assert (shown["label"], check_of(shown, "cost")["doubt"]) == ("UNINFORMATIVE", "unpriced")


def test_a_search_that_only_the_request_shows_has_no_rate_either(lab):
    arms = [arm("old"), arm("new", params={"web_search_options": {}})]
    assert "no rate for (web search)" in lab.refusal(arms=arms, prices=PRICES)


@pytest.mark.slow
def test_a_tier_does_not_touch_a_check_on_tokens(lab):
    shown = lab.result(billing("priority tier", in_the_trial=True))
    assert (shown["label"], cautions_of(shown)) == ("SUPPORTED", {})


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("method", {"rule": {**RULE, "quality": {**RULE["quality"], "method": "tango"}}}),
        ("worst_case", {"faults": {"worst_case": {"prompt_tokens": 1, "completion_tokens": 1}}}),
    ],
)
def test_keys_that_the_rule_no_longer_needs_are_refused_by_name(lab, key, change):
    assert f"{key}: leave it out" in lab.refusal(**change)
    assert key not in str(read_plan(plan_values()).model_dump())
