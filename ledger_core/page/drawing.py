"""Hands what `render` makes to Streamlit."""

from importlib.resources import files

# Before any session draws, since Altair would use a pandas that another thread has half loaded.
import pandas  # noqa: F401
import streamlit as st

from ledger_core.reading.experiment import ExperimentView
from ledger_core.render import chart
from ledger_core.render.facts import Facts
from ledger_core.render.markup import render


def draw(macro: str, *values: object) -> None:
    show(render(macro, *values))


def show(rendered: str) -> None:
    st.html(f'<div class="paper">{rendered}</div>')


def draw_costs_and_arms(view: ExperimentView, facts: Facts) -> None:
    for each in facts["charts"]:
        crossing = (each["arm"], each["baseline"], each["crossing"]) if each["crossing"] else None
        draw("results.chart_heading", each["measure"])
        spec = chart.spec(
            view.plan.arms, each["curves"], view.questions, crossing, each["measure"], each["currency"]
        )
        st.vega_lite_chart(spec, width="stretch")
        draw("results.caption", facts, each)
    draw("results.arms", facts)


def asset(name: str) -> str:
    return (files("ledger_core.page") / name).read_text(encoding="utf-8")
