"""What a report needs besides its ledgers, to be drawn again. None of it is signed.

A layout is code: one that a file carries is used only if it is this release's own, or is in `layouts.txt`.
"""

import hashlib
import json
from functools import cache

from jinja2 import Environment, meta
from pydantic import BaseModel, ConfigDict, Field

from ledger_core import release
from ledger_core.reading.cautions import KINDS
from ledger_core.render import facts
from ledger_core.render.markup import source
from ledger_core.render.report.sentences import Kept

TEMPLATE = "report.html"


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
        templates=_with_imports(TEMPLATE),
        style=source("paper.css") + source("report/report.css"),
        cautions=list(KINDS),
        format=facts.VERSION,
        wording=facts.WORDING,
    )


def is_known(layout: Layout) -> bool:
    return layout.digest in listed() or layout == current()


def listed() -> set[str]:
    return {line.split()[0] for line in source("report/layouts.txt").splitlines() if line[:1].isalnum()}


@cache
def _with_imports(name: str) -> dict[str, str]:
    sources = {name: source(f"templates/{name}")}
    for imported in meta.find_referenced_templates(Environment().parse(sources[name])):
        sources |= _with_imports(str(imported))
    return dict(sorted(sources.items()))
