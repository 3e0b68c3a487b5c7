"""Reports that release 0.2.0 wrote, which carry its templates."""

import json
from fractions import Fraction
from types import FunctionType

import pytest
from jinja2 import Environment
from jinja2.environment import TemplateModule
from jinja2.runtime import LoopContext, Macro

from ledger_core import release
from ledger_core.render import facts, report_v1
from ledger_core.render.report import layout
from ledger_core.render.report.checking import open_report
from ledger_core.render.report.sentences import Sentences
from ledger_core.wording.rule import RuleWording
from tests.released.fixtures import FORMAT_2
from tests.report.files import edited, members, repacked
from tests.report.keep import KEPT
from tests.support.ledgers import finished_experiment

SENT = KEPT / "0.2.0.html"
SENTENCE = ("The quality check did not pass", "The quality check did pass")


def manifest_of(file):
    return json.loads(members(file)["report.json"])


@pytest.fixture(autouse=True)
def later_release(monkeypatch):
    monkeypatch.setattr(release, "RELEASE", "99")


def test_the_reports_of_earlier_releases_pass(command):
    results = {file.name: command("verify", file) for file in KEPT.glob("*.html")}
    assert results and {name: done.err for name, done in results.items() if done.status} == {}


@pytest.mark.parametrize(("name", "version"), [("private", 2), ("frozen", 1)])
def test_the_reader_is_told_that_todays_rule_gives_another_label(command, name, version):
    file = FORMAT_2 / "reports" / f"{name}.html"
    caution = (
        f"It was recorded under version {version} of the rule, and keeps that label. "
        "By today's rule it would be UNINFORMATIVE."
    )
    verified, audited = command("verify", file), command("audit", name, file)
    assert (verified.status, audited.status) == (0, 0)
    assert "the label shown: SUPPORTED" in verified.out and caution in verified.out.partition("Not proved")[2]
    assert caution in audited.err and f"Caution (rule-version): {caution}" in audited.out
    assert command("audit", name, file, "--require", "SUPPORTED").status == 1


def test_and_hears_nothing_of_it_where_the_two_agree(command):
    done = command("verify", FORMAT_2 / "reports" / "any-of.html")
    assert done.status == 0 and "Every word, figure" in done.out and "today's rule" not in done.out


@pytest.mark.parametrize(
    ("name", "given", "shown"),
    [
        ("counted", (1200, "call"), "1,200 calls"),
        ("money", ("1234.5",), "1,234.50"),
        ("times", ("1.001",), "1.001 times"),
        ("percent", ("0.9999",), "99.99%"),
        ("shell", ("my lab/trial",), "'my lab/trial'"),
    ],
)
def test_figures_that_no_kept_report_has_are_shown_as_they_were(name, given, shown):
    assert report_v1.FILTERS[name](*given) == shown


def test_a_longer_run_than_any_kept_is_plotted_as_it_was():
    drawn = report_v1.GLOBALS["plot"]({"a": range(0, 1_200_000_001, 1_000_000)}, 1200, None)
    assert [tick["words"] for tick in drawn["up"]] == ["0", "200M", "400M", "600M", "800M", "1G", "1.2G"]
    points = drawn["lines"][0]["points"].split()
    assert (len(points), points[:3]) == (301, ["0,100", "0.33,99.68", "0.67,99.36"])


@pytest.mark.parametrize("file", [SENT, *sorted(FORMAT_2.glob("reports/*.html"))], ids=lambda file: file.stem)
def test_its_templates_reach_no_live_object(monkeypatch, file):
    with open_report(file) as opened:
        stored = json.dumps(facts.report(opened.view, opened.ledgers.ledgers))
    reached = []

    def watch(lookup):
        def watched(environment, owner, name):
            found = lookup(environment, owner, name)
            reached.extend([owner, getattr(found, "__self__", found)])
            return found

        return watched

    for name in ("getattr", "getitem"):
        monkeypatch.setattr(Environment, name, watch(getattr(Environment, name)))
    manifest, sentences = layout.Manifest.model_validate(manifest_of(file)), Sentences()
    assert file.read_text().startswith(
        layout.draw(json.loads(stored), manifest.layout, sentences) + "<script"
    )
    assert {name: said for name, said in sentences.used.items() if any(said)} == {
        name: said for name, said in manifest.sentences.items() if any(said)
    }
    plain = (dict, list, tuple, range, str, int, float, Fraction, type(None))
    others = [each for each in reached if not isinstance(each, (*plain, TemplateModule, Macro, LoopContext))]
    homes = {each.__module__ if isinstance(each, FunctionType) else type(each).__module__ for each in others}
    assert len(reached) > 500 and homes <= {report_v1.__name__, "operator"}


@pytest.mark.parametrize(
    ("old", "new", "in_manifest"),
    [
        ("<td>270</td>", "<td>170</td>", False),
        (">UNINFORMATIVE<", ">SUPPORTED<", False),
        (">sums (3", ">proofs (3", False),
        ('<section class="split"', '<section hidden class="split"', False),
        (*SENTENCE, False),
        (*SENTENCE, True),
    ],
)
def test_an_edit_fails_though_it_claims_the_old_release(command, forged, old, new, in_manifest):
    done = command("verify", edited(SENT, forged, old, new, in_manifest=in_manifest))
    assert done.status == 1 and "does not follow from its events" in done.err


@pytest.mark.slow
def test_no_report_can_claim_another_format_or_wording(command, report, forged, monkeypatch):
    monkeypatch.undo()
    for file, other in ((SENT, 2), (report, 1)):
        manifest = manifest_of(file)
        for changes in (
            {"format": other},
            {"format": other, "layout": manifest["layout"] | {"format": other}},
            {"layout": manifest["layout"] | {"wording": 0}},
        ):
            done = command("verify", repacked(file, forged, {"report.json": json.dumps(manifest | changes)}))
            assert done.status == 2 and "does not know its layout" in done.err


def test_a_new_experiment_cannot_be_shown_in_the_old_layout(command, tmp_path, forged):
    finished_experiment(tmp_path / "lab")
    assert command("report", "trial", tmp_path / "lab", "--html", forged).status == 0
    done = command("verify", repacked(forged, forged, {"report.json": json.dumps(manifest_of(SENT))}))
    assert done.status == 1 and "newer than any that a report of format 1 could hold" in done.err


def test_once_the_wording_has_changed_the_reader_is_told_of_both(command, forged, monkeypatch):
    reason = RuleWording.reason
    monkeypatch.setattr(facts, "WORDING", 2)
    monkeypatch.setattr(RuleWording, "reason", lambda *given: f"{reason(*given)} Mind it.")
    done = command("verify", SENT)
    assert done.status == 0 and "older wording" in done.out and "Mind it." in done.out
    assert (
        command("verify", edited(SENT, forged, "attempt 2 of 2", "attempt 1 of 2", in_manifest=True)).status
        == 1
    )
