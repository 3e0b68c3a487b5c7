"""The manual keeps up with the product. test_wheel.py runs its tutorial."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from tests.support.commands import app

ROOT = Path(__file__).parents[2]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


def anchors(text):
    """As GitHub makes them: a repeated one is numbered."""
    titles = re.findall(r"(?m)^#+ (.+)", text)
    found = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    return {f"{each}-{n}" if n else each for each in found for n in range(found.count(each))}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", PAGES[page]):
        file, _, anchor = link.partition("#")
        target = (page.parent / file).resolve() if file else page
        assert target.exists() and (not anchor or anchor in anchors(PAGES[target])), link


def test_the_readme_lists_every_page():
    unlisted = [page.name for page in PAGES if f"({page.relative_to(ROOT)}" not in PAGES[ROOT / "README.md"]]
    assert unlisted == ["README.md"]


def test_every_command_that_it_shows_has_those_options():
    lines = re.findall(r"(?m)(?:^|`)science-engine ([a-z][^`#\n]*)", "\n".join(PAGES.values()))
    assert len(lines) > 30
    for words in map(shlex.split, lines):
        command = typer.main.get_command(app)
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        known = {name for each in command.params for name in each.opts}
        assert command.name == "serve" or {word for word in words if word.startswith("--")} <= known, words
