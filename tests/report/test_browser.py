"""The report in Debian's Chromium, from a file, with the network off."""

import pytest

from tests.page.drawn import ROOT
from tests.page.hostile import HOSTILE, hostile_ledger

pytestmark = pytest.mark.real


@pytest.fixture
def opened(browser):
    """Fails the test if the file asks for anything but itself, or if Chromium complains of it."""
    contexts, others = [], []

    def open_file(file, width=1100, **settings):
        contexts.append(
            browser.new_context(offline=True, viewport={"width": width, "height": 800}, **settings)
        )
        tab = contexts[-1].new_page()
        tab.on("request", lambda request: request.url == file.as_uri() or others.append(request.url))
        tab.on("console", lambda message: others.append(message.text))
        tab.goto(file.as_uri())
        return tab

    yield open_file
    for context in contexts:
        context.close()
    assert others == []


def test_pilot_011_on_a_desktop_and_a_phone(command, opened, expect, tmp_path):
    file, reference = tmp_path / "pilot.html", ROOT / "events/reference"
    assert command("report", "pilot-011", reference, "--html", file).status == 0
    assert file.stat().st_size < 5_000_000
    told = command("show", "pilot-011", file, "--json").json()
    backgrounds = set()
    for width, scheme in ((1100, "light"), (360, "dark")):
        tab = opened(file, width, color_scheme=scheme, java_script_enabled=False)
        expect(tab.locator(".claim")).to_have_text(f"{told['label']} The claim: {told['claim']}")
        expect(tab.get_by_role("heading", level=1)).to_have_text(
            "Stay with G-whole for now: the run cannot tell whether S would pass."
        )
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        tab.get_by_text("The method", exact=True).click()
        expect(tab.locator(".evidence dd")).to_have_text([line["answer"] for line in told["evidence"]])
        totals = [arm["processed_tokens"] for arm in told["arms"].values()]
        expect(tab.locator("tr.total td")).to_have_text([f"{total:,}" for total in totals])
        ends = tab.locator("polyline").evaluate_all(
            """lines => lines.map(line => {
                const at = point => point.matrixTransform(line.getScreenCTM()).y
                return at(new DOMPoint(0, 100)) - at(DOMPoint.fromPoint([...line.points].at(-1)))
            })"""
        )
        assert max(ends) > 150
        assert [end / max(ends) for end in ends] == pytest.approx(
            [n / max(totals) for n in sorted(totals)], abs=0.001
        )
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        tab.get_by_role("link", name="checking").click()
        expect(tab.locator("#check")).to_be_in_viewport()
        assert tab.locator("pre.command").evaluate_all(
            "all => all.every(pre => 0 < pre.scrollWidth && pre.scrollWidth <= pre.clientWidth)"
        )
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_it_prints_dark_on_white_the_decision_and_whatever_is_unfolded(opened, report):
    tab = opened(report, color_scheme="dark")
    assert tab.pdf(format="A4").count(b"/Type /Page\n") == 1
    tab.get_by_text("The five receipts").click()
    plan = tab.locator("details:not(.fold)", has_text="The plan").locator("pre")
    assert not plan.evaluate("pre => pre.checkVisibility()")
    tab.emulate_media(media="print")
    assert plan.evaluate("pre => pre.checkVisibility() && pre.scrollHeight <= pre.clientHeight")
    assert tab.evaluate("getComputedStyle(document.body).color") == "rgb(31, 33, 36)"


def test_users_text_stays_text(command, opened, expect, tmp_path):
    hostile_ledger(tmp_path / "events")
    assert command("report", "trial", tmp_path / "events", "--html", tmp_path / "out.html").status == 0
    tab = opened(tmp_path / "out.html", 360)
    tab.locator(".fold").evaluate_all("all => all.forEach(fold => fold.open = true)")
    expect(tab.locator(".fold .note").first).to_have_text(f"The author asked: question {HOSTILE}")
    expect(tab.locator("img, [onmouseover], a[href*=trap]")).to_have_count(0)
    assert tab.evaluate("[window.trapped, document.documentElement.scrollWidth]") == [None, 360]
