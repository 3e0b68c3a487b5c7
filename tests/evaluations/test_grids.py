"""One rule holds every arm of a grid to its baseline."""

import re
from pathlib import Path

import pytest
import tomli_w

from ledger_core import BadInput, plan_toml, read_plan
from ledger_core.recording.journal import Stopwatch
from tests.defaults.lab import cautions_of
from tests.evaluations.studies import CANDIDATES, MIGRATE, migrate, migration, write_sums
from tests.support.chains import contents


def run(lab, bend=None, *more):
    lab.bend = bend
    done = lab.command("run", "plan.toml", "--server", lab.url, "--ledger", "events/mine", *more)
    assert done.status == 0, done.err
    return done


@pytest.mark.slow
def test_a_migration_runs_as_it_is_written(lab):
    Path("plan.toml").write_text(MIGRATE)
    write_sums(12)

    told = run(lab).out

    shown = lab.show("migrate")
    assert list(shown["arms"]) == ["big-short", *CANDIDATES]
    assert {(call.model, call.arm) for call in lab.calls} == {
        (model, system) for model in ("big", "mid", "small") for system in ("Be brief.", "Work with care.")
    }
    assert [each["arm"] for each in shown["candidates"]] == CANDIDATES
    assert shown["claim"].startswith(
        "at least one of big-careful, mid-short, mid-careful, small-short and small-careful scores at most "
        "5 points below big-short, scores at most 10 points below big-short on each tag, takes at most 0.8"
    )
    # 195 tokens in and 5 out, twelve times.
    assert (shown["arms"]["mid-short"]["price"], shown["plan"]["currency"]) == ("0.00756", "USD")
    assert "USD per 1,000" in told and cautions_of(shown)["prices"].count("cost 3 USD in and 9 out") == 1


@pytest.mark.slow
def test_each_candidate_gets_its_own_outcome_and_reason(lab, monkeypatch):
    seconds = [0.0]
    monkeypatch.setattr(Stopwatch, "stop", lambda _: int(seconds[0] * 10**6))

    def bend(call):
        seconds[0] = 0.9 if call.model == "slow" and call.number % 4 == 0 else 0.1
        if call.model == "patchy" and call.number <= 15:
            call.text = "0"

    rule = migrate()["rule"] | {"baseline": "big", "quality": {"margin": 0.2, "each_tag": 0.25}}
    values = migrate(
        grid={"model": ["big", "fine", "slow", "patchy"], "system": "Be brief."},
        prices=[{"model": "big", "input": 10, "output": 30}, {"input": 1, "output": 3}],
        run={"concurrency": 1},
        rule=rule,
    )
    Path("plan.toml").write_text(tomli_w.dumps(values))
    write_sums(150, lambda number: "legal" if number <= 15 else "sums")

    told = run(lab, bend).out

    shown = lab.show("migrate")
    fine, slow, patchy = shown["candidates"]
    assert [each["label"] for each in (shown, fine, slow, patchy)] == ["SUPPORTED"] * 2 + [
        "NOT SUPPORTED"
    ] * 2
    assert shown["reason"].startswith("Of 3 candidates, fine passed every check.")
    assert slow["reason"].startswith("The limit check failed: 24.7% of slow's answers took over 0.5 seconds")
    assert re.fullmatch(
        r"The tag check failed: patchy's .* −100.0 and −\S+ points on “legal”.", patchy["reason"]
    )
    overall = next(each for each in shown["checks"] if (each["kind"], each["arm"]) == ("quality", "patchy"))
    assert overall["outcome"] == "pass"
    # Its tags are private: the author is told their names, and the ledger is not.
    assert "on “legal”" in told and not any(
        b"legal" in each for each in contents(Path("events/mine")).values()
    )
    assert lab.command("report", "migrate", "--html", "report.html").status == 0
    assert "points on “legal”" in Path("report.html").read_text()
    assert lab.command("verify", "report.html").status == 0


@pytest.mark.parametrize(
    ("wrong", "label", "reason"),
    [
        (("a", "b"), "NOT SUPPORTED", "On 12 questions, no candidate passed: a and b failed a check."),
        (("a",), "UNINFORMATIVE", "no candidate passed: a failed a check, and the run cannot tell for b."),
        (("a", "b", "big"), "UNINFORMATIVE", "The floor check did not pass: big got 0.0% right"),
    ],
)
def test_the_label_says_whether_any_passed(lab, wrong, label, reason):
    rule = {"baseline": "big", "quality": {"margin": 0.1}, "floor": {"at_least": 0.5}}
    values = migrate(grid={"model": ["big", "a", "b"]}, prices=None, rule=rule)
    Path("plan.toml").write_text(tomli_w.dumps(values))
    write_sums(12)

    run(lab, lambda call: setattr(call, "text", "0" if call.model in wrong else call.text))

    shown = lab.show("migrate")
    assert shown["label"] == label and reason in shown["reason"]
    assert "SUPPORTED" not in [each["label"] for each in shown["candidates"]]


@pytest.mark.parametrize(
    ("models", "label"), [(["big", "a"], "SUPPORTED"), (["big", "a", "b"], "UNINFORMATIVE")]
)
@pytest.mark.slow
def test_the_candidates_share_alpha(lab, models, label):
    """0.85 to the 20th is 0.039: under 0.05, and over half of it."""
    rule = {"baseline": "big", "quality": {"margin": 0.15}, "floor": {"at_least": 0.5}}
    Path("plan.toml").write_text(tomli_w.dumps(migrate(grid={"model": models}, prices=None, rule=rule)))
    write_sums(20)
    run(lab)
    assert {each["label"] for each in lab.show("migrate")["candidates"]} == {label}


def test_check_tells_the_calls_the_bill_and_the_power_once(lab):
    Path("plan.toml").write_text(MIGRATE)
    write_sums(200, lambda number: "legal" if number <= 20 else "sums")

    told = lab.command("check", "plan.toml").out

    assert "200 questions × 6 arms make 1,200 calls." in told
    # Each model gives 400 replies of 200 tokens, at 42 a million for the three.
    assert "The likely bill is 3.4 USD, supposing 4 characters to a token and replies of 200 tokens." in told
    assert len(re.findall(r"(?m)^  (Quality|Cost) of ", told)) == 2 and told.count("\n  Limit: ") == 2
    # 0.9 to the 44th is under 0.05 / 5.
    assert (
        "each tag, which needs 44 in each. There are 20 for “legal”. Ask more" in told
        and "“sums”" not in told
    )


def test_check_says_when_a_percentile_can_never_pass(lab):
    rule = {"baseline": "big", "no_quality_check": "Time alone.", "limit": migrate()["rule"]["limit"][0]}
    Path("plan.toml").write_text(
        tomli_w.dumps(migrate(grid={"model": ["big", "mid"]}, prices=None, rule=rule))
    )
    for count in (58, 59):
        write_sums(count)
        assert ("can never pass on" in lab.command("check", "plan.toml").out) == (count == 58)


def test_a_rehearsal_gives_each_candidate_a_row(lab):
    Path("plan.toml").write_text(MIGRATE)
    write_sums(100)
    write_sums(6, file="others.csv", first=200)
    run(
        lab,
        lambda call: setattr(call, "prompt", 100 + call.number),
        "--rehearse",
        "--questions",
        "others.csv",
    )

    told = lab.command("check", "plan.toml", "--ledger", "events/mine").out

    assert told.count("Cost of each candidate") == 1
    # Each model reads 200 prompts of 302.5 tokens at 14 a million for the three, and writes 1,000 at 42.
    assert "The likely bill is 0.89 USD, going by the rehearsal." in told
    assert all(re.search(rf"{arm}: \d+% if costs are as in the rehearsal on 6", told) for arm in CANDIDATES)
    assert "changed after the rehearsal" not in told


@pytest.mark.slow
def test_questions_with_no_tag_are_a_category_too(lab):
    rule = {"baseline": "big", "quality": {"margin": 0.9, "each_tag": 0.3}, "floor": {"at_least": 0.5}}
    Path("plan.toml").write_text(tomli_w.dumps(migrate(grid={"model": ["big", "a"]}, prices=None, rule=rule)))
    write_sums(30, lambda number: "easy" * (number > 15))
    run(lab, lambda call: call.model == "a" and call.number <= 15 and setattr(call, "text", "0"))
    (candidate,) = lab.show("migrate")["candidates"]
    assert candidate["label"] == "NOT SUPPORTED" and "on the questions with no tag" in candidate["reason"]


def test_one_check_of_its_own_does_not_make_check_repeat_the_others(lab):
    Path("plan.toml").write_text(
        MIGRATE.replace('{ measure = "time"', '{ arm = "mid-short", measure = "time"')
    )
    write_sums(100)
    told = lab.command("check", "plan.toml").out
    assert told.count("Quality of ") == 1 and "and more if some are (mid-short)." in told
    assert "either big-careful scores" in told and "mid-careful: prompt to mid," in told


def test_an_amendment_to_a_grid_is_told_briefly(lab):
    Path("plan.toml").write_text(MIGRATE)
    write_sums(5)
    assert lab.command("preregister", "plan.toml").status == 0
    wider = MIGRATE.replace('"small"]', '"small", "gpt-4o"]').replace("at_most = 0.5", "at_most = 0.6")
    Path("plan.toml").write_text(wider)
    assert lab.command("amend", "plan.toml", "--reason", "More.").status == 0
    assert cautions_of(lab.show("migrate"))["amended"] == (
        "The plan was amended (“More.”): arms were added, with their checks and prices: gpt-4o-short, "
        "gpt-4o-careful; rule.limit.at_most went from 0.5 to 0.6, in 5 places."
    )


def test_a_margin_on_each_tag_needs_tags(lab):
    Path("plan.toml").write_text(MIGRATE)
    write_sums(5, lambda _: "")
    for words in (["check"], ["run", "--server", lab.url]):
        done = lab.command(*words, "plan.toml")
        assert done.status == 2 and "each_tag: needs 1 to 100 tags, and the questions have 0" in done.err
    assert not lab.calls


@pytest.mark.parametrize(
    ("grid", "arms"),
    [
        ({"model": ["org/big:7b", "mid"]}, {"big-7b": None, "mid": None}),
        (
            {"model": {"old": "a/m", "new": "b/m"}, "params": {"seed": 1}},
            dict.fromkeys(["old", "new"], '{"seed": 1}'),
        ),
        (
            {"params": {"cold": {"temperature": 0}, "usual": {}}, "model": ["m"], "system": {"s": "Hm."}},
            {"m-s-cold": '{"temperature": 0}', "m-s-usual": "{}"},
        ),
        (
            {"model": ["a", "b"], "params": {"reasoning": {"effort": "low"}}},
            dict.fromkeys("ab", '{"reasoning": {"effort": "low"}}'),
        ),
    ],
)
def test_its_axes_name_the_arms(grid, arms):
    rule = {"baseline": next(iter(arms)), "quality": {"claim": "better"}}
    plan = migration(grid=grid, rule=rule, prices=None)
    assert {arm.name: arm.params for arm in plan.arms} == arms


def test_a_check_that_names_its_arm_is_of_that_arm_alone():
    rule = migrate()["rule"] | {
        "cost": {"arm": "mid-short", "pass_at_most": 0.5, "fail_above": 1},
        "any_of": [],
    }
    written = migration(rule=rule).rule
    assert [(each.arm, each.baseline) for each in written.cost] == [("mid-short", "big-short")]
    assert [each.arm for each in written.floor] == ["big-short", *CANDIDATES] and written.any_of == []


def test_it_is_read_back_from_the_toml_of_the_signed_plan(tmp_path):
    (tmp_path / "again.toml").write_text(plan_toml(migration()))
    assert read_plan(tmp_path / "again.toml") == migration()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"grid": {"models": ["a"]}}, "grid.models: unknown key (known: model, system, system_file"),
        ({"grid": {"model": ["a/m", "b/m"]}}, "grid.model: 2 models would be named m"),
        ({"grid": {"model": ["big"], "system": ["a", "b"]}}, "grid.system: name each"),
        ({"grid": {"model": ["big"], "params": {"temperature": [0, 1]}}}, "would be sent as that very list"),
        (
            {"grid": {"model": ["big"], "params": {"thinking": {}, "reasoning": {}}}},
            "could be parameters, or sets",
        ),
        ({"grid": {"model": []}}, "grid.model: is empty"),
        (
            {"grid": {"model": ["big"], "params": {"cold": {"seed": 1}, "seed": 2}}},
            "cold could be a parameter",
        ),
        ({"grid": {"model": [*map(str, range(40))]}}, "grid: makes 40 arms, and the limit is 32"),
        ({"grid": {"model": ["big", "mid", "small"], "system": {"short": 1}}}, "grid.system: must be text"),
        ({"rule": {"baseline": "big"}}, "rule.baseline: no arm is named big (the arms are big-short, "),
        ({"rule": {"quality": {"margin": 0.1}}}, 'rule.quality: names no arm, so say baseline = "NAME"'),
        (
            {"rule": {"baseline": "big-short", "quality": {"margin": 5}}},
            "rule.quality.margin: must be between",
        ),
    ],
)
def test_a_mistake_is_told_once_at_its_place(changes, said):
    with pytest.raises(BadInput) as refused:
        migration(**changes)
    assert said in str(refused.value) and "\n" not in str(refused.value)
