"""The end of `run`, `show`, the Markdown, the report and the page give one screen."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.decision.studies import LONG, run_migration
from tests.defaults.lab import FLOOR, PAIR, PRICES, QUALITY, RULE, arm
from tests.page.drawn import Drawn
from tests.report.files import Shown


def spaced(text):
    return " ".join(text.split())


def before_the_folds(report):
    top = Path("top.html")
    top.write_text(Path(report).read_text().partition("<body>")[2].partition("<details")[0])
    return Shown(top).text


@pytest.mark.slow
def test_a_migration_reads_the_same_everywhere_and_fits(lab, monkeypatch):
    ran = run_migration(lab, monkeypatch, {"model": ["big", "mid", "cheap", LONG]}, publish_texts=True)
    shown = lab.command("show", "migrate").out
    markdown = lab.command("report", "migrate", "--markdown", "--html", "report.html").out
    Path("markdown.html").write_text(MarkdownIt().enable("table").render(markdown))
    claim = lab.show("migrate")["claim"]
    order = [
        "SUPPORTED",
        claim,
        f"{LONG} can replace big: it passed every check.",
        # 195 tokens in and 5 out. Six of the 160 are wrong, and cheap's other 39 legal ones.
        "big baseline 96.2% 2.10 0.145 s 0.190 s",
        "mid NOT SUPPORTED 96.2% 0.0 0.210 0.165 s 0.900 s",
        "cheap NOT SUPPORTED 71.9% −24.4 0.210 0.145 s 0.190 s",
        f"{LONG} SUPPORTED 96.2% 0.0 0.210",
        "mid: too slow, with 25% of answers over 0.5 seconds.",
        "cheap: at least 16 points worse than big; at least 77 points worse on “legal”.",
        "Quality alone, in points against big, with 96.7% intervals",
        "−32 to −17",
        "legal (n=40) 0.0 (−9.7 to +9.7) −98 (−100 to −77) ✗",
        "with 160 questions. The whole bill was 0.440 USD: 0.437 for the arms and 0.00273 for the trial.",
        "● checked, ◐ checked in part, ○ not shown",
        "● Does the label follow? all recomputed from raw replies",
        "save in price more than in tokens",
    ]
    report, page = before_the_folds("report.html"), Drawn(monkeypatch, "events", "migrate").text
    for text in (spaced(ran), spaced(shown), Shown(Path("markdown.html")).text, report, page):
        places = [text.index(each) for each in order]
        assert places == sorted(places)
        assert text.count(order[-1]) == 1 and "No isolation" not in text and "Rehears" not in text
    assert len(shown.splitlines()) <= 45 and len(report.split()) <= 900
    assert shown.removesuffix("For the method and the receipts, add --details.\n") in ran
    assert "…" not in Shown(Path("report.html")).text.partition("The method")[2]
    assert lab.command("verify", "report.html").status == 0


@pytest.mark.slow
def test_the_markdown_names_private_tags_as_the_report_does_and_says_so(lab, monkeypatch):
    run_migration(lab, monkeypatch, {"model": ["big", "cheap"]}, questions=24)
    done = lab.command("report", "migrate", "--markdown")
    assert "points worse on “legal”" in done.out and "names the experiment's tags" in done.err
    assert "Be brief" not in done.out and "What is" not in done.out


def wrong(name, numbers):
    def bend(call):
        call.text = "0" if call.arm == name and call.number in numbers else call.text

    return bend


@pytest.mark.parametrize(
    ("bend", "rule", "follows", "obstacle"),
    [
        (None, RULE, "new can replace old: it passed every check.", None),
        (
            wrong("new", range(30)),
            RULE,
            "Stay with old: new failed a check.",
            "new: at least 54 points worse",
        ),
        (
            wrong("new", range(5)),
            RULE,
            "Stay with old for now: the run cannot tell whether new would pass.",
            "new: may be over 15 points worse than old.",
        ),
        (
            wrong("old", range(30)),
            RULE,
            "new passed its own checks, but the baseline old scored under the floor, which prevents a pass. "
            'To settle it, use a rule with claim = "better" and a floor on new alone.',
            "new: old itself scored under the floor of 50%.",
        ),
        (
            lambda call: setattr(call, "prompt", 595 if call.arm == "new" else 195),
            RULE,
            "Stay with old: new failed a check.",
            "new: too many tokens, at 3.00 times old's tokens.",
        ),
        (
            lambda call: setattr(call, "prompt", 175 if call.arm == "new" else 195),
            RULE,
            "Stay with old for now: the run cannot tell whether new would pass.",
            "new: 0.90 times old's tokens, where the rule asks for 0.8 or less.",
        ),
        (
            None,
            RULE | {"limit": {"arm": "new", "measure": "tokens", "at_most": 50}},
            "Stay with old: new failed a check.",
            "new: too many tokens, at 100 tokens an answer against a limit of 50.",
        ),
        (
            None,
            {"cost": RULE["cost"], "no_quality_check": "Only the cost"},
            "new passed every check, which does not show that its answers are as good.",
            None,
        ),
        (
            None,
            {"quality": QUALITY | {"margin": 0.5}, "floor": FLOOR},
            "new passed every check, but the rule asks little: read its caution first.",
            None,
        ),
        (
            None,
            {"quality": PAIR | {"claim": "better"}},
            "Stay with old for now: the run cannot tell whether new would pass.",
            "new: may be no better than old.",
        ),
    ],
)
@pytest.mark.slow
def test_the_sentence_claims_no_more_than_the_rule_found(lab, bend, rule, follows, obstacle):
    lines = lab.run(bend, rule=rule).out.splitlines()
    assert follows in lines
    stopped = [line.strip() for line in lines if line.startswith("  new: ")]
    assert [line[: len(obstacle)] for line in stopped] == [obstacle] if obstacle else not stopped


@pytest.mark.slow
def test_a_candidate_that_passed_is_not_advised_where_the_rule_needs_them_all(lab):
    rule = {"quality": [QUALITY, QUALITY | {"arm": "other"}], "floor": FLOOR}
    ran = lab.run(wrong("other", range(40)), arms=[arm("old"), arm("new"), arm("other")], rule=rule)
    assert "Stay with old: other failed a check; new passed, but the rule needs every part" in ran.out


@pytest.mark.slow
def test_categories_that_the_rule_does_not_check_have_intervals_and_decide_nothing(lab):
    lab.write()
    rows = "".join(f"What is {n} + {n}?,{2 * n},kind-{n % 8}\n" for n in range(1, 41))
    Path("questions.csv").write_text(f"question,answer,tags\n{rows}")
    lab.bend = wrong("new", range(3, 41, 8))
    out = lab.command("run", "plan.toml", "--server", lab.url).out
    title, _, weakest = out[out.index("The 6 weakest") :].splitlines()[:3]
    assert title == "The 6 weakest of 8 categories, in points; these decide nothing"
    # Five losses in five end at 1 - 2 * 0.05 ** (1 / 5), rounded outward.
    assert spaced(weakest) == "kind-3 (n=5) −100 (−100 to −9.8)"


JUDGE = {"model": "grand", "rubric": "Is it right?", "scale": 5}


def test_the_bill_counts_the_judge_and_the_trial(lab):
    prices = [*PRICES, {"model": "grand", "input": 100, "output": 400}]
    ran = lab.run(grader="judge", judge=JUDGE, prices=prices, numbers=range(1, 11))
    rates = {"big": (1, 4), "grand": (100, 400)}
    served = sum(c.prompt * rates[c.model][0] + c.completion * rates[c.model][1] for c in lab.calls) / 1e6
    assert any(call.is_trial for call in lab.calls)
    assert lab.show()["spent"] == {"amount": pytest.approx(served), "currency": "USD"}
    assert (
        "The whole bill was 0.477 USD: 0.00330 for the arms, 0.430 for the judge and 0.0433 for the trial."
    ) in ran.out


def test_a_judge_with_no_price_makes_the_bill_a_floor(lab):
    prices = [{"model": "big", "input": 1, "output": 4}]
    ran = lab.run(grader="judge", judge=JUDGE, prices=prices, numbers=range(1, 11))
    assert "The whole bill was at least 0.00363 USD" in ran.out
    assert "The prices do not cover all of 22 calls." in ran.out


def test_without_prices_the_bill_is_in_tokens(lab):
    ran = lab.run(numbers=range(1, 11))
    assert lab.show()["spent"] is None
    assert "The whole bill was 3,300 tokens, cached or not, in 22 calls. The plan gives no prices." in ran.out


@pytest.mark.slow
def test_an_assumed_charge_does_not_read_as_measured(lab):
    def bend(call):
        call.status = 504 if (call.arm, call.number) == ("new", 3) else 200

    ran = lab.run(bend, prices=PRICES, numbers=range(1, 11))
    counted = [call for call in lab.calls if call.status == 200]
    assert lab.show()["spent"]["amount"] == pytest.approx(
        sum(c.prompt + 4 * c.completion for c in counted) / 1e6
    )
    # Nine answers at 115 millionths each, over ten.
    assert re.search(r"\nnew +\S+ +≥ 90.0% +≥ −10.0 +≥ 0.104 +≥ \S+ s +≥ \S+ s\n", ran.out)
    assert "was at least 0.00352 USD" in ran.out and "leaves out 1 call that brought no counts" in ran.out
    lab.command("report", "study", "--html", "report.html")
    for text in (lab.command("show", "study", "--details").out, Shown(Path("report.html")).text):
        assert "new's totals include an assumed charge for 1 lost call." in text
