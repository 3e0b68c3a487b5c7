"""Power, and the `check` command."""

import itertools
import math
from functools import partial

import pytest

from ledger_core import Ledger, plan_toml, read_plan, score_interval
from ledger_core.rules import dirichlet
from ledger_core.rules.power import Spread, power, units_needed
from tests.support.claims import answer, claim_plan, numbered, quality, score_in_the_answer


@pytest.fixture
def check(tmp_path, command):
    def run(plan, *words, status=0):
        (tmp_path / "plan.toml").write_text(plan_toml(read_plan(plan)))
        done = command("check", tmp_path / "plan.toml", *words)
        assert done.status == status, done.err
        return done.out + done.err

    return run


def rehearse(folder, plan, scores, costs=None, questions=None):
    data = numbered(questions or len(scores["base"]))
    with Ledger(folder) as ledger, ledger.rehearse(plan, data, grader=score_in_the_answer) as run:
        answer(run, scores, costs)


def test_known_power_and_sample_size():
    chance = partial(power, spread=Spread(0, 0.3), margin=0.1, alpha=0.05)
    assert (round(chance(100), 4), round(chance(79), 4)) == (0.8998, 0.8002)
    assert units_needed(chance) == 79
    assert units_needed(partial(power, spread=Spread(-0.1, 0.3), margin=0.1, alpha=0.05)) is None


@pytest.mark.parametrize(("margin", "needed"), [(0.15, 19), (0.1, 29), (0.05, 59), (0.02, 150)])
def test_identical_arms_need_what_the_interval_needs(margin, needed):
    assert units_needed(partial(power, spread=Spread(0, 0), margin=margin, alpha=0.05)) == needed
    assert score_interval([0] * (needed - 1))[0] <= -margin < score_interval([0] * needed)[0]


def test_pooling_is_counted():
    assert score_interval([0] * 3000)[0] < -0.002
    assert power(3000, Spread(0, 0), 0.002, 0.05) == 0


@pytest.mark.parametrize(("margin", "difference", "share"), [(0.15, 0, 0.1), (-0.05, 0.3, 0.4)])
def test_power_on_40_questions_is_a_little_under_the_sum_over_the_tables_that_pass(margin, difference, share):
    n, total = 40, 0
    for b, c in itertools.product(range(n + 1), repeat=2):
        if b + c <= n:
            with_the_pad = [1] * b + [0] * (n - b - c) + [-1] * (c + 1)
            passes = dirichlet.tail([each + margin - 0.0001 for each in with_the_pad]) <= 0.05
            ways = math.comb(n, b) * math.comb(n - b, c) * (1 - share) ** (n - b - c)
            total += passes * ways * ((share + difference) / 2) ** b * ((share - difference) / 2) ** c
    assert 0.1 < total < 0.9
    spread = Spread(difference, math.sqrt(share - difference**2))
    assert total - 0.05 < power(n, spread, margin, 0.05) <= total


def test_it_says_how_many_questions_the_rule_needs(check):
    plan = claim_plan(samples=3, quality=quality(margin=0.1))
    said = check(plan, "--questions", 100)
    assert "90% if σ is 0.3; needs 79 questions for 80%" in said
    assert "The rule needs 79 questions" in said
    assert "Give --questions N" in check(plan)
    assert "No experiment is large enough" in check(plan, "--difference", -0.1)


def test_a_better_arm_is_supposed_or_given(check):
    plan = claim_plan(samples=3, quality=quality(claim="better"))
    assert "supposing lean is 10 points better" in check(plan)
    assert "supposing lean is 25 points better" in check(plan, "--difference", 0.25)
    assert "100% if" in check(
        claim_plan(quality=quality(claim="better")), "--difference", 1, "--questions", 9
    )
    for bad in (5, "nan"):
        assert "write 5 points as 0.05" in check(plan, "--difference", bad, status=2)


@pytest.mark.slow
def test_it_counts_the_question_file_and_its_clusters(check, tmp_path):
    plan = {**claim_plan(quality=quality(margin=0.1)), "data": {"questions_file": "q.csv"}}
    assert "q.csv" in check(plan, status=2)
    (tmp_path / "q.csv").write_text(
        "question,answer,cluster\n" + "".join(f"Q{n},1,{n % 10}\n" for n in range(50))
    )
    said = check(plan)
    assert "on 50 questions in 10 clusters" in said
    assert "The rule needs 395 questions in 79 clusters" in said
    assert "Warning: the quality check can hardly pass" in said
    assert "90% if σ is 0.3" in check(plan, "--questions", 500)


def test_sigma_comes_from_the_latest_real_rehearsal(check, tmp_path):
    plan, folder = claim_plan(quality=quality(margin=0.1)), tmp_path / "lab"
    assert "lab" in check(plan, "--ledger", folder, status=2)
    rehearse(folder, plan, {"base": [1], "lean": [0]})
    assert "has no rehearsal in which" in check(plan, "--ledger", folder)
    rehearse(folder, plan, {"base": [1, 1], "lean": [1, 1]})
    assert "never varied, so it gives no σ" in check(plan, "--ledger", folder)
    rehearse(folder, plan, {"base": [0.5] * 4, "lean": [0.2, 0.5, 0.8, None]}, questions=9)
    rehearse(folder, plan, {"base": [1], "lean": [0]})
    said = check(plan, "--ledger", folder, "--questions", 100)
    assert "90% if σ is 0.30, as in the rehearsal on 3 questions; needs 79 questions" in said
    assert "changed after" not in said
    assert "samples changed after the rehearsal" in check({**plan, "samples": 2}, "--ledger", folder)


def test_a_capped_cost_has_power_too(check, tmp_path):
    plan = claim_plan(
        cost={"arm": "lean", "baseline": "base", "pass_at_most": 0.8, "fail_above": 1, "cap": 400}
    )
    assert "if the true ratio is 0.6; needs" in check(plan)
    rehearse(tmp_path / "lab", plan, {"base": [1, 1], "lean": [1, 1]}, {"base": [100] * 2, "lean": [40] * 2})
    # The least n for which (400 / 440) ** n is at most 0.05.
    assert "The rule needs 32 questions." in check(plan, "--ledger", tmp_path / "lab")
