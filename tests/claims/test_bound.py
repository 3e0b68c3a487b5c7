"""The Dirichlet bound by itself. The fixed values were confirmed by integrating a B-spline's density."""

from fractions import Fraction
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.intervals import WORLDS, error_rates, rules_out, totals
from ledger_core import ratio_interval, score_interval
from ledger_core.rules import dirichlet
from tests.oracle import dirichlet as oracle

ALPHA = Fraction(1, 20)


@pytest.mark.parametrize(
    ("differences", "weights", "confidence", "ends"),
    [
        ([0] * 40, None, 0.9, (-0.0722, 0.0722)),
        ([-1] * 3 + [0] * 37, None, 0.9, (-0.1826, 0.0227)),
        ([0.1, 0, -0.1, 0.1, 0.25, -0.1, 0, 0.15, -0.05, 0.05], None, 0.9, (-0.2333, 0.2931)),
        ([n / 4 for n in (2, 0, 3, 2, 0, -1, 2, 1, 2, 2, 0, 3)], None, 0.9, (0.0073, 0.5347)),
        ([1, 0, -1, 2, 0, 0, 3, -2], [5, 5, 4, 8, 3, 6, 10, 7], 0.9, (-0.4178, 0.4745)),
        ([1] * 14 + [-1] * 4 + [0] * 22, None, 1 - 0.1 / 3, (0.0032, 0.4698)),
        ([1] * 14 + [-1] * 4 + [0] * 22, None, 0.9, (0.0542, 0.4253)),
    ],
)
def test_known_score_intervals(differences, weights, confidence, ends):
    assert score_interval(differences, weights, confidence) == ends


def test_a_known_ratio_interval():
    arm = [cost + 20 for cost in (120, 95, 210, 130, 88, 160, 105, 140, 99, 180)]
    assert ratio_interval(arm, [300, 280, 410, 350, 260, 390, 310, 330, 295, 400], 500) == (0.2984, 0.9852)


def test_known_tails():
    assert dirichlet.tail([-1, 2, 3]) == pytest.approx(1 / 12)
    assert dirichlet.tail([0.1] * 40 + [-0.9]) == pytest.approx(0.9**40)


def test_one_question_bounds_no_cost():
    assert ratio_interval([1], [1], 1000)[1] == 1000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score_interval([]), "must not be empty"),
        (lambda: score_interval([float("nan")]), "finite"),
        (lambda: score_interval([15]), "within ± its weight"),
        (lambda: score_interval([0, 0], [1]), "a weight for each"),
        (lambda: score_interval([0], confidence=90), "between 0 and 1"),
        (lambda: ratio_interval([1], [0], 5), "not all 0"),
        (lambda: ratio_interval([1, 2], [1], 5), "same questions"),
        (lambda: ratio_interval([-1], [1], 5), "none negative"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def _assert_both_agree(costs):
    units = [(Fraction(a, 7), Fraction(b, 3)) for a, b in costs]
    scores, cap = [(a - b, a + b) for a, b in units], Fraction(9)
    assert dirichlet.score_lower(scores, ALPHA) == oracle.score_lower(scores, ALPHA)
    assert dirichlet.ratio_lower(units, cap, ALPHA) == oracle.ratio_lower(units, cap, ALPHA)
    assert dirichlet.ratio_upper(units, cap, ALPHA) == oracle.ratio_upper(units, cap, ALPHA)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 99)), min_size=1, max_size=20))
def test_the_oracle_finds_the_same_ends(costs):
    _assert_both_agree(costs)


def test_unit_i_goes_into_pool_i_modulo_the_pools(monkeypatch):
    monkeypatch.setattr(dirichlet, "MOST_UNITS", 10)
    monkeypatch.setattr(oracle, "MOST_UNITS", 10)
    arm, baseline = [n * n % 17 for n in range(25)], [20 + n % 7 for n in range(25)]
    pooled = ([sum(costs[first::10]) for first in range(10)] for costs in (arm, baseline))
    assert ratio_interval(arm, baseline, 40) == ratio_interval(*pooled, 3 * 40)
    _assert_both_agree(list(zip(arm, baseline, strict=True)))


def test_identical_arms_on_10_000_questions_are_1000_pools():
    assert score_interval([0] * 10_000) == (-0.003, 0.003)


@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.slow
def test_the_error_at_the_margin_is_at_most_5_percent(name):
    ours, usual = error_rates(WORLDS[name], 40, 500)
    assert ours <= 0.05
    assert usual > 0.1 or name == "Cost: light tails"


@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.slow
def test_the_simulation_knows_its_truth_and_decides_as_the_public_functions_do(name):
    world, random = WORLDS[name], Random(1)
    x, w = zip(*totals([world.draw(random) for _ in range(20_000)]), strict=True)
    assert sum(x) / sum(w) == pytest.approx(
        world.truth, abs=0.04 if world.cap else 0.008
    )  # 4 standard errors
    units = [world.draw(random) for _ in range(40)]
    x, w = ([round(each, 9) for each in column] for column in zip(*totals(units), strict=True))
    end, step = (ratio_interval(x, w, world.cap)[1], -1e-4) if world.cap else (score_interval(x, w)[0], 1e-4)
    assert rules_out(world._replace(truth=end), units)
    assert not rules_out(world._replace(truth=end + step), units)
