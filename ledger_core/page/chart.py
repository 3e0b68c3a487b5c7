"""Cumulative processed tokens, a line for each arm."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import altair as alt
import pandas as pd
import streamlit as st

from ledger_core.experiment.models.plan import Arm

MOST_POINTS = 300
HEIGHT = 370
LABEL_HEIGHT = 16
LONGEST_LABEL = 14
GREY = "#828282"


class Stroke(NamedTuple):
    colour: str
    dashes: tuple[int, ...] = ()


# After Okabe and Ito, in shades that hold on white and on black. The dashes say the same without colour.
_BY_DESIGN = {
    ("generalist", "previous"): Stroke("#d55e00", (8, 3)),
    ("specialists", "everything"): Stroke("#2585c4"),
    ("specialists", "nothing"): Stroke(GREY, (2, 3)),
    ("generalist", "everything"): Stroke("#b0619b", (9, 3, 2, 3)),
}
_PALETTE = (*_BY_DESIGN.values(), Stroke("#00916a", (14, 4)), Stroke("#b58200", (4, 4)))


def strokes(arms: Sequence[Arm]) -> dict[str, Stroke]:
    designs = [(arm.kind, arm.cache) for arm in arms]
    if len(set(designs)) == len(arms) and set(designs) <= _BY_DESIGN.keys():
        return {arm.name: _BY_DESIGN[arm.kind, arm.cache] for arm in arms}
    return dict(zip((arm.name for arm in arms), cycle(_PALETTE), strict=False))


def draw_chart(
    arms: Sequence[Arm],
    curves: Mapping[str, Sequence[int]],
    questions: int,
    crossing: tuple[str, str, int] | None,
) -> None:
    st.altair_chart(cumulative_chart(arms, curves, questions, crossing), width="stretch")


def cumulative_chart(
    arms: Sequence[Arm],
    curves: Mapping[str, Sequence[int]],
    questions: int,
    crossing: tuple[str, str, int] | None,
) -> Any:
    """`crossing` is an arm, its baseline, and the question from which it stays under."""
    curves = {name: curve for name, curve in curves.items() if len(curve) > 1 or curve[0]}
    top = max((curve[-1] for curve in curves.values()), default=0) * 1.04 or 1
    ends = {len(curve) - 1 for curve in curves.values()}
    kept = {
        *range(0, questions + 1, math.ceil(questions / MOST_POINTS)),
        *ends,
        crossing[2] if crossing else 0,
    }
    shown = sorted(question for question in kept if question <= max(ends, default=0))
    # A column for each arm, named by its position: Vega would read an arm's own name as a path.
    columns = {name: f"arm{position}" for position, name in enumerate(curves)}
    table = pd.DataFrame({"question": shown})
    for name, curve in curves.items():
        table[columns[name]] = [curve[question] if question < len(curve) else math.nan for question in shown]

    x = alt.X(
        "question:Q",
        title="Questions answered",
        scale=alt.Scale(domain=[0, questions], nice=False),
        axis=alt.Axis(tickMinStep=1, tickCount=min(8, questions), grid=False, format=",d"),
    )

    def y(field: str) -> alt.Y:
        axis = alt.Axis(
            format="~s", tickCount=4, labelExpr="datum.value ? datum.label : '0'", labelFlush=False
        )
        return alt.Y(
            f"{field}:Q", title="Processed tokens", scale=alt.Scale(domain=[0, top], nice=False), axis=axis
        )

    def text(question: int, tokens: float, words: str, **style: Any) -> Any:
        label = alt.Chart(pd.DataFrame({"question": [question], "tokens": [tokens], "words": [words]}))
        return label.mark_text(**{"fontSize": 13, "align": "left", **style}).encode(
            x, y("tokens"), text="words:N"
        )

    base, layers, styles = alt.Chart(table), [], strokes(arms)
    labels = {
        name: name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 1]}…" for name in curves
    }
    for name, height in _label_heights(curves, top).items():
        colour, dashes = styles[name]
        layers.append(
            base.mark_line(color=colour, strokeDash=dashes, strokeWidth=2).encode(x, y(columns[name]))
        )
        layers.append(text(len(curves[name]) - 1, height, labels[name], color=colour, dx=7, fontWeight=600))
    if crossing:
        arm, baseline, question = crossing
        mark = alt.Chart(
            pd.DataFrame({"question": [question], "tokens": [curves[arm][question]], "top": [top]})
        )
        layers.append(
            mark.mark_rule(color=GREY, strokeWidth=0.7, y2Offset=-30).encode(x, y("tokens"), y2="top:Q")
        )
        layers.append(mark.mark_circle(color=styles[arm].colour, size=70, opacity=1).encode(x, y("tokens")))
        side = {"dx": 6} if question <= questions / 2 else {"dx": -6, "align": "right"}
        words = f"{labels[arm]} stays under {labels.get(baseline, baseline)}|from question {question:,}"
        layers.append(text(question, top, words, color=GREY, baseline="top", dy=-30, lineBreak="|", **side))
    nearest = alt.selection_point("nearest", nearest=True, on="pointerover", clear="pointerout", empty=False)
    tooltips = [alt.Tooltip(f"{column}:Q", title=name, format=",d") for name, column in columns.items()]
    opacity = alt.when(nearest).then(alt.value(0.5)).otherwise(alt.value(0))
    layers.append(
        base.mark_rule(color=GREY)
        .encode(x, opacity=opacity, tooltip=[alt.Tooltip("question:Q", title="Question"), *tooltips])
        .add_params(nearest)
    )
    description = "Cumulative processed tokens for each arm. The table that follows gives the totals."
    return alt.layer(*layers).properties(height=HEIGHT, description=description)


def _label_heights(curves: Mapping[str, Sequence[int]], top: float) -> dict[str, float]:
    """At each line's end, pushed apart where two would overlap."""
    heights: dict[str, float] = {}
    below: dict[int, float] = {}
    for name in sorted(curves, key=lambda name: curves[name][-1]):
        end = len(curves[name])
        heights[name] = max(curves[name][-1], below.get(end, -math.inf) + top * LABEL_HEIGHT / (HEIGHT - 110))
        below[end] = heights[name]
    return heights
