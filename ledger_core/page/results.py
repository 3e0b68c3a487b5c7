"""The parts that both views show of an experiment, and the paging of long lists."""

import math
from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

from ledger_core.estimator.sources import Shelf
from ledger_core.page.chart import draw_chart, strokes
from ledger_core.page.choices import arms_like, compared, whole_cache_tests
from ledger_core.page.markup import draw
from ledger_core.projections.experiment import ExperimentView

T = TypeVar("T")


def verdict(shelf: Shelf, view: ExperimentView) -> None:
    one_slot = arms_like(view.plan, "generalist", "previous")
    draw("results.verdict", view, one_slot, list(whole_cache_tests(view, shelf.experiments)))


def tokens_and_arms(view: ExperimentView) -> None:
    pair = compared(view.plan)
    question = view.crossing(*pair)
    if any(arm.curve[-1] for arm in view.arms.values()):
        draw("parts.section", "Tokens, question by question")
        curves = {name: arm.curve for name, arm in view.arms.items()}
        draw_chart(view.plan.arms, curves, view.questions, (*pair, question) if question else None)
        draw("results.caption", view, pair, question)
    draw("results.arms", view, strokes(view.plan.arms))


def one_page(items: Sequence[T], size: int, label: str) -> Sequence[T]:
    if len(items) <= size:
        return items
    pages = math.ceil(len(items) / size)
    page = st.number_input(f"{label}, 1 to {pages:,}", 1, pages, key=label, width=220)
    return items[(page - 1) * size : page * size]
