"""An experiment's questions, each down to its calls: as a list, or one at an address of its own."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import streamlit as st

from ledger_core.errors import BadInput
from ledger_core.page.drawing import draw, show
from ledger_core.page.widgets import PAGE, as_filter, one_of, one_page
from ledger_core.reading.experiment import ExperimentView
from ledger_core.render import facts
from ledger_core.render.choices import disagreeing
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
    draw("questions.heading", view)
    tags = view.data.tags if view.data else []
    known = sorted({tag for its_tags in tags for tag in its_tags})
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        only_disagreeing = st.toggle("Only where the arms disagree", **as_filter("disagree"))
        tag = one_of("Any tag", known, width=240, **as_filter("tag")) if known else None
    found = disagreeing(view) if only_disagreeing else range(1, view.questions + 1)
    if tag is not None:
        found = [number for number in found if tag in tags[number - 1]]
    with st.container():
        if only_disagreeing or tag is not None:
            draw("questions.found", view, len(found), only_disagreeing)
        numbers = one_page(found, QUESTIONS_ON_A_PAGE, PAGE)
    with st.container(gap=None):
        if len(found) == view.questions and 1 in numbers and any(not call.question for call in view.calls):
            _show(view, None, "questions.loading")
        for number in numbers:
            _show(view, number, "questions.listed")


def question_page(view: ExperimentView, wanted: str) -> None:
    draw("questions.opening", facts.listed(view, datetime.now(UTC)))
    if not (wanted.isdecimal() and len(wanted) < 10):
        raise BadInput(f"{view.id} has no question {wanted}: give its number, from 1")
    if not 1 <= int(wanted) <= view.questions:
        raise BadInput(f"{view.id} has no question {int(wanted)}")
    _show(view, int(wanted), "questions.alone")


def _show(view: ExperimentView, number: int | None, macro: str) -> None:
    """One question, or with no number the loading."""
    calls = [call for call in view.calls if call.question == number]
    answers = [answer for arm in view.arms.values() for answer in arm.answers if answer.question == number]

    def drawn() -> str:
        exchanges = [_exchange(view, call) for call in calls[:CALLS_ON_A_PAGE]]
        return render(macro, view, number and facts.question(view, number), exchanges, len(calls))

    if seqs := [*(call.end_seq or call.seq for call in calls), *(answer.seq for answer in answers)]:
        # A line's hash stands for every line before it, so a rewritten ledger is drawn afresh.
        last, disclosures = view.fetch(max(seqs)).hash, view.texts.disclosures
        show(_kept(repr((view.id, number, macro, last, calls, answers, view.ended, disclosures)), drawn))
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
