"""The analysis after the fact: its method against what vLLM did, and the manual against its figures."""

import re

import pytest

from benchmarks.pilots import LEDGER, report
from ledger_core.reading.hindsight import as_one_agent, calls_of
from ledger_core.reading.ledgers import LedgerSet

pytestmark = pytest.mark.slow
ROOT = LEDGER.parents[1]


@pytest.fixture(scope="module")
def pilots():
    library = LedgerSet(LEDGER).refresh()
    return library.find("pilot-010"), library.find("pilot-011")


def prompts(pilot, arm):
    return {call.question: prompt for call, prompt in calls_of(pilot, arm) if call.purpose == "question"}


def test_the_cache_gives_what_the_real_server_gave(pilots):
    assert as_one_agent(pilots[1], "G-whole") == pilots[1].arms["G-whole"].totals.processed_tokens


def test_without_its_markers_g_sends_what_g_whole_sent(pilots):
    assert prompts(pilots[1], "G") == prompts(pilots[1], "G-whole")


def test_s_and_g_differ_only_on_two_file_questions(pilots):
    for pilot in pilots:
        ours, theirs = prompts(pilot, "S"), prompts(pilot, "G")
        assert len(ours) == pilot.questions
        for number, prompt in ours.items():
            assert (prompt == theirs[number]) == (len(pilot.data.questions[number - 1].files) == 1)


def test_the_manual_gives_the_figures(pilots):
    def figures(text):
        return set(re.findall(r"[-+]?[0-9]+[,.][0-9]+", text.replace("−", "-")))

    readme, manual = ((ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/pilots.md"))
    (section,) = (part for part in manual.split("\n## ") if part.startswith("Analysis after the fact"))
    assert figures("\n".join(report(*pilots))) <= figures(section)
    for pilot, arm in ((pilots[0], "G"), (pilots[0], "S"), (pilots[1], "S")):
        assert f"{as_one_agent(pilot, arm):,}" in readme
