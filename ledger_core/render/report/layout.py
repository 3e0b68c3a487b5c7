"""Draws a report from its facts, with the layout of the release that wrote it. No layout is signed.

A layout is code: one that a file carries is used only if it is this release's own, or is in `layouts.txt`.
"""

import hashlib
import json
from functools import cache

from jinja2 import DictLoader, Environment, Template, meta
from markupsafe import Markup
from pydantic import BaseModel, ConfigDict, Field

from ledger_core import release
from ledger_core.reading.cautions import KINDS
from ledger_core.render import facts, markup, report_v1
from ledger_core.render.report.sentences import Kept, Sentences

_TEMPLATE = "report.html"


class Layout(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    release: str
    templates: dict[str, str]
    style: str
    cautions: list[str]
    """The kinds that its release knew."""
    format: int = 1
    wording: int = 1

    @property
    def digest(self) -> str:
        fields = self.model_dump(exclude_unset=True)  # A field added later leaves old digests as they are.
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


class Manifest(BaseModel):
    model_config = ConfigDict(strict=True)

    format: int = Field(le=facts.VERSION)
    experiment: str
    """LEDGER/EXPERIMENT."""
    layout: Layout
    sentences: Kept


def current() -> Layout:
    return Layout(
        release=release.RELEASE,
        templates=_with_imports(_TEMPLATE),
        style="".join(map(markup.source, markup.STANDING_ALONE)),
        cautions=list(KINDS),
        format=facts.VERSION,
        wording=facts.WORDING,
    )


def is_known(layout: Layout) -> bool:
    return layout.digest in listed() or layout == current()


def listed() -> set[str]:
    lines = markup.source("report/layouts.txt").splitlines()
    return {line.split()[0] for line in lines if line[:1].isalnum()}


def draw(report: facts.Facts, layout: Layout, sentences: Sentences) -> str:
    report = json.loads(json.dumps(report, ensure_ascii=False))  # A copy, which can hold no live object.
    for each in (report["experiment"], *report["experiment"]["other_pilots"], *report["carried"]):
        each["cautions"] = [caution for caution in each["cautions"] if caution["kind"] in layout.cautions]
    told = report["experiment"]["decision"]
    newer = set(KINDS) - set(layout.cautions)
    told["cautions"] = [caution for caution in told["cautions"] if caution["kind"] not in newer]
    if layout.format == 1:
        values = report_v1.values(report, sentences.say)
    else:
        sentences.reword(report)
        values = {"report": report}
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
    return markup.environment(DictLoader(dict(sources)), filters, names).get_template(_TEMPLATE)


@cache
def _with_imports(name: str) -> dict[str, str]:
    sources = {name: markup.source(f"templates/{name}")}
    for imported in meta.find_referenced_templates(Environment().parse(sources[name])):
        sources |= _with_imports(str(imported))
    return dict(sorted(sources.items()))
