"""The front page."""

from collections.abc import Sequence
from datetime import UTC, datetime

import streamlit as st

from ledger_core.errors import LedgerError
from ledger_core.page.drawing import draw
from ledger_core.page.estimator import estimator_section
from ledger_core.page.widgets import PAGE, as_filter, hidden_unless, one_of, one_page, top_of_list
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render import front
from ledger_core.render.choices import Search, current, options

EXPERIMENTS_ON_A_PAGE = 25
MOST_WITHOUT_A_SEARCH = 5
QUEUE_PAGE = "queue_page"


def front_page(shown: ShownLedgers) -> None:
    now = datetime.now(UTC)
    draw("front.opening", front.opening(shown.ledgers))
    draw("loading.troubles", shown)
    # A container keeps what follows in its place as experiments arrive, and with it a visitor's pasted text.
    with st.container():
        if shown.experiments:
            draw("front.overview", front.overview(shown.ledgers, now))
            with st.container():
                _featured(shown, now)
            _every_experiment(shown, now)
            _queue(shown.experiments, now)
    estimator_section(shown)
    draw("front.labels")
    draw("trust.receipts", *front.grouped(shown.ledgers))


def _featured(shown: ShownLedgers, now: datetime) -> None:
    in_address = st.query_params.get("featured")
    try:
        if card := front.featured(shown, now, in_address):
            draw("front.featured", *card)
    except LedgerError as error:
        where = "The address" if in_address else "SCIENCE_ENGINE_FEATURED"
        draw("parts.notice", f"{where} features no experiment that can be shown", error)


def _every_experiment(shown: ShownLedgers, now: datetime) -> None:
    experiments = current(shown.experiments)
    is_asked_for = top_of_list(PAGE, Search._fields)
    draw("parts.section", "Every experiment so far")
    with hidden_unless(is_asked_for or len(shown.experiments) > MOST_WITHOUT_A_SEARCH, "search"):
        search = _search(experiments, now)
    if search.find or search.ledger:  # These ask for runs by name, and so find a series' earlier ones too.
        experiments = shown.experiments
    found = search.among(experiments, now)
    draw("front.found", search._asdict(), len(found), len(experiments))
    listed = [
        family
        for family in front.in_order(shown.ledgers, experiments)
        if any(view.id in found for view in family)
    ]
    with one_page(listed, EXPERIMENTS_ON_A_PAGE, PAGE) as on_page:
        draw("front.experiments", [front.rows(family, now) for family in on_page], found)


def _search(experiments: Sequence[ExperimentView], now: datetime) -> Search:
    known = options(experiments, now)
    by_words, by_model = st.columns(2)
    by_label, by_stage, by_ledger = st.columns(3)
    words = by_words.text_input(
        "Find an experiment",
        type="search",
        live=True,
        placeholder="Name, question, label or stage",
        label_visibility="collapsed",
        **as_filter("find"),
    )
    chosen = {}
    for key, cell in {"label": by_label, "stage": by_stage, "ledger": by_ledger, "model": by_model}.items():
        with cell:
            chosen[key] = one_of(key, known[key])
    return Search(words, **chosen)


def _queue(experiments: Sequence[ExperimentView], now: datetime) -> None:
    if queue := front.queued(experiments):
        top_of_list(QUEUE_PAGE)
        draw("front.queue_heading")
        with one_page(queue, EXPERIMENTS_ON_A_PAGE, QUEUE_PAGE) as on_page:
            draw("front.queue", front.rows(on_page, now))
