"""An experiment's questions, each down to its calls: as a list, or one at an address of its own."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime

import streamlit as st

from ledger_core.errors import BadInput
from ledger_core.page.drawing import draw, show
from ledger_core.page.widgets import PAGE, one_of, one_page, switch, top_of_list
from ledger_core.reading.experiment import ExperimentView
from ledger_core.render import facts
from ledger_core.render.choices import QuestionFilter
from ledger_core.render.markup import render
from ledger_core.render.questions import opened, tags_of

QUESTIONS_ON_A_PAGE = 10


@st.fragment
def every_question(view: ExperimentView) -> None:
    top_of_list(PAGE, QuestionFilter._fields)
    draw("questions.heading", view)
    by_scores, by_tag = st.columns(2, vertical_alignment="center")
    with by_scores:
        only_disagreeing = switch("Only where the arms disagree", "disagree")
    with by_tag:
        wanted = QuestionFilter(only_disagreeing, one_of("tag", tags_of(view)))
    found = wanted.among(view)
    draw("questions.found", view, len(found), wanted)
    with one_page(found, QUESTIONS_ON_A_PAGE, PAGE) as numbers:
        if len(found) == view.questions and 1 in numbers and None in view.calls_by_question:
            _show(view, None, "questions.loading", wanted)
        for number in numbers:
            _show(view, number, "questions.listed", wanted)


def question_page(view: ExperimentView, wanted: str) -> None:
    draw("questions.opening", facts.listed(view, datetime.now(UTC)))
    if not (wanted.isdecimal() and len(wanted) < 10):
        raise BadInput(f"{view.id} has no question {wanted}: give its number, from 1")
    if not 1 <= int(wanted) <= view.questions:
        raise BadInput(f"{view.id} has no question {int(wanted)}")
    address, number = st.query_params, int(wanted)
    came_from = QuestionFilter(address.get("disagree", "").lower() == "true", address.get("tag") or None)
    _show(view, number, "questions.alone", came_from)
    found = came_from.among(view)
    previous = max((each for each in found if each < number), default=None)
    following = min((each for each in found if each > number), default=None)
    page = 1 + max(0, min(bisect_left(found, number), len(found) - 1)) // QUESTIONS_ON_A_PAGE
    draw("questions.onward", view, came_from, len(found), previous, following, page)


def _show(view: ExperimentView, number: int | None, macro: str, wanted: QuestionFilter) -> None:
    """One question, or with no number the loading."""
    calls = view.calls_by_question.get(number, [])
    answers = [
        answer for arm in view.arms.values() for answer in arm.answers_by_question.get(number or 0, [])
    ]

    def drawn() -> str:
        return render(macro, view, opened(view, number), wanted)

    if seqs := [*(call.end_seq or call.seq for call in calls), *(answer.seq for answer in answers)]:
        # A line's hash stands for every line before it, so a rewritten ledger is drawn afresh.
        last, disclosures = view.fetch(max(seqs)).hash, view.texts.disclosures
        identity = repr((view.id, number, macro, wanted, last, calls, answers, view.ended, disclosures))
        show(_kept(identity, drawn))
    else:
        show(drawn())


@st.cache_data(max_entries=400, show_spinner=False)
def _kept(identity: str, _drawn: Callable[[], str]) -> str:
    """Prompts and replies are read from the folder, and a growing run must not read them again and again."""
    return _drawn()
