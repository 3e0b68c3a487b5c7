"""The front page."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import get_args

import streamlit as st

from ledger_core.errors import LedgerError
from ledger_core.page.drawing import draw
from ledger_core.page.estimator import estimator_section
from ledger_core.page.widgets import IN_ADDRESS, PAGE, as_filter, one_of, one_page
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render import facts
from ledger_core.render.choices import NO_LABEL, default_featured, families, headline, matching, newest_first
from ledger_core.schema.fields import Label

EXPERIMENTS_ON_A_PAGE = 25
MOST_WITHOUT_A_SEARCH = 5


def front_page(shown: ShownLedgers) -> None:
    draw("front.opening", headline(shown))
    draw("loading.troubles", shown)
    # Containers keep what follows in its place as experiments arrive, and with it a visitor's pasted text.
    featured, listed = st.container(), st.container()
    if shown.experiments:
        with featured:
            _featured(shown)
        with listed:
            _every_experiment(shown)
    estimator_section(shown)
    draw("front.labels")
    draw("trust.receipts", shown.ledgers)


def _featured(shown: ShownLedgers) -> None:
    views = {view.id: view for view in newest_first(shown.experiments)}
    try:
        featured = default_featured(shown)
        default = views.setdefault(featured.id, featured).id
    except LedgerError as error:
        draw("parts.notice", "SCIENCE_ENGINE_FEATURED names no experiment that can be shown", error)
        default = next(iter(views))
    draw("parts.section", "Featured experiment")
    chosen = None
    if len(views) > 1:
        chosen = one_of("Feature another experiment", list(views), key="featured", bind=IN_ADDRESS, width=320)
    view = views[chosen or default]
    told = facts.experiment(view, shown.experiments, datetime.now(UTC))
    draw("front.featured", told)
    draw("decision.screen", told)
    draw("front.way_in", told)


def _every_experiment(shown: ShownLedgers) -> None:
    experiments = shown.experiments
    draw("parts.section", "Every experiment so far")
    words, label, model = "", None, None
    with st.container():
        if len(experiments) > MOST_WITHOUT_A_SEARCH:
            words, label, model = _search(experiments)
    found = matching(experiments, words, label, model)
    listed = [family for family in families(experiments) if any(view.id in found for view in family)]
    with st.container():
        on_page = one_page(listed, EXPERIMENTS_ON_A_PAGE, PAGE)
    draw("front.experiments", [_rows(family) for family in on_page], found, len(experiments))
    queue = [view for view in experiments if view.request and view.request.state not in ("done", "cancelled")]
    if queue:
        queue.sort(key=lambda view: (view.ledger, (view.request and view.request.place) or 0))
        draw("front.queue_heading")
        draw("front.queue", _rows(one_page(queue, EXPERIMENTS_ON_A_PAGE, "queue_page")))


def _rows(views: Sequence[ExperimentView]) -> list[facts.Facts]:
    return [facts.listed(view, datetime.now(UTC)) for view in views]


def _search(experiments: list[ExperimentView]) -> tuple[str, str | None, str | None]:
    by_words, by_label, by_model = st.columns(3)
    words = by_words.text_input(
        "Find an experiment",
        type="search",
        live=True,
        placeholder="Name or question",
        label_visibility="collapsed",
        **as_filter("find"),
    )
    with by_label:
        label = one_of("Any label", [*get_args(Label), NO_LABEL], **as_filter("label"))
    with by_model:
        model = one_of(
            "Any model",
            sorted({name for view in experiments for name in view.plan.models}),
            **as_filter("model"),
        )
    return words, label, model
