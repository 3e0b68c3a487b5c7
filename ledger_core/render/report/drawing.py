"""What is shown. It follows from the ledgers and the layout: from no clock, setting or private text."""

from typing import Any

from jinja2.bccache import Bucket, BytecodeCache
from markupsafe import Markup

from ledger_core.projections.experiment import ExperimentView
from ledger_core.projections.library import Library
from ledger_core.render.chart import strokes
from ledger_core.render.choices import arms_like, charts, other_pilots
from ledger_core.render.markup import environment
from ledger_core.render.questions import disagreeing
from ledger_core.render.report.layout import TEMPLATE, Layout
from ledger_core.render.report.plot import plot
from ledger_core.render.report.sentences import Sentences


class _Compiled(BytecodeCache):
    """Compiling takes longer than checking a small report. Jinja drops an entry whose source differs."""

    def __init__(self) -> None:
        self._kept: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._kept.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._kept[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _Compiled()


def draw(library: Library, view: ExperimentView, layout: Layout, sentences: Sentences) -> str:
    templates = environment(layout.templates)
    templates.bytecode_cache = _COMPILED
    lookup = templates.getattr

    def read(obj: Any, attribute: str) -> Any:
        if isinstance(obj, ExperimentView) and attribute == "is_overdue":
            return lambda: False  # It would depend on the day of the check.
        if isinstance(obj, ExperimentView) and attribute == "cautions":
            return [each for each in obj.cautions if each.kind in layout.cautions]
        return sentences.read(obj, attribute, lookup(obj, attribute))

    templates.getattr = read  # type: ignore[method-assign]
    # The page has an address for each experiment. Here a link leads to the list of those carried.
    templates.filters = {**templates.filters, "address": lambda *_, **__: "#carried"}
    templates.globals = {**templates.globals, "checker": "the report command"}
    drawn = templates.get_template(TEMPLATE).render(
        view=view,
        ledgers=library.ledgers,
        release=layout.release,
        style=Markup(layout.style),
        strokes=strokes,
        plot=plot,
        disagreeing=disagreeing,
        arms_like=arms_like,
        charts=charts,
        other_pilots=other_pilots,
    )
    return drawn.lstrip().replace("\r", "&#13;") + "\n"
