"""The one way that text reaches the page.

Streamlit reads Markdown in labels, captions and table cells, so no text from a ledger or a visitor goes to
any of those. It goes into a template, which escapes it, and then to `st.html`, which reads no Markdown.
"""

import re
import shlex
from datetime import UTC, datetime
from decimal import Decimal
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ledger_core import plan_toml
from ledger_core.experiment import wording

# Control characters, lone surrogates, and the marks that reorder the text around them.
_UNSEEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def as_text(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    visible = _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], str(value))
    # Streamlit dedents HTML, which would change a text's own lines.
    return escape(visible).replace("\n", Markup("&#10;"))


def _moment(time: str | datetime) -> str:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _folder(path: Path) -> Path:
    """A visitor needs the ledger's place in the project, not the host's folders."""
    return Path(*path.parts[-2:]) if path.is_absolute() else path


_templates = Environment(
    loader=PackageLoader("ledger_core.page"),
    autoescape=True,
    finalize=as_text,
    undefined=StrictUndefined,
    auto_reload=False,
)
_templates.globals["wording"] = wording
_templates.filters.update(
    number="{:,}".format,
    counted=lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
    hundredths=lambda share: f"{(Decimal(share) * 100).normalize():f}",
    moment=_moment,
    folder=_folder,
    shell=lambda path: shlex.quote(str(path)),
    toml=plan_toml,
    address=lambda experiment: "?" + urlencode({"experiment": experiment}, safe="/", errors="replace"),
)


def render(macro: str, *values: object) -> str:
    """`macro` is TEMPLATE.MACRO."""
    template, name = macro.split(".")
    return str(getattr(_templates.get_template(f"{template}.html").module, name)(*values))


def draw(macro: str, *values: object) -> None:
    show(render(macro, *values))


def show(rendered: str) -> None:
    st.html(f'<div class="paper">{rendered}</div>')


def asset(name: str) -> str:
    return (files("ledger_core.page") / name).read_text(encoding="utf-8")
