"""An experiment's own view."""

from datetime import UTC, datetime

import streamlit as st

from ledger_core.page.downloads import downloads_section
from ledger_core.page.drawing import draw, draw_costs_and_arms
from ledger_core.page.questions import every_question
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render import facts


def experiment_page(shown: ShownLedgers, view: ExperimentView) -> None:
    told = facts.experiment(view, shown.experiments, datetime.now(UTC))
    draw("experiment.opening", told)
    draw("results.verdict", told)
    with st.container():
        draw_costs_and_arms(view, told)
    draw("experiment.rule", told)
    draw("receipts.five", told)
    with st.container():
        if view.data:
            every_question(view)
    downloads_section(shown, view)
