"""The one way that text reaches the page.

Streamlit reads Markdown in labels, captions and table cells, so no text from a ledger or a visitor goes to
any of those. It goes into a template, which escapes it, and then to `st.html`, which reads no Markdown.
"""

import re
import shlex
from datetime import UTC, datetime
from fractions import Fraction
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import DictLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ledger_core.experiment import wording
from ledger_core.experiment.checks import kind_of
from ledger_core.experiment.figures import MEASURES, counted, elapsed, hundredths, money, rounded
from ledger_core.projections.figures import cost_checks
from ledger_core.recording.plans import plan_toml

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


def _address(experiment: str, question: int | None = None) -> str:
    parameters = {"experiment": experiment, **({"question": question} if question else {})}
    return "?" + urlencode(parameters, safe="/", errors="replace")


_templates = Environment(
    loader=PackageLoader("ledger_core.render"),
    autoescape=True,
    finalize=as_text,
    undefined=StrictUndefined,
    auto_reload=False,
)
_templates.globals.update(
    checker="this page",
    wording=wording,
    kind_of=kind_of,
    cost_checks=cost_checks,
    fraction=Fraction,
    measures=MEASURES,
)
_templates.filters.update(
    number="{:,}".format,
    counted=counted,
    elapsed=elapsed,
    hundredths=hundredths,
    money=money,
    times=lambda ratio: f"{rounded(Fraction(ratio), 2, [Fraction(1)])} times",
    moment=_moment,
    folder=_folder,
    shell=lambda path: shlex.quote(str(path)),
    toml=plan_toml,
    address=_address,
    percent=lambda share: f"{rounded(100 * Fraction(share), 1, [Fraction(100)])}%",
)


def render(macro: str, *values: object) -> str:
    """`macro` is TEMPLATE.MACRO."""
    template, name = macro.split(".")
    return str(getattr(_templates.get_template(f"{template}.html").module, name)(*values))


def environment(sources: dict[str, str]) -> Environment:
    """The same escaping and filters, over other templates."""
    return _templates.overlay(loader=DictLoader(sources))


def style() -> str:
    return (files("ledger_core.render") / "paper.css").read_text(encoding="utf-8")
