"""A mean or a percentile against a number, and a margin on each tag."""

from fractions import Fraction
from itertools import cycle

import pytest

from ledger_core import BadInput
from ledger_core.rules.dirichlet import mean_upper
from ledger_core.rules.retrying import loosenings
from tests.defaults.lab import PRICES, check_of
from tests.evaluations.studies import migrate, migration

P95 = {"measure": "tokens", "percentile": 95, "at_most": 100}
MEAN = {"measure": "tokens", "at_most": 110}


def limited(lab, limit, count, bend=None, **plan):
    rule = {"baseline": "old", "limit": limit, "no_quality_check": "Only its cost is in question."}
    shown = lab.result(bend, numbers=range(1, count + 1), rule=rule, **plan)
    return shown, check_of(shown, "limit")


def changing(numbers, **values):
    return lambda call: call.arm == "new" and call.number in numbers and vars(call).update(values)


@pytest.mark.parametrize(
    ("count", "label", "upper"), [(58, "UNINFORMATIVE", "0.0504"), (59, "SUPPORTED", "0.0496")]
)
@pytest.mark.slow
def test_a_95th_percentile_needs_59_questions_with_none_over(lab, count, label, upper):
    shown, limit = limited(lab, P95, count)
    assert (shown["label"], limit["interval"]["upper"]) == (label, upper)
    assert shown["claim"] == "new takes at most 100 tokens for 95% of answers."


@pytest.mark.slow
def test_the_share_over_it_has_clopper_and_pearsons_interval(lab):
    """Of 3 in 40, scipy's beta quantiles are 0.020754 and 0.182587."""
    _, limit = limited(lab, P95, 40, changing({1, 2, 3}, completion=6))
    ends = limit["interval"]["lower"], limit["interval"]["upper"]
    assert (limit["outcome"], limit["figure"], ends) == ("between", "3/40", ("0.0207", "0.1826"))


@pytest.mark.slow
def test_a_missing_answer_counts_as_over_it_but_cannot_fail_it(lab):
    statuses = cycle([200, 504])  # By their order, since three failures at the start would pause the run.

    def bend(call):
        call.status = next(statuses) if call.arm == "new" and not call.is_trial else 200

    _, limit = limited(lab, P95 | {"percentile": 75}, 20, bend)
    assert (limit["outcome"], limit["figure"], limit["best"]) == ("between", "1/2", "0")


@pytest.mark.parametrize(
    ("limit", "outcome"),
    [(MEAN, "pass"), (MEAN | {"cap": 1000}, "between"), (MEAN | {"at_most": 60}, "fail")],
)
def test_a_mean_is_decided_by_its_interval(lab, limit, outcome):
    shown, found = limited(lab, limit, 12)
    assert (found["outcome"], found["figure"]) == (outcome, "100")
    assert ("leaving out questions dearer than any seen" in shown["claim"]) == ("cap" not in limit)


def test_the_reason_tells_of_a_cap_that_was_passed(lab):
    shown, _ = limited(lab, MEAN | {"at_most": 150, "cap": 160}, 20, changing({1}, completion=105))
    assert "more than 200 tokens (one did cost more than the plan's cap)" in shown["candidates"][0]["reason"]


def test_one_dear_answer_keeps_a_mean_that_is_under_the_limit_from_passing(lab):
    _, limit = limited(lab, MEAN, 12, changing({1}, completion=101))
    assert (limit["outcome"], limit["figure"]) == ("between", "108")


def test_a_lost_call_with_no_token_limit_keeps_a_mean_from_passing(lab):
    _, limit = limited(lab, MEAN | {"at_most": 500}, 12, changing({1}, status=504))
    assert (limit["outcome"], limit["doubt"]) == ("between", "unbounded")


@pytest.mark.parametrize("percentile", [{}, {"percentile": 75}])
@pytest.mark.parametrize(("at_most", "doubt"), [(0.00009, "cached"), (0.0002, None)])
def test_a_price_that_is_low_only_through_a_shared_cache_does_not_pass(lab, percentile, at_most, doubt):
    """In full, an answer costs 0.000115. With its cached tokens, 0.000034."""
    limit = {"measure": "price", "at_most": at_most, **percentile}
    shown, found = limited(lab, limit, 12, changing(range(1, 13), cached=90), prices=PRICES)
    assert (found["doubt"], shown["label"]) == (doubt, "UNINFORMATIVE" if doubt else "SUPPORTED")
    assert f"at most {at_most:.5f}".rstrip("0") + " USD " in shown["claim"]


def test_a_lost_call_is_charged_at_the_service_that_its_arm_is_given(lab):
    def bend(call):
        call.added = {"service_tier": "priority"}
        changing({1}, status=504)(call)

    prices = {"input": 0, "output": 1, "tiers": {"service": "priority", "input": 0, "output": 3}}
    shown, _ = limited(lab, MEAN, 4, bend, prices=prices, run={"max_tokens": 1000})
    assert shown["arms"]["new"]["price"] == "0.003045"


def test_an_unseen_question_may_cost_as_much_alone_as_a_cluster_did():
    """Were one unit in ten such a question, the mean would be at the limit, and a third of runs see none."""
    pairs = [(Fraction("1.9"), Fraction(2))] * 10
    assert mean_upper(pairs, Fraction("1.9"), Fraction("0.05")) > 1


def with_rule(**changes):
    return migration(rule=migrate()["rule"] | changes)


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ({"limit": P95 | {"at_most": 101}}, "rule.limit: at_most is 101, where it was 100"),
        ({"limit": P95 | {"percentile": 90}}, "rule.limit: percentile is 90, where it was 95"),
        ({"limit": []}, "it has no limit on tokens check of mid-short"),
        ({"limit": P95, "quality": {"margin": 0.05}}, "it has no tag check of mid-short"),
        (
            {"limit": P95, "quality": {"margin": 0.05, "each_tag": 0.2}},
            "rule.quality: each_tag is 0.2, where it was 0.1",
        ),
    ],
)
def test_neither_can_be_eased_once_the_questions_are_seen(now, said):
    earlier = with_rule(limit=P95)
    assert said in loosenings(with_rule(**now), earlier, has_passed=False)
    assert not list(loosenings(with_rule(limit=P95 | {"percentile": 99}), earlier, has_passed=False))


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        (P95 | {"percentile": 0.95}, "percentile must be above 1 and under 100, such as 95"),
        (P95 | {"percentile": 100}, "percentile must be above 1 and under 100"),
        (P95 | {"at_most": 0}, "at_most must be above 0"),
        (MEAN | {"cap": 100}, "cap must be above at_most"),
        ({"at_most": 1}, "rule.limit.measure: is required"),
        (P95 | {"arm": "huge"}, "rule.limit.arm: no arm is named huge"),
    ],
)
def test_one_that_means_nothing_is_refused(limit, said):
    with pytest.raises(BadInput, match=said):
        with_rule(limit=limit)
