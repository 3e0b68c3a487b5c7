"""An experiment's own view."""

import io
import json
import zipfile
from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from ledger_core import plan_toml
from ledger_core.audit.costs import Call
from ledger_core.audit.wire import Reply, dig, json_object
from ledger_core.chain.folder import CHECKPOINT, line_files, open_file
from ledger_core.estimator.sources import Shelf
from ledger_core.page import results
from ledger_core.page.markup import draw, render, show
from ledger_core.projections import summary, tables
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.ledger import LedgerView

QUESTIONS_ON_A_PAGE = 10
CALLS_ON_A_PAGE = 30


class Exchange(NamedTuple):
    """A call with its texts, each None if it is private."""

    call: Call
    messages: list[tuple[str, str]]
    content: str
    request: str | None
    reply: str | None


def experiment_page(shelf: Shelf, view: ExperimentView) -> None:
    ledger = next(ledger for ledger in shelf.at_hand if ledger.name == view.ledger)
    draw("experiment.opening", view)
    results.verdict(shelf, view)
    with st.container():
        results.tokens_and_arms(view)
    draw("experiment.rule", view)
    draw("receipts.five", view)
    if view.data:
        draw("experiment.questions_heading", view)
        _questions(view)
    _downloads(ledger, view)
    draw("trust.receipts", [ledger], view)


@st.fragment
def _questions(view: ExperimentView) -> None:
    numbers = results.one_page(range(view.questions + 1)[1:], QUESTIONS_ON_A_PAGE, "Page of questions")
    with st.container(gap=None):
        if numbers[0] == 1 and (loads := [call for call in view.calls if call.question is None]):
            _loading(view, loads)
        for number in numbers:
            _question(view, number)


def _loading(view: ExperimentView, loads: list[Call]) -> None:
    def drawn() -> str:
        return render(
            "experiment.loading",
            view.plan,
            loads,
            [_exchange(view, call) for call in loads[:CALLS_ON_A_PAGE]],
        )

    _show_kept(view, 0, loads[-1].end_seq or loads[-1].seq, drawn)


def _question(view: ExperimentView, number: int) -> None:
    question = view.question(number)

    def drawn() -> str:
        answers = [(answer, view.text(answer.seq, "answer")) for answer in question.answers]
        exchanges = [_exchange(view, call) for call in question.calls[:CALLS_ON_A_PAGE]]
        return render("experiment.question", view.plan, question, answers, exchanges)

    seqs = [*(call.end_seq or call.seq for call in question.calls), *(each.seq for each in question.answers)]
    if seqs:
        _show_kept(view, number, max(seqs), drawn)
    else:
        show(drawn())


def _show_kept(view: ExperimentView, number: int, last_seq: int, drawn: Callable[[], str]) -> None:
    """The last line's hash stands for every line before it, so a rewritten ledger is drawn afresh."""
    show(_kept((view.fetch(last_seq).hash, number, view.texts.disclosures), drawn))


@st.cache_data(max_entries=400, show_spinner=False)
def _kept(identity: object, _drawn: Callable[[], str]) -> str:
    """Prompts and replies are read from the folder, and a growing run must not read them again and again."""
    return _drawn()


def _exchange(view: ExperimentView, call: Call) -> Exchange:
    request, reply = view.text(call.seq, "request"), view.text(call.end_seq, "reply")
    messages = dig(json_object(request or ""), "messages")
    turns = (
        [(dig(turn, "role"), dig(turn, "content")) for turn in messages] if isinstance(messages, list) else []
    )
    is_plain = all(isinstance(part, str) for turn in turns for part in turn)
    return Exchange(call, turns if is_plain else [], Reply(reply or "").content(), request, reply)


def _downloads(ledger: LedgerView, view: ExperimentView) -> None:
    offers: dict[str, tuple[str, Callable[[], str | bytes]]] = {
        "Plan (TOML)": ("plan.toml", lambda: plan_toml(view.plan)),
        "Receipts (JSON)": ("receipts.json", lambda: json.dumps(summary.full(view), indent=2)),
        "Calls (CSV)": ("calls.csv", lambda: tables.calls([view], texts=True).csv().encode("utf-8-sig")),
        "Answers (CSV)": ("answers.csv", lambda: tables.answers([view]).csv().encode("utf-8-sig")),
        "Signed ledger (ZIP)": ("ledger.zip", lambda: _zipped(ledger)),
    }
    draw("experiment.downloads")
    with st.container(horizontal=True):
        for label, (name, content) in offers.items():
            st.download_button(label, content, f"{view.name}-{name}", on_click="ignore")


def _zipped(ledger: LedgerView) -> bytes:
    """The checkpoint is read first, so that the lines cover it even while a run goes on."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:

        def add(name: str) -> None:
            with open_file(ledger.folder, name) as file:
                zipped.writestr(f"{ledger.name}/{name}", file.read())

        add(CHECKPOINT)
        for name in line_files(ledger.folder):
            add(name)
    return archive.getvalue()
