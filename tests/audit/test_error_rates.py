"""`python -m benchmarks errors` takes short cuts. Each must decide as the whole rule does."""

from itertools import product
from random import Random

import pytest

from benchmarks.errors import binary, costs, twins
from benchmarks.errors.simulated_run import default_plan, is_supported

pytestmark = pytest.mark.slow
COST_WORLDS = costs.WORLDS | costs.BEYOND_THE_CLAIM


@pytest.mark.parametrize(("questions", "margin"), [(14, 0.2), (29, 0.1), (30, 0), (45, 0.05)])
def test_the_edge_of_the_passing_tables_is_the_rules(questions, margin):
    plan, edge = default_plan(0.8, margin), binary.most_losses(binary.passes, questions, margin)
    for wins, most in enumerate(edge):
        for losses in {0, most, most + 1, questions - wins} & set(range(questions - wins + 1)):
            assert is_supported(plan, binary.replies(wins, losses, questions)) == (losses <= most), wins


@pytest.mark.parametrize("test", [binary.passes, binary.passes_by_tango])
def test_the_tables_inside_the_edge_are_just_those_that_pass(test):
    edge = binary.most_losses(test, 25, 0.1)
    for wins, losses in product(range(26), repeat=2):
        assert wins + losses > 25 or test(wins, losses, 25, 0.1) == (losses <= edge[wins])


def test_the_chances_of_all_tables_sum_to_one():
    assert binary.chance_of_a_pass(list(range(30, -1, -1)), 0.2, 0.3) == pytest.approx(1)


def test_at_unlucky_sizes_tangos_interval_errs_too_often_and_the_rule_does_not():
    """With no wins, the error is the chance of no loss: in 29 for the rule, and in 25 for Tango."""
    assert binary.worst(binary.passes, 0.1, range(10, 31)) == (pytest.approx(0.9**29), 29, 0)
    assert binary.worst(binary.passes_by_tango, 0.1, range(10, 31)) == (pytest.approx(0.9**25), 25, 0)


@pytest.mark.parametrize("name", COST_WORLDS)
def test_the_short_cut_on_costs_decides_as_the_rule_does(name):
    random, verdicts = Random(1), set()
    for _ in range(20):
        run = costs.replies(COST_WORLDS[name], random, 40)
        run = [
            each._replace(prompt=each.prompt // random.choice((2, 5))) if each.arm == "new" else each
            for each in run
        ]
        for threshold in (0.3, 0.6, 1):
            verdicts.add(verdict := costs.passes(run, threshold))
            assert is_supported(default_plan(threshold), run) == verdict
    assert verdicts == {True, False}


@pytest.mark.parametrize("name", COST_WORLDS)
def test_the_true_ratio_is_the_threshold(name):
    random = Random(1)
    ours, theirs = zip(*(COST_WORLDS[name].draw(random) for _ in range(200_000)), strict=True)
    assert sum(ours) / sum(theirs) == pytest.approx(costs.THRESHOLD, abs=0.06)  # 3 standard errors at worst


@pytest.mark.parametrize("name", costs.WORLDS)
def test_the_error_on_costs_with_no_cap_is_at_most_5_percent(name):
    assert costs.error_rate(costs.WORLDS[name], 40, 1000) <= 0.05


def test_on_equal_prompts_the_label_of_twins_depends_on_their_luck_alone():
    verdicts = set()
    for seed in map(str, range(300)):
        order = twins.as_shuffled(seed, 12)
        verdicts.add((twins.luck(order), is_supported(twins.PLAN, twins.replies(order), seed)))
    assert len(verdicts) == len(dict(verdicts))
    assert set(dict(verdicts).values()) == {True, False}


@pytest.mark.parametrize("is_shuffled", [True, False])
def test_twins_seldom_show_a_saving(is_shuffled):
    assert twins.error_on_varied_prompts(20, 100, is_shuffled=is_shuffled) <= 0.05
