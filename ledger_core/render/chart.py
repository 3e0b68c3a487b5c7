"""Cumulative cost, a line for each arm."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ledger_core.schema.plan import Arm
from ledger_core.schema.rule import Measure
from ledger_core.wording.figures import priced_in

# Altair and pandas are slow to load, and checking a report needs only the strokes.
if TYPE_CHECKING:
    import pandas as pd

MOST_POINTS = 300
HEIGHT = 370
LABEL_HEIGHT = 16
LONGEST_LABEL = 14
"""With a longer name there is no room beside the lines, and only the key names them."""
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
    ("lookup", "everything"): Stroke("#00916a", (14, 4)),
}
_PALETTE = (*_BY_DESIGN.values(), Stroke("#b58200", (4, 4)))


def strokes(arms: Sequence[Arm]) -> dict[str, Stroke]:
    designs = [(arm.kind, arm.cache) for arm in arms]
    if len(set(designs)) == len(arms) and set(designs) <= _BY_DESIGN.keys():
        return {arm.name: _BY_DESIGN[arm.kind, arm.cache] for arm in arms}
    size = len(_PALETTE)
    return {  # Past the palette's end, each colour comes back with other dashes.
        arm.name: Stroke(_PALETTE[n % size].colour, _PALETTE[(n + n // size) % size].dashes)
        for n, arm in enumerate(arms)
    }


class Scale(NamedTuple):
    title: str
    ticks: str
    values: str


# The formats are d3's.
SCALES: dict[Measure, Scale] = {
    "tokens": Scale("Tokens", "~s", ",d"),
    "processed_tokens": Scale("Processed tokens", "~s", ",d"),
    "price": Scale("Price", ",.3~r", ",.6~r"),
    "time": Scale("Seconds in calls", ",.3~r", ",.3f"),
}

Curves = Mapping[str, Sequence[float]]
Crossing = tuple[str, str, int]
"""An arm, its baseline, and the question from which it stays under."""


def spec(
    arms: Sequence[Arm],
    curves: Curves,
    questions: int,
    crossing: Crossing | None,
    measure: Measure = "processed_tokens",
    currency: str | None = None,
) -> dict[str, Any]:
    """In Vega-Lite."""
    return {
        **deepcopy(_spec(tuple(strokes(arms).items()), measure, currency)),
        "datasets": datasets(arms, curves, questions, crossing),
    }


def datasets(
    arms: Sequence[Arm], curves: Curves, questions: int, crossing: Crossing | None
) -> dict[str, "pd.DataFrame"]:
    import pandas as pd

    styles = strokes(arms)
    begun = {name: curve for name, curve in curves.items() if len(curve) > 1 or curve[0]}
    top = max(curve[-1] for curve in curves.values()) * 1.04
    ends = {len(curve) - 1 for curve in curves.values()}
    kept = {*range(0, max(ends), math.ceil(questions / MOST_POINTS)), *ends, crossing[2] if crossing else 0}
    shown = sorted(kept)
    lines: dict[str, Sequence[float]] = {"question": shown}
    for position, name in enumerate(styles):
        curve = begun.get(name, ())
        lines[_column(position)] = [
            curve[question] if question < len(curve) else math.nan for question in shown
        ]
    labels = [
        (len(curves[name]) - 1, height, name, styles[name].colour)
        for name, height in _label_heights(begun, top).items()
        if max(map(len, curves)) <= LONGEST_LABEL
    ]
    marks = []
    if crossing:
        arm, baseline, question = crossing
        pair = f"{arm} stays under {baseline}|" * (max(len(arm), len(baseline)) <= LONGEST_LABEL)
        words = f"{pair}from question {question:,}"
        marks.append(
            (question, curves[arm][question], words, styles[arm].colour, top, question > questions / 2)
        )
    columns = ["question", "tokens", "words", "colour"]
    return {
        "lines": pd.DataFrame(lines),
        "labels": pd.DataFrame(labels, columns=columns),
        "crossing": pd.DataFrame(marks, columns=[*columns, "top", "late"]),
        "extent": pd.DataFrame({"question": [0, questions], "tokens": [0, top]}),
    }


@lru_cache(maxsize=32)
def _spec(styles: tuple[tuple[str, Stroke], ...], measure: Measure, currency: str | None) -> dict[str, Any]:
    """The chart without its data. Altair is slow to build one, and a moved slider changes only the data."""
    import altair as alt

    scale = SCALES[measure]._replace(title=priced_in(currency)) if currency else SCALES[measure]
    x = alt.X("question:Q", title="Questions answered").scale(nice=False)
    x = x.axis(tickMinStep=1, tickCount=8, grid=False, format=",d")

    def y(field: str) -> alt.Y:
        tokens = alt.Y(f"{field}:Q", title=scale.title).scale(nice=False)
        return tokens.axis(
            format=scale.ticks, tickCount=5, labelExpr="datum.value ? datum.label : '0'", labelFlush=False
        )

    lines, labels, crossing, extent = (
        alt.Chart(alt.NamedData(name)).encode(x) for name in ("lines", "labels", "crossing", "extent")
    )
    colour = alt.Color("colour:N", scale=None)
    nearest = alt.selection_point("nearest", nearest=True, on="pointerover", clear="pointerout", empty=False)
    tooltips = [alt.Tooltip("question:Q", title="Question")]
    layers = [extent.mark_point(opacity=0, aria=False).encode(y("tokens"))]
    for position, (name, stroke) in enumerate(styles):
        line = lines.mark_line(color=stroke.colour, strokeDash=stroke.dashes, strokeWidth=2)
        layers.append(line.encode(y(_column(position))))
        tooltips.append(alt.Tooltip(f"{_column(position)}:Q", title=name, format=scale.values))
    layers += [
        labels.mark_text(align="left", dx=7, fontSize=13, fontWeight=600).encode(
            y("tokens"), colour, text="words:N"
        ),
        crossing.mark_rule(color=GREY, strokeWidth=0.7, y2Offset=-30).encode(y("tokens"), y2="top:Q"),
        crossing.mark_circle(size=70, opacity=1).encode(y("tokens"), colour),
        crossing.mark_text(
            align=alt.ExprRef("datum.late ? 'right' : 'left'"),
            dx=alt.ExprRef("datum.late ? -6 : 6"),
            dy=-30,
            baseline="top",
            lineBreak="|",
            color=GREY,
            fontSize=13,
        ).encode(y("top"), text="words:N"),
        lines.mark_rule(color=GREY, aria=False)
        .encode(opacity=alt.when(nearest).then(alt.value(0.5)).otherwise(alt.value(0)), tooltip=tooltips)
        .add_params(nearest),
    ]
    description = f"{scale.title}, cumulative, for each arm. The table that follows gives the totals."
    return alt.layer(*layers).properties(height=HEIGHT, description=description).to_dict()


def _column(position: int) -> str:
    """Vega would read an arm's own name as a path."""
    return f"arm{position}"


def _label_heights(curves: Curves, top: float) -> dict[str, float]:
    """At each line's end, pushed apart where two would overlap."""
    heights: dict[str, float] = {}
    below: dict[int, float] = {}
    for name in sorted(curves, key=lambda name: curves[name][-1]):
        end = len(curves[name])
        heights[name] = max(curves[name][-1], below.get(end, -math.inf) + top * LABEL_HEIGHT / (HEIGHT - 110))
        below[end] = heights[name]
    return heights
