"""An experiment's own view: the decision, and then all else folded away."""

from datetime import UTC, datetime

import streamlit as st

from ledger_core.page.downloads import downloads_section
from ledger_core.page.drawing import draw
from ledger_core.page.questions import every_question
from ledger_core.page.widgets import PAGE
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render import chart, facts
from ledger_core.render.choices import QuestionFilter


def experiment_page(shown: ShownLedgers, view: ExperimentView) -> None:
    told = facts.experiment(view, shown.experiments, datetime.now(UTC))
    draw("parts.kicker", told)
    draw("decision.screen", told)
    with st.expander("The method"):
        draw("method.plan", told)
        for each in told["charts"]:
            _chart(view, told, each)
        draw("results.totals", told)
    with st.container():
        if view.data:
            with st.expander(
                "The questions, and where the arms disagree", expanded=_came_for_the_questions()
            ):
                every_question(view)
    with st.expander("The five receipts"):
        draw("receipts.five", told)
    downloads_section(shown, view)


def _came_for_the_questions() -> bool:
    """By the address that the visit began with, so that clearing a filter does not fold the list."""
    is_asked_for = any(key in st.query_params for key in (PAGE, *QuestionFilter._fields))
    return bool(st.session_state.setdefault("came_for_the_questions", is_asked_for))


def _chart(view: ExperimentView, told: facts.Facts, its: facts.Facts) -> None:
    crossing = (its["arm"], its["baseline"], its["crossing"]) if its["crossing"] else None
    spec = chart.spec(
        view.plan.arms, its["curves"], view.questions, crossing, its["measure"], its["currency"]
    )
    draw("results.chart_heading", its["measure"])
    st.vega_lite_chart(spec, width="stretch")
    draw("results.caption", told, its)
