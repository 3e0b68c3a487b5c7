"""The one way that text reaches the page.

Streamlit reads Markdown in labels, captions and table cells, so no text from a ledger or a visitor goes to
any of those. It goes into a template, which escapes it, and then to `st.html`, which reads no Markdown.
"""

import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import BaseLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ledger_core.render.plot import plot
from ledger_core.rules.series import short_id
from ledger_core.wording.figures import (
    MEASURES,
    counted,
    elapsed,
    hundredths,
    money,
    points,
    rounded,
    three_figures,
)

STANDING_ALONE = ("paper.css", "decision.css", "series.css", "report/report.css")
"""The styles of a page that is not Streamlit's."""

# Control characters, lone surrogates, and the marks that reorder the text around them.
_UNSEEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_text(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    visible = _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], str(value))
    # Streamlit dedents HTML, which would change a text's own lines.
    return escape(visible).replace("\n", Markup("&#10;"))


def _address(experiment: str, question: int | None = None) -> str:
    parameters = {"experiment": experiment, **({"question": question} if question else {})}
    return "?" + urlencode(parameters, safe="/", errors="replace")


GLOBALS: dict[str, Any] = {
    "checker": "this page",
    "is_static": False,
    "measures": MEASURES,
    "fraction": Fraction,
    "plot": plot,
}
FILTERS: dict[str, Callable[..., Any]] = {
    "number": "{:,}".format,
    "counted": counted,
    "elapsed": lambda seconds: elapsed(timedelta(seconds=seconds)),
    "hundredths": hundredths,
    "money": money,
    "three_figures": lambda amount: three_figures(Fraction(amount)),
    "points": points,
    "times": lambda ratio: f"{rounded(Fraction(ratio), 2, [Fraction(1)])} times",
    "percent": lambda share: f"{rounded(100 * Fraction(share), 1, [Fraction(100)])}%",
    "moment": lambda time: f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M} UTC",
    "shell": lambda path: shlex.quote(str(path)),
    "short": short_id,
    "address": _address,
}
"""Sent reports are drawn again with these. To show a figure another way, add a filter."""


def environment(loader: BaseLoader, filters: dict[str, Any], names: dict[str, Any]) -> Environment:
    made = Environment(
        loader=loader, autoescape=True, finalize=as_text, undefined=StrictUndefined, auto_reload=False
    )
    made.filters.update(filters)
    made.globals.update(names)
    return made


def renderer(address: Callable[..., str | None] = _address, **names: object) -> Callable[..., str]:
    """`address` gives the link to an experiment or one of its questions, or None where there is none."""
    templates = environment(
        PackageLoader("ledger_core.render"), FILTERS | {"address": address}, GLOBALS | names
    )

    def render(macro: str, *values: object) -> str:
        """`macro` is TEMPLATE.MACRO."""
        template, name = macro.split(".")
        return str(getattr(templates.get_template(f"{template}.html").module, name)(*values))

    return render


render = renderer()


def source(name: str) -> str:
    return (files("ledger_core.render") / name).read_text(encoding="utf-8")
