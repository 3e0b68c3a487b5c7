"""Each kind of claim, from the library to a label. `concluded` holds the audit to the analysis."""

import pytest

from ledger_core import BadInput, Question, read_plan
from ledger_core.wording.rule import RuleWording
from tests.support.claims import by_rule_2, claim_plan, concluded, quality

SCORES = {
    "lean": [0.9, 0.75, 0.6, 1, 0.85, 0.4, 0.95, 0.7, 0.8, 0.65],
    "base": [0.8, 0.75, 0.7, 0.9, 0.6, 0.5, 0.95, 0.55, 0.85, 0.6],
}
COSTS = {
    "lean": [120, 95, 210, 130, 88, 160, 105, 140, 99, 180],
    "base": [300, 280, 410, 350, 260, 390, 310, 330, 295, 400],
}
BASE, WINNER = [0] * 14 + [1] * 26, [1] * 14 + [0] * 4 + [1] * 22
THREE = ("base", "a", "b", "c")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "lab"


def first(view):
    interval = view.findings.checks[0].interval
    return view.findings.label, interval.lower, interval.upper, interval.units


def reason(view):
    return view.wording.reason(view.findings, view.questions)


def cost_plan(**keys):
    return claim_plan(cost={"arm": "lean", "baseline": "base", "pass_at_most": 0.9, "fail_above": 1, **keys})


@pytest.mark.parametrize(
    ("losses", "expected"),
    [(0, ("SUPPORTED", "-0.0722", "0.0722", 40)), (3, ("UNINFORMATIVE", "-0.1826", "0.0227", 40))],
)
@pytest.mark.slow
def test_right_or_wrong_answers_take_the_bound(folder, losses, expected):
    plan = claim_plan(quality=quality(margin=0.15))
    scores = {"base": [1] * 40, "lean": [1] * (40 - losses) + [0] * losses}
    assert first(concluded(folder, plan, scores)) == expected


@pytest.mark.parametrize(
    ("claim", "margin", "label"),
    [
        ("non-inferior", 0.25, "SUPPORTED"),
        ("non-inferior", 0.2333, "UNINFORMATIVE"),
        ("equivalent", 0.25, "UNINFORMATIVE"),
        ("equivalent", 0.2932, "SUPPORTED"),
        ("better", 0.2931, "UNINFORMATIVE"),
        ("better", 0.2932, "NOT SUPPORTED"),
    ],
)
def test_scores_under_each_claim(folder, claim, margin, label):
    view = concluded(folder, claim_plan(quality=quality(claim=claim, margin=margin)), SCORES)
    assert first(view) == (label, "-0.2333", "0.2931", 10)


@pytest.mark.parametrize(
    ("lean", "base", "ends"), [(1, 0, ("0.3753", "1.0000")), (0, 1, ("-1.0000", "-0.3753"))]
)
def test_equivalence_fails_on_either_side(folder, lean, base, ends):
    plan = claim_plan(quality=quality(claim="equivalent", margin=0.1))
    view = concluded(folder, plan, {"lean": [lean] * 8, "base": [base] * 8})
    assert first(view) == ("NOT SUPPORTED", *ends, 8)  # The inner end is 2 * 0.05 ** (1 / 8) - 1.
    by_tango = by_rule_2(view)
    assert (by_tango.label, by_tango.checks[0].paired.only_arm) == ("NOT SUPPORTED", 8 * lean)


@pytest.mark.slow
def test_samples_are_not_questions(folder):
    right = {"lean": [4, 3, 4, 2, 4, 1, 3, 4, 4, 2, 3, 4], "base": [2, 3, 1, 0, 4, 2, 1, 3, 2, 0, 3, 1]}
    scores = {arm: [[1] * n + [0] * (4 - n) for n in counts] for arm, counts in right.items()}
    view = concluded(folder, claim_plan(samples=4, quality=quality(claim="better")), scores)
    assert first(view) == ("SUPPORTED", "0.0073", "0.5347", 12)
    assert "On 12 questions, 4 samples of each" in reason(view)


@pytest.mark.slow
def test_clusters_are_the_units(folder):
    questions, differences = [], []
    for name, (x, w) in enumerate(zip([1, 0, -1, 2, 0, 0, 3, -2], [5, 5, 4, 8, 3, 6, 10, 7], strict=True)):
        questions += [Question(f"Part {n} of {name}", "1", cluster=name) for n in range(w)]
        differences += [x // abs(x) if n < abs(x) else 0 for n in range(w)]
    scores = {"lean": [int(d >= 0) for d in differences], "base": [int(d <= 0) for d in differences]}
    view = concluded(folder, claim_plan(quality=quality(margin=0.15)), scores, questions=questions)
    assert first(view) == ("UNINFORMATIVE", "-0.4178", "0.4745", 8)


def test_the_same_text_is_one_cluster_and_joins_those_that_it_is_in(folder):
    named = [
        ("Café  au lait?", "x"),
        ("Tea?", "x"),
        ("CAFE\u0301 au\nlait? ", "y"),
        ("Milk?", "y"),
        ("Gin?", None),
    ]
    questions = [Question(text, "1", cluster=cluster) for text, cluster in named]
    scores = {"lean": [1] * 5, "base": [0] * 5}
    view = concluded(folder, claim_plan(quality=quality(claim="better")), scores, questions=questions)
    assert (view.findings.label, view.findings.checks[0].interval.units) == ("UNINFORMATIVE", 2)


def test_an_exception_counts_against_the_claim_and_cannot_refute_it(folder):
    plan = claim_plan(quality=quality(claim="better"))
    view = concluded(folder, plan, {"lean": [1] * 10, "base": [0] + [None] * 9})
    _, lower, upper, _ = first(view)
    assert (view.findings.label, upper) == ("UNINFORMATIVE", "1.0000")
    assert float(lower) < 0


@pytest.mark.slow
def test_any_of_three_arms_shares_the_error_and_names_the_one_that_passed(folder):
    checks = [quality(arm, claim="better") for arm in THREE[1:]]
    plan = claim_plan(THREE, quality=checks, any_of=["a", "b", "c"])
    view = concluded(folder, plan, {"base": BASE, "a": WINNER, "b": BASE, "c": [0] * 40})
    assert first(view) == ("SUPPORTED", "0.0032", "0.4698", 40)
    assert [result.outcome for result in view.findings.checks[:3]] == ["pass", "between", "fail"]
    assert reason(view).startswith("Of 3 candidates, a passed every check.")


@pytest.mark.parametrize(("other", "label"), [(0, "NOT SUPPORTED"), (1, "UNINFORMATIVE")])
def test_any_of_fails_only_if_every_arm_does(folder, other, label):
    plan = claim_plan(THREE[:3], quality=[quality(arm, claim="better") for arm in "ab"], any_of=["a", "b"])
    assert concluded(folder, plan, {"base": [1] * 8, "a": [0] * 8, "b": [other] * 8}).findings.label == label


def test_where_all_must_pass_only_failure_is_corrected(folder):
    checks = [quality(claim="better", margin=margin) for margin in (0.05, 0.45, 0.47)]
    view = concluded(folder, claim_plan(quality=checks), {"base": BASE, "lean": WINNER})
    assert first(view) == ("NOT SUPPORTED", "0.0542", "0.4253", 40)
    assert [result.outcome for result in view.findings.checks[:3]] == ["pass", "between", "fail"]


def test_any_of_cannot_excuse_a_baselines_floor():
    checks = [quality("a", margin=0.1), quality("base", baseline="b", claim="better")]
    with pytest.raises(BadInput, match="any_of cannot name base"):
        read_plan(claim_plan(THREE[:3], quality=checks, any_of=["a", "base"]))


@pytest.mark.parametrize(
    ("limits", "label"),
    [
        ((0.9852, 1), "SUPPORTED"),
        ((0.9851, 1), "UNINFORMATIVE"),
        ((0.2, 0.2984), "UNINFORMATIVE"),
        ((0.2, 0.2983), "NOT SUPPORTED"),
    ],
)
def test_with_a_cap_the_interval_decides(folder, limits, label):
    plan = cost_plan(cap=500, pass_at_most=limits[0], fail_above=limits[1])
    view = concluded(folder, plan, SCORES, COSTS, loading={"lean": 200})
    assert first(view) == (label, "0.2984", "0.9852", 10)
    assert "if no question costs more than 500" in reason(view)


def test_with_no_cap_the_interval_decides_where_rule_2_took_the_bare_ratio(folder):
    view = concluded(folder, cost_plan(pass_at_most=0.46), SCORES, COSTS, loading={"lean": 200})
    assert (view.findings.label, view.findings.checks[0].interval.cap) == ("UNINFORMATIVE", "410")
    earlier, wording = by_rule_2(view), RuleWording(view.plan, 2).of(view.plan.rule.cost[0])
    assert (earlier.label, earlier.checks[0].figure) == ("SUPPORTED", "1527/3325")
    assert wording.finding(earlier.checks[0]).endswith("and decides nothing")


def test_a_cap_that_was_passed_is_raised_and_told(folder):
    view = concluded(folder, cost_plan(cap=10), SCORES, COSTS)
    assert view.findings.checks[0].interval.cap == "410"
    assert "one did cost more than the plan's cap" in reason(view)


@pytest.mark.parametrize(("cached", "is_shared"), [(50, False), (51, True)])
def test_reuse_beyond_the_loading_forbade_an_interval_only_under_rule_2(folder, cached, is_shared):
    plan = cost_plan(measure="processed_tokens", cap=500, pass_at_most=0.5)
    view = concluded(folder, plan, SCORES, COSTS, loading={"lean": 51, "base": 51}, cached=cached)
    assert (view.findings.label, view.findings.checks[0].interval.units) == ("UNINFORMATIVE", 10)
    earlier = by_rule_2(view)
    said = RuleWording(view.plan, 2).reason(earlier, view.questions)
    assert (earlier.checks[0].interval is None) == is_shared
    assert ("for this stream of questions only" in said) == is_shared
    assert earlier.label == ("SUPPORTED" if is_shared else "UNINFORMATIVE")


def test_a_pass_that_is_measurably_worse_says_so(folder):
    view = concluded(folder, claim_plan(quality=quality(margin=0.9)), {"base": [1] * 12, "lean": [0.5] * 12})
    assert view.findings.label == "SUPPORTED"
    said = view.wording.of(view.plan.rule.quality[0]).finding(view.findings.checks[0])
    assert said.endswith("measurably worse, but within the margin")
