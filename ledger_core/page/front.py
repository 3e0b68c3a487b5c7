"""The front page."""

import streamlit as st

from ledger_core.errors import LedgerError
from ledger_core.estimator.sources import Shelf
from ledger_core.page import results
from ledger_core.page.choices import default_featured, headline, newest_first
from ledger_core.page.estimator import estimator_section
from ledger_core.page.markup import draw

EXPERIMENTS_ON_A_PAGE = 25


def front_page(shelf: Shelf) -> None:
    draw("front.opening", headline(shelf), shelf)
    # Containers keep what follows in its place as experiments arrive, and with it a visitor's pasted text.
    featured, listed = st.container(), st.container()
    if shelf.experiments:
        with featured:
            _featured(shelf)
        with listed:
            _every_experiment(shelf)
    estimator_section(shelf)
    draw("front.labels")
    draw("trust.receipts", shelf.ledgers)


def _featured(shelf: Shelf) -> None:
    views = {view.id: view for view in newest_first(shelf.experiments)}
    try:
        featured = default_featured(shelf)
        default = views.setdefault(featured.id, featured).id
    except LedgerError as error:
        draw("parts.notice", "SCIENCE_ENGINE_FEATURED names no experiment that can be shown", error)
        default = next(iter(views))
    draw("parts.section", "Featured experiment")
    chosen = default
    if len(views) > 1:
        picked = st.session_state.get("picked")
        chosen = st.selectbox(
            "Experiment to feature",
            list(views),
            list(views).index(picked if picked in views else default),
            key=f"featured {default}",
            on_change=lambda: st.session_state.update(picked=st.session_state[f"featured {default}"]),
            label_visibility="collapsed",
            width=320,
        )
    view = views[chosen]
    draw("front.featured", view)
    results.verdict(shelf, view)
    draw("front.way_in", view)
    results.tokens_and_arms(view)


def _every_experiment(shelf: Shelf) -> None:
    experiments = shelf.experiments
    draw("parts.section", "Every experiment so far")
    draw(
        "front.experiments",
        results.one_page(newest_first(experiments), EXPERIMENTS_ON_A_PAGE, "Page of experiments"),
    )
    queue = [view for view in experiments if view.request and view.request.state not in ("done", "cancelled")]
    if queue:
        queue.sort(key=lambda view: (view.ledger, (view.request and view.request.place) or 0))
        draw("front.queue_heading")
        draw("front.queue", results.one_page(queue, EXPERIMENTS_ON_A_PAGE, "Page of the queue"))
