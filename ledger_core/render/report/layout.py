"""The templates and style that a report was drawn with.

A report carries its layout, so that a later release can draw it again. A layout is code: one that a file
carries is used only if it is this release's own, or its digest is in `layouts.txt`.
"""

import hashlib
import json
from functools import cache
from importlib.resources import files

from jinja2 import meta
from pydantic import BaseModel, ConfigDict

from ledger_core import release
from ledger_core.projections.cautions import KINDS
from ledger_core.render.markup import environment

TEMPLATE = "report.html"


class Layout(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)

    release: str
    templates: dict[str, str]
    style: str
    cautions: list[str]
    """The kinds that its release knew."""

    @property
    def digest(self) -> str:
        fields = self.model_dump(exclude_unset=True)  # A field added later leaves old digests as they are.
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()

    @property
    def is_known(self) -> bool:
        return self == current() or self.digest in listed()

    @property
    def is_of_another_release(self) -> bool:
        return self.release != release.RELEASE


def current() -> Layout:
    style = _source("paper.css") + _source("report/report.css")
    return Layout(
        release=release.RELEASE, templates=_with_imports(TEMPLATE), style=style, cautions=list(KINDS)
    )


def listed() -> set[str]:
    return {line.split()[0] for line in _source("report/layouts.txt").splitlines() if line[:1].isalnum()}


def _source(name: str) -> str:
    return (files("ledger_core.render") / name).read_text(encoding="utf-8")


@cache
def _with_imports(name: str) -> dict[str, str]:
    source = _source(f"templates/{name}")
    sources = {name: source}
    for imported in meta.find_referenced_templates(environment({}).parse(source)):
        sources |= _with_imports(str(imported))
    return dict(sorted(sources.items()))
