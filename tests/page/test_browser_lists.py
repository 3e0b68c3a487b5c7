"""Where a list opens, and its two pagers, in Chromium."""

import re

import pytest

from ledger_core import Ledger
from tests.page.browsing import choose, served, unfold
from tests.support.ledgers import small_plan

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def lab_site(lab):
    with served(lab) as url:
        yield url


@pytest.mark.parametrize(
    ("query", "heading", "found"),
    [
        ("stage=open&ledger=west", "Every experiment so far", "Found: 13 of 40"),
        ("model=nope", "Every experiment so far", "Found: 0 of 40"),
        ("page=9", "Every experiment so far", "This list has no page 9"),
        ("experiment=north/priced&disagree=true", "Every question", "Found: 3 of 24"),
    ],
)
def test_a_link_to_a_filtered_list_opens_at_it(lab_site, tab, expect, query, heading, found):
    tab.goto(f"{lab_site}/?{query}")
    expect(tab.locator("section.ledger").first).to_be_attached()
    expect(tab.get_by_role("heading", name=heading)).to_be_in_viewport()
    expect(tab.get_by_text(found)).to_be_in_viewport()
    expect(tab.locator("h1")).not_to_be_in_viewport()


@pytest.mark.parametrize(
    ("query", "heading", "rows", "counts"),
    [
        ("", "Every experiment so far", ".experiments li", {2: 14, 1: 26}),
        ("experiment=north/priced", "Every question", "details.asked", {3: 4, 2: 10}),
    ],
)
def test_the_lower_pager_turns_to_the_top_of_the_list(lab_site, tab, expect, query, heading, rows, counts):
    tab.goto(f"{lab_site}/?{query}")
    expect(tab.locator("section.ledger").first).to_be_attached()
    expect(tab.locator("h1")).to_be_in_viewport()
    unfold(tab, *["The questions"] * bool(query))
    for page, count in counts.items():
        buttons = tab.get_by_role("button", name=f"Page {page}")
        expect(buttons).to_have_count(2)
        buttons.last.click()
        expect(tab.locator(rows)).to_have_count(count)
        expect(tab.get_by_role("heading", name=heading)).to_be_in_viewport()
        expect(buttons.first).to_have_attribute("aria-current", "page")
        expect(tab).to_have_url(re.compile(f"page={page}$" if page > 1 else "/$"))


def test_a_choice_ends_the_notice_and_the_address_keeps_it(lab_site, tab, expect):
    tab.goto(f"{lab_site}/?page=9")
    expect(tab.get_by_role("alert")).to_be_visible()
    choose(tab, "Any stage", "paused")
    expect(tab.locator(".experiments .name a")).to_have_text(["paused"])
    expect(tab.get_by_role("alert")).to_have_count(0)
    expect(tab).to_have_url(f"{lab_site}/?stage=paused")


def test_a_long_name_is_whole_on_a_phone(tmp_path, tab, expect):
    model = "vendor/" + "long" * 20
    with Ledger(tmp_path / ("ledger" * 9)) as ledger:
        ledger.preregister(small_plan(name="n" * 64, model={"name": model}))
    tab.set_viewport_size({"width": 360, "height": 740})
    with served(tmp_path) as url:
        tab.goto(f"{url}/?find=vendor")
        expect(tab.locator("section.ledger")).to_be_attached()
        tab.get_by_role("combobox", name="Any model").click()
        expect(tab.get_by_role("option", name=model)).to_be_visible()
        cut = """all => all.filter(each => each.scrollWidth > each.clientWidth + 1
            || each.matches('[role=option]') && each.scrollHeight > each.clientHeight + 1)
            .map(each => each.innerText)"""
        assert tab.eval_on_selector_all(".paper, [role=option], [role=option] *", cut) == []
