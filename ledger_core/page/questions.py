"""An experiment's questions, each down to its calls: as a list, or one at an address of its own."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import streamlit as st

from ledger_core.errors import BadInput
from ledger_core.page.drawing import draw, show
from ledger_core.page.widgets import PAGE, one_of, one_page, switch, top_of_list
from ledger_core.reading.experiment import ExperimentView
from ledger_core.render import facts
from ledger_core.render.choices import QuestionFilter
from ledger_core.render.markup import render
from ledger_core.rules.costs import ChargedCall
from ledger_core.wire.documents import json_object
from ledger_core.wire.registry import FORMATS

QUESTIONS_ON_A_PAGE = 10
CALLS_ON_A_PAGE = 30


class Exchange(NamedTuple):
    """A call with its texts, each None if it is private."""

    call: ChargedCall
    messages: list[tuple[str, str]]
    content: str
    request: str | None
    reply: str | None


@st.fragment
def every_question(view: ExperimentView) -> None:
    top_of_list(PAGE, QuestionFilter._fields)
    draw("questions.heading", view)
    tags = sorted({tag for its_tags in (view.data.tags if view.data else []) for tag in its_tags})
    by_scores, by_tag = st.columns(2, vertical_alignment="center")
    with by_scores:
        only_disagreeing = switch("Only where the arms disagree", "disagree")
    with by_tag:
        wanted = QuestionFilter(only_disagreeing, one_of("tag", tags))
    found = wanted.among(view)
    draw("questions.found", view, len(found), wanted)
    with one_page(found, QUESTIONS_ON_A_PAGE, PAGE) as numbers:
        if len(found) == view.questions and 1 in numbers and any(not call.question for call in view.calls):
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
    calls = [call for call in view.calls if call.question == number]
    answers = [answer for arm in view.arms.values() for answer in arm.answers if answer.question == number]

    def drawn() -> str:
        exchanges = [_exchange(view, call) for call in calls[:CALLS_ON_A_PAGE]]
        return render(macro, view, number and facts.question(view, number), exchanges, len(calls), wanted)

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


def _exchange(view: ExperimentView, call: ChargedCall) -> Exchange:
    request, reply = view.text(call.seq, "request"), view.text(call.end_seq, "reply")
    if (wire := FORMATS.get(call.wire)) is None:
        return Exchange(call, [], "", request, reply)
    turns = [(turn["role"], turn["content"]) for turn in wire.messages(json_object(request or "") or {})]
    return Exchange(call, turns, wire.reply(reply or "").text, request, reply)
