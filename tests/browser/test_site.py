"""The files that `site` writes."""

import io
import json
import shutil
import zipfile
from urllib.parse import urldefrag, urljoin

import pytest

from ledger_core import Ledger, Question
from ledger_core.browser import estimating
from ledger_core.browser.checking import check
from ledger_core.reading.calibration import calibration_of
from ledger_core.render.report import container
from ledger_core.site import folder as site_folder
from ledger_core.site import pages
from ledger_core.site.folder import LIST
from tests.page.hostile import HOSTILE, hostile_ledger
from tests.report.files import Shown, everything_in
from tests.support.histories import History, spoil
from tests.support.ledgers import finished_experiment, small_plan, sums
from tests.support.pilots import nothing_shipped, pilot, shipped  # noqa: F401

pytestmark = pytest.mark.usefixtures("nothing_to_fetch")

TRIAL = "experiments/mine/trial"


@pytest.fixture
def site(tmp_path):
    return tmp_path / "www"


def files_in(folder):
    return {
        each.relative_to(folder).as_posix(): each.read_bytes() for each in folder.rglob("*") if each.is_file()
    }


def own_pages(site):
    return [each for each in site.rglob("*.html") if each.name not in ("report.html", "checker.html")]


def assert_every_link_leads_somewhere(site):
    for page in own_pages(site):
        tags = Shown(page).tags
        base = urljoin(page.as_uri(), next(attributes["href"] for tag, attributes in tags if tag == "base"))
        for link in (
            attributes.get("href") or attributes.get("src") for _, attributes in tags if _ != "base"
        ):
            if link and not link.startswith("data:"):
                address, fragment = urldefrag(urljoin(base, link))
                path = address.partition("?")[0].removeprefix(f"{site.as_uri()}/")
                assert (site / path).is_file() and not link.startswith("/"), (page, link)
                assert not fragment or f'id="{fragment}"' in (site / path).read_text()


@pytest.mark.slow
def test_it_has_the_pages_decision_questions_and_downloads(command, events, report, site):
    done = command("site", site, events)
    assert done.status == 0 and "Wrote 1 experiment" in done.out
    assert_every_link_leads_somewhere(site)
    screen = Shown(report).text.partition("The claim:")[2].partition("Was this the only attempt?")[0]
    assert len(screen) > 300 and screen in Shown(site / TRIAL / "index.html").text
    assert "no idea" in Shown(site / TRIAL / "questions-1.html").text
    assert "Questions 26 to 40 of 40" in Shown(site / TRIAL / "questions-2.html").text
    assert (
        json.loads((site / TRIAL / "receipts.json").read_text())
        == command("show", "trial", events, "--json").json()
    )
    assert (site / TRIAL / "report.html").read_bytes() == report.read_bytes()
    assert check(site / "ledgers/mine-ledgers.zip").status == 0
    for page in (*own_pages(site), report):
        assert "verified" not in Shown(page).text.lower() and str(events.parent) not in page.read_text()


@pytest.mark.slow
def test_it_holds_no_private_text_though_the_store_is_at_hand(command, tmp_path, site):
    questions = [
        Question(f"zq-asked {text}", "zq-said", id=f"zq-{n}", tags=("zq-tag",))
        for n, (text, _) in enumerate(sums())
    ]
    finished_experiment(
        tmp_path / "events/mine",
        small_plan(publish_texts=False, background="zq-why", grader="exact"),
        questions,
    )

    def everything():
        assert command("site", site, tmp_path / "events").status == 0
        packed = zipfile.ZipFile(io.BytesIO((site / "ledgers/mine-ledgers.zip").read_bytes()))
        unpacked = [
            *map(packed.read, packed.namelist()),
            everything_in(site / TRIAL / "report.html").encode(),
        ]
        return b"".join(
            [*unpacked, *(raw for name, raw in files_in(site).items() if not name.endswith(".zip"))]
        )

    assert b"zq-" not in everything()
    with Ledger(tmp_path / "events/mine") as ledger:
        ledger.experiment("trial").disclose()
    assert b"zq-asked" in everything()
    assert "zq-said" in Shown(site / TRIAL / "questions-1.html").text


@pytest.mark.slow
def test_texts_stay_text_and_names_make_plain_paths(command, tmp_path, site):
    hostile_ledger(tmp_path / "events")
    for ledger in ("Lab", "lab", "_draft #1?"):
        with Ledger(tmp_path / "events" / ledger) as opened:
            opened.preregister(small_plan(name="a+B."))
    assert command("site", site, tmp_path / "events").status == 0
    assert_every_link_leads_somewhere(site)
    assert len(list(site.glob("experiments/*/*/index.html"))) == 5
    assert all(name == name.lower() for name in files_in(site))
    for page in own_pages(site):
        tags = Shown(page).tags
        assert [attributes for tag, attributes in tags if tag in ("img", "script")] == [
            {"src": "site.js", "defer": None}
        ]
        assert not [name for _, attributes in tags for name in attributes if name.startswith("on")]
    assert f"headline {HOSTILE}" in Shown(site / "index.html").text


@pytest.mark.slow
def test_a_series_has_one_address_and_one_zip(command, tmp_path, site):
    history = History(tmp_path / "events")
    first = history.run(wrong=20)
    command("site", site, history.events)
    assert "NOT SUPPORTED The claim" in Shown(site / "series/gate/index.html").text
    second = history.run(questions=sums(24))
    assert command("site", site, history.events).status == 0
    assert_every_link_leads_somewhere(site)
    latest = Shown(site / "series/gate/index.html").text
    assert latest == Shown(site / f"experiments/{second}/{second}/index.html").text
    assert "The series gate: 2 runs" in latest and len(list(site.glob("ledgers/*"))) == 1
    assert [each.parent.name for each in site.rglob("report.html")] == [second]
    assert "This site has no report of it" in Shown(site / f"experiments/{first}/{first}/index.html").text


@pytest.mark.slow
def test_only_the_newest_results_get_a_report(command, tmp_path, site, monkeypatch):
    monkeypatch.setattr(pages, "MOST_REPORTS", 1)
    for start, name in enumerate(("older", "newer")):
        finished_experiment(tmp_path / "events/mine", small_plan(name=name), sums(4, 100 * start))
    command("site", site, tmp_path / "events")
    assert [each.parent.name for each in site.rglob("report.html")] == ["newer"]


@pytest.mark.slow
def test_a_report_that_cannot_be_made_is_left_out_with_its_reason(command, events, site, monkeypatch, caplog):
    monkeypatch.setattr(container, "MAX_FILE_BYTES", 1000)
    assert (
        command("site", site, events).status == 0 and "mine/trial gets no report: a report of" in caplog.text
    )
    assert_every_link_leads_somewhere(site)


@pytest.mark.slow
def test_the_host_chooses_the_featured_experiment(command, two, site, monkeypatch):
    monkeypatch.setenv("SCIENCE_ENGINE_FEATURED", "typo")
    assert command("site", site, two).err.startswith("SCIENCE_ENGINE_FEATURED: no experiment typo")
    monkeypatch.setenv("SCIENCE_ENGINE_FEATURED", "other/trial")
    assert command("site", site, two).status == 0 and "Open other/trial" in Shown(site / "index.html").text


@pytest.fixture
def two(tmp_path):
    for name in ("mine", "other"):
        with Ledger(tmp_path / "two" / name) as ledger:
            ledger.preregister(small_plan())
    return tmp_path / "two"


@pytest.mark.slow
def test_written_again_it_drops_what_is_gone_and_touches_nothing_else(command, two, site):
    command("site", site, two)
    mine = {
        "CNAME": b"a",
        "experiments/notes.html": b"b",
        ".git/HEAD": b"c",
        "experiments/other/trial/plan.toml": b"d",
    }
    for name, content in mine.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_bytes(content)
    for name in (LIST, "index.html"):  # As git may check them out.
        (site / name).write_bytes((site / name).read_bytes().replace(b"\n", b"\r\n"))
    unchanged = [site / "ledgers/mine-ledgers.zip", site / "python.js", site / "CNAME"]
    before = [each.stat().st_mtime_ns for each in unchanged]
    shutil.rmtree(two / "other")
    assert command("site", site, two).status == 0
    now = files_in(site)
    assert {name: now[name] for name in mine} == mine
    assert [name for name in now if "other" in name] == ["experiments/other/trial/plan.toml"]
    assert [each.stat().st_mtime_ns for each in unchanged] == before


@pytest.mark.parametrize("name", ["index.html", LIST, f"{TRIAL}/plan.toml", "ledgers"])
@pytest.mark.slow
def test_a_file_of_the_users_stops_it_before_anything_is_written(command, two, site, name):
    (site / name).parent.mkdir(parents=True)
    (site / name).write_text("mine")
    done = command("site", site, two)
    assert done.status == 2 and f"{site / name} is in the way" in done.err
    assert files_in(site) == {name: b"mine"}


@pytest.mark.slow
def test_it_follows_no_link_and_no_listed_path_out_of_the_folder(command, two, site, tmp_path):
    command("site", site, two)
    shutil.move(site / "experiments/other", outside := tmp_path / "outside")
    (site / "experiments/other").symlink_to(outside)
    listed = (site / LIST).read_text()
    (site / LIST).write_text(listed + listed.partition("\n")[2].replace("experiments/other", "../outside"))
    before = files_in(outside)
    assert command("site", site, two).status == 2
    shutil.rmtree(two / "other")
    assert command("site", site, two).status == 0 and files_in(outside) == before


@pytest.mark.slow
def test_a_writing_that_was_cut_short_is_finished_by_the_next(command, two, site, monkeypatch):
    def fills_up(file, content, write=site_folder.write_whole):
        if file.suffix == ".zip":
            raise OSError(28, "No space left on device")
        write(file, content)

    with monkeypatch.context() as patch:
        patch.setattr(site_folder, "write_whole", fills_up)
        assert command("site", site, two).status == 2
    assert command("site", site, two).status == 0
    assert_every_link_leads_somewhere(site)


@pytest.mark.slow
def test_a_broken_ledger_is_named_on_the_site_and_fails_the_command(command, two, site):
    spoil(two / "other")
    done = command("site", site, two)
    front = Shown(site / "index.html").text
    assert done.status == 1 and "signature does not match" in done.err
    assert "The ledger other fails verification" in front and str(two) not in front


@pytest.mark.usefixtures("shipped")
@pytest.mark.slow
def test_it_never_publishes_our_pilots_as_the_users(command, two, tmp_path, site):
    Ledger(tmp_path / "empty/mine").close()
    for path, cause in [(tmp_path / "empty", "no experiment yet"), (tmp_path / "typo", "does not exist")]:
        done = command("site", site, path)
        assert done.status == 2 and cause in done.err and not site.exists()
    assert "Name the site's folder first" in command("site", two).err
    assert command("site", site, two).status == 0 and not list(site.rglob("*pilot*"))
    assert "The costs are those of reference/pilot-010" in Shown(site / "index.html").text


@pytest.mark.parametrize(
    ("pasted", "boxes", "said"),
    [
        ("fruit\napple, 1\npear", {}, "the pasted text, line 3: this row has no value"),
        ("a\nfig, 1\n\nb\nfig, 2", {}, "A name must lead to one file"),
        ("", {"questions": "0"}, "Questions: should be greater than or equal to 1."),
        ("", {"window": ""}, "Window, in tokens: should be a valid integer."),
        ("", {"input": "3", "output": ""}, "Give all three prices"),
        ("", {"input": "0", "cached_input": "0", "output": "0"}, "Estimated, not measured"),
        ("", {"files": "1000", "rows": "500000", "questions": "1"}, "No plan is offered"),
    ],
)
@pytest.mark.slow
def test_the_estimator_names_each_mistake(pilot, pasted, boxes, said):  # noqa: F811
    calibration = calibration_of(pilot)
    assert estimating.from_text(text := estimating.as_text(calibration)) == calibration
    assert said in estimating.estimated(text, [], pasted, boxes).html
