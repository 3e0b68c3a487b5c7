"""Draws a report from its facts, with the layout of the release that wrote it."""

import json
from functools import cache

from jinja2 import DictLoader, Template
from markupsafe import Markup

from ledger_core.render import markup, report_v1
from ledger_core.render.facts import Facts
from ledger_core.render.report.layout import TEMPLATE, Layout
from ledger_core.render.report.sentences import Sentences


def draw(facts: Facts, layout: Layout, sentences: Sentences) -> str:
    facts = json.loads(json.dumps(facts, ensure_ascii=False))  # A copy, which can hold no live object.
    for each in (facts["experiment"], *facts["experiment"]["other_pilots"], *facts["carried"]):
        each["cautions"] = [caution for caution in each["cautions"] if caution["kind"] in layout.cautions]
    if layout.format == 1:
        values = report_v1.values(facts, sentences.say)
    else:
        sentences.reword(facts)
        values = {"report": facts}
    template = _compiled(layout.format, *layout.templates.items())
    drawn = template.render(values, release=layout.release, style=Markup(layout.style))
    return drawn.lstrip().replace("\r", "&#13;") + "\n"


@cache
def _compiled(version: int, *sources: tuple[str, str]) -> Template:
    """Compiling takes longer than checking a small report."""
    if version == 1:
        filters, names = report_v1.FILTERS, report_v1.GLOBALS
    else:
        # The page has an address for each experiment. Here a link leads to the list of those carried.
        filters = markup.FILTERS | {"address": lambda *_: "#carried"}
        names = markup.GLOBALS | {"checker": "the report command"}
    return markup.environment(DictLoader(dict(sources)), filters, names).get_template(TEMPLATE)
