"""Which runs are a series, in what order, and what `show` says of each."""

import re
import shutil
from bisect import bisect
from datetime import datetime, timedelta
from fractions import Fraction
from math import comb

import pytest

from ledger_core import read_experiment
from ledger_core.chain.keyring import FOLLOWS
from ledger_core.reading import history as histories
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.means import means
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema.events import AnswerRecorded, Audited, Commit, Frozen
from ledger_core.store.writer import Writer
from tests.support import claims
from tests.support.histories import RULE, History, spoil
from tests.support.ledgers import finished_experiment, small_plan, sums

pytestmark = pytest.mark.slow

PRICES = [{"input": 10, "output": 30}]


def least_share(seen, among):
    """The greatest, to four places, at which so many or more are seen at most 5% of the time."""

    def chance(step):
        p = step / 10_000
        return sum(comb(among, k) * p**k * (1 - p) ** (among - k) for k in range(seen, among + 1))

    return Fraction(bisect(range(10_001), 0.05, key=chance) - 1, 10_000)


class Ahead(datetime):
    @classmethod
    def now(cls, tz):
        return super().now(tz) + timedelta(days=9)


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "events")


@pytest.fixture
def listed(command, history):
    def series_of(name="gate"):
        shown = command("show", name, history.events, "--json").json()
        return [(each["experiment"], each["label"]) for each in shown["series"]]

    return series_of


@pytest.fixture
def table(command, history):
    def lines(*flags, name="gate"):
        done = command("show", name, history.events, *flags)
        assert done.status == 0, done.err
        part = done.out[done.out.index("\nThe series ") + 1 :].partition("\n\n")[0]
        return [" ".join(re.sub(r" \d{4}-\d\d-\d\d ", " ", line).split()) for line in part.splitlines()]

    return lines


def test_each_run_has_its_commits_and_each_arm_its_means(history, table):
    commits = [Commit(arm=None, id="a1" * 20, has_edits=True), Commit(arm="base", id="b2" * 20)]
    name = history.run(wrong=1, edit={Frozen: {"commits": commits}}, prices=PRICES)
    title, headings, run, base, lean, note, _ = table()
    assert (title, headings) == ("The series gate: 1 run", "Score USD per 1,000 Seconds each")
    assert run == f"> {name} a1a1a1a+ SUPPORTED"
    # 100 tokens in at 10 and 5 out at 30. Twenty equal costs put the lower end at 0.05 ** (1 / 20) of them.
    assert base.startswith("base at b2b2b2b 100% (86.1 to 100) 1.15 (0.990 to 1.15) ")
    assert lean.startswith("lean 95.0% (78.4 to 99.8) 0.550 (0.473 to 0.550) ")
    assert "90% Dirichlet interval" in note and "+ marks a checkout with edits" in note


@pytest.mark.parametrize("wrong", [1, 7, 19])
def test_a_scores_interval_is_clopper_and_pearsons(history, wrong):
    name, right = history.run(wrong=wrong), 20 - wrong
    score = means(LedgerSet(history.events).refresh().find(name))["lean"].score
    assert score.estimate == Fraction(right, 20)
    assert score.ends == (least_share(right, 20), 1 - least_share(wrong, 20))


def test_a_cluster_is_one_draw_and_a_missing_answer_widens_both_ways(tmp_path):
    scores = {"base": [1] * 20, "lean": [1] * 18 + [None] * 2}
    questions = claims.numbered(20, [n // 2 for n in range(20)])
    plan = claims.claim_plan(quality=claims.quality(margin=0.3))
    found = means(claims.concluded(tmp_path / "mine", plan, scores, questions=questions))
    assert found["base"].score.ends == (least_share(10, 10), 1)
    estimate, (lower, upper), is_understated = found["lean"].score
    assert (estimate, upper, is_understated) == (Fraction(9, 10), 1, True)
    assert lower == least_share(9, 10)


def test_a_series_name_is_its_latest_run_to_every_reader(command, history, tmp_path):
    first, latest = history.run(), history.run(wrong=20)
    events = history.events
    assert command("show", "gate", events, "--json").json()["experiment"] == latest
    assert command("audit", "gate", events, "--require", "SUPPORTED").status == 1
    rows = command("export", "answers", events, "--experiment", "gate", "--json").json()
    assert {row["experiment"] for row in rows} == {latest}
    assert f"audit {latest} PATH" in command("report", "gate", events, "--markdown").out
    assert read_experiment("gate", events).name == latest
    alone = command("show", "gate", events / first, "--json").json()
    assert (alone["experiment"], [each["experiment"] for each in alone["series"]]) == (first, history.names)
    assert command("note", "gate", "Hello.", events).status == 2


def test_a_strangers_run_is_no_part_of_it(command, history, listed):
    ours = history.run(wrong=20)
    stranger = History(history.events, first=50)
    stranger.citations = history.citations
    theirs = stranger.run(after=[ours])
    assert listed(ours) == [(ours, "NOT SUPPORTED")]
    assert [name for name, _ in listed(theirs)] == [theirs]
    done = command("show", "gate", history.events)
    assert done.status == 2 and ours in done.err and theirs in done.err


def test_a_plan_yields_its_name_only_to_its_owners_series(command, history):
    Writer(history.events / "mine", Lifecycle, create=True, keys=history.keys).close()
    finished_experiment(history.events / "mine", small_plan(name="gate"), sums(4, 500))
    latest = history.run()
    assert command("show", "gate", history.events, "--json").json()["experiment"] == latest
    assert command("show", "mine/gate", history.events, "--json").json()["series"] is None
    finished_experiment(history.events / "other", small_plan(name="gate"), sums(4, 600))
    assert "in several ledgers" in command("show", "gate", history.events).err


def test_citations_come_before_clocks_and_names(history, listed, monkeypatch):
    with monkeypatch.context() as clock:
        clock.setattr("ledger_core.chain.line.datetime", Ahead)
        history.run()
    history.run()
    (history.events / history.names[0]).rename(history.events / "zzz")
    assert [name for name, _ in listed()] == history.names


def test_after_a_merge_two_runs_are_siblings(history, table):
    first = history.run()
    left, right = history.run(after=[first]), history.run(after=[first])
    merged = history.run(after=[right, left])
    assert [line for line in table() if "SUPPORTED" in line] == [
        f"{first} SUPPORTED",
        f"{left} SUPPORTED",
        f"{right} SUPPORTED Run alongside the one before, and not after it.",
        f"> {merged} SUPPORTED",
    ]


def test_runs_that_cite_each_other_go_by_their_clocks(history, listed):
    first, second = history.run(), history.run()
    with Writer(history.events / first, Lifecycle) as writer:
        writer.append(FOLLOWS, None, history.citations[second])
    assert [name for name, _ in listed()] == [first, second]


def test_a_copy_is_no_further_run(history, listed):
    name = history.run()
    shutil.copytree(history.events / name, history.events / f"{name}-copy")
    assert listed() == listed(f"{name}-copy/{name}") == [(name, "SUPPORTED")]


def test_a_run_without_a_result_is_shown_as_what_it_is(history, table, listed):
    broken, missing = history.run(), history.run()
    paused, withdrawn = history.run(stage="paused"), history.run(stage="withdrawn")
    last = history.run(questions=sums(40))
    spoil(history.events / broken)
    shutil.rmtree(history.events / missing)
    assert table()[:7] == [
        "The series gate: at least 5 runs",
        "Score Tokens each Seconds each",
        f"{broken} broken Its ledger fails verification.",
        f"{missing} missing A later run cites it, and its ledger is not here.",
        f"{paused} paused",
        f"{withdrawn} withdrawn",
        f"> {last} SUPPORTED",
    ]
    assert listed() == [*((name, None) for name in history.names[:4]), (last, "SUPPORTED")]


def test_a_ledger_that_lacks_its_cited_line_gives_no_figure(history, table, tmp_path):
    first = history.run()
    shutil.copytree(history.events / first, tmp_path / "older")
    with Writer(history.events / first, Lifecycle) as writer:
        history.citations[first]["head"] = writer.seal().hash
    second = history.run()
    shutil.rmtree(history.events / first)
    shutil.move(tmp_path / "older", history.events / first)
    assert table()[2:4] == [
        f"{first} cut short Its ledger lacks the line that a later run cites.",
        f"> {second} SUPPORTED",
    ]


@pytest.mark.parametrize("damage", [spoil, lambda folder: (folder / "000000.jsonl").write_text("")])
def test_a_broken_latest_run_does_not_yield_to_the_one_before(command, history, listed, damage):
    passed, failed = history.run(), history.run(wrong=20)
    damage(history.events / failed)
    done = command("audit", "gate", history.events, "--require", "SUPPORTED")
    assert done.status == 1 and failed in done.err
    assert listed(passed) == [(passed, "SUPPORTED"), (failed, None)]


def test_a_label_is_the_audits_and_a_disputed_run_has_no_figures(history, table):
    lies = {AnswerRecorded: {"score": "1"}, Audited: {"label": "SUPPORTED", "disagreements": []}}
    disputed = history.run(wrong=20, edit=lies)
    assert LedgerSet(history.events).refresh().find(disputed).recorded_outcome == "SUPPORTED"
    last = history.run(questions=sums(40))
    assert table()[2:4] == [f"{disputed} NOT EVALUABLE", f"> {last} SUPPORTED"]


@pytest.mark.parametrize("is_public", [True, False])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, ""),
        ({"questions": sums(20, 2)}, " Changed: the questions."),
        ({"questions": sums(20, 100)}, " Changed: the questions."),
        ({"rule": RULE | {"floor": {"arm": "base", "at_least": 0.6}}}, " Changed: the rule."),
        ({"grader": "exact"}, " Changed: the grader."),
        ({"currency": "EUR"}, " Changed: the currency."),
        ({"prices": [{"input": 9, "output": 30}]}, " Changed: the prices."),
        (
            {
                "arms": [{"name": arm} for arm in ("base", "lean", "c")],
                "prompts": {"base": 9, "lean": 9, "c": 9},
            },
            " Changed: the arms.",
        ),
    ],
)
def test_a_change_between_runs_is_named(history, table, change, said, is_public):
    history.run(prices=PRICES, publish_texts=is_public)
    second = history.run(**{"prices": PRICES, "publish_texts": is_public, **change})
    lines = table()
    assert f"> {second} SUPPORTED{said}" in lines
    assert ("Runs do not compare across a change." in lines[-2]) == bool(said)


def test_costs_in_two_units_each_name_their_own(history, table):
    history.run()
    history.run(prices=PRICES, currency="EUR")
    lines = table()
    assert lines[1] == "Score Cost Seconds each"
    assert " 105 tokens each (" in lines[3] and " 1.15 EUR per 1,000 (" in lines[6]


def test_show_audits_only_the_runs_that_it_draws(command, history, table, monkeypatch):
    for _ in range(8):
        history.run(questions=sums(12))
    finished_experiment(history.events / "mine", questions=sums(4, 500))
    audited, arm_view = set(), histories.arm_view
    monkeypatch.setattr(
        histories, "arm_view", lambda run, *rest: audited.add(run.plan.name) or arm_view(run, *rest)
    )

    def audited_by(*words):
        audited.clear()
        assert command(*words).status == 0
        return sorted(audited)

    assert audited_by("show", "trial", history.events) == ["trial"]
    assert audited_by("audit", "gate", history.events) == history.names[-1:]
    assert audited_by("show", "gate", history.events) == history.names[-5:]
    assert audited_by("show", history.names[1], history.events) == history.names[:2]
    assert table()[0] == "The series gate: runs 4 to 8 of 8"
    assert table(name=history.names[1])[0] == "The series gate: runs 1 to 2 of 8"
    assert sum("SUPPORTED" in line for line in table("--details")) == 8


def test_list_gives_a_series_one_row_and_each_open_run_another(command, history):
    history.run(wrong=20)
    paused, latest = history.run(stage="paused"), history.run(questions=sums(40))
    _, *rows = command("list", history.events).out.splitlines()
    assert [row.split()[0] for row in rows] == [paused, latest]
    assert "the series gate has 3 runs: 1 NOT SUPPORTED, 1 paused, 1 SUPPORTED" in rows[1]
    assert len(command("list", history.events, "--json").json()) == 3
