"""The parts that both views show of an experiment, and the paging of long lists."""

import math
from collections.abc import Sequence
from typing import TypeVar

from ledger_core.page.drawing import IN_ADDRESS, draw, draw_chart, hidden_unless
from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.shelf import Shelf
from ledger_core.render.chart import strokes
from ledger_core.render.choices import arms_like, charts, other_pilots

T = TypeVar("T")


def verdict(shelf: Shelf, view: ExperimentView) -> None:
    one_slot = arms_like(view.plan, "generalist", "previous")
    draw("results.verdict", view, one_slot, other_pilots(view, shelf.experiments))


def costs_and_arms(view: ExperimentView) -> None:
    for measure, pair, question, curves in charts(view):
        draw("results.chart_heading", measure)
        draw_chart(view.plan.arms, curves, view.questions, (*pair, question) if question else None, measure)
        draw("results.caption", view, pair, question, measure)
    draw("results.arms", view, strokes(view.plan.arms))


def one_page(items: Sequence[T], size: int, key: str) -> Sequence[T]:
    pages = max(1, math.ceil(len(items) / size))
    page = hidden_unless(pages > 1, key).pagination(pages, key=key, bind=IN_ADDRESS)
    return items[(page - 1) * size : page * size]
