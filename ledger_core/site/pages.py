"""Every file of a site. The ledgers are read as the page reads them, with no private text."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup

from ledger_core.browser import estimating
from ledger_core.browser.checker import checker_page
from ledger_core.designs.specialists.pasted import MOST_BYTES, MOST_FILES
from ledger_core.errors import BadInput, LedgerError, Refused
from ledger_core.reading.broken import sign_of_an_attempt
from ledger_core.reading.calibration import calibration_of, calibration_runs
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.reading.withheld import why_not_alone
from ledger_core.render import downloads, facts, front, questions
from ledger_core.render.archive import bearing_on, folder_for, zipped
from ledger_core.render.choices import QuestionFilter, current, disagreeing, newest_first, options, searchable
from ledger_core.render.markup import STANDING_ALONE, renderer, source
from ledger_core.render.report.writing import write_report
from ledger_core.site.addresses import FRONT, QUESTIONS_IN_A_FILE, Addresses, archive_name

MOST_REPORTS = 20
"""Each carries its whole ledger, and verifies it again."""

File = tuple[str, bytes]

_log = logging.getLogger(__name__)


class Link(NamedTuple):
    label: str
    path: str
    saved_as: str


class Site:
    def __init__(self, shown: ShownLedgers, now: datetime) -> None:
        self._shown, self._now, self._experiments = shown, now, shown.experiments
        self._addresses = Addresses(self._experiments)
        self._render = renderer(self._addresses, checker="the command that wrote this site", is_static=True)
        labelled = (view.id for view in newest_first(current(self._experiments)) if view.label)
        self._reported = [*labelled][:MOST_REPORTS]
        self._archives: set[str] = set()

    def files(self, runtime: str) -> Iterator[File]:
        """Those of no experiment. `runtime` is what `runtime.script` gives."""
        styles = [*map(source, (*STANDING_ALONE, "lists.css")), _asset("site.css")]
        yield "site.css", "".join(styles).encode()
        yield "site.js", "\n".join(map(_asset, ("lists.js", "estimator.js"))).encode()
        yield "python.js", runtime.encode()
        yield "checker.html", checker_page(runtime)
        opening = front.opening(self._shown.ledgers)
        yield self._page(FRONT, opening["headline"], self._render("site.front_page", self._front(opening)))

    def files_of(self, view: ExperimentView) -> Iterator[File]:
        ledgers = downloads.in_sight(self._shown, view)
        needed = bearing_on(view, ledgers)
        broken = {
            each.name: sign_of_an_attempt(view, each.name, each.folder)
            for each in ledgers
            if each.failure and view.label
        }
        needs_others = why_not_alone(view) if view.label else None
        offers = downloads.exports(view)
        if not (needs_others or any(broken.values())) and (report := self._report(view, needed)):
            offers = {downloads.REPORT: ("report.html", lambda: report), **offers}
        links = []
        for label, (name, make) in offers.items():
            links.append(Link(label, self._addresses.beside(view.id, name), f"{view.name}-{name}"))
            yield links[-1].path, make()
        folder = archive_name(needed)
        archive = Link(downloads.LEDGERS, f"ledgers/{folder}.zip", f"{folder_for(view)}.zip")
        if folder not in self._archives:
            self._archives.add(folder)
            yield archive.path, zipped(needed, folder)
        offered = {
            "downloads": (view, broken, needs_others, downloads.REPORT in offers),
            "links": [*links, archive],
            "archive": archive,
            "receipts": (*front.grouped(needed, view), view, folder),
        }
        yield from self._experiment_pages(view, offered)
        yield from self._question_pages(view)

    def _report(self, view: ExperimentView, ledgers: Sequence[LedgerView]) -> bytes | None:
        if view.id not in self._reported:
            return None
        try:
            return write_report(view, [(each.name, each.folder) for each in ledgers]).html
        except LedgerError as error:
            _log.warning("%s gets no report: %s", view.id, error)
            return None

    def _experiment_pages(self, view: ExperimentView, offered: facts.Facts) -> Iterator[File]:
        told = offered | {
            "written": self._now.isoformat(),
            "facts": facts.experiment(view, self._experiments, self._now),
            "questions": list(self._listed_questions(view)),
            "tags": questions.tags_of(view),
            "series_address": view.series and self._addresses.of_series.get(view.series.latest),
        }
        body = self._render("site.experiment_page", view, told)
        for path in filter(None, (self._addresses(view.id), self._addresses.of_series.get(view.id))):
            yield self._page(path, view.name, body)

    def _page(self, path: str, title: str, body: str) -> File:
        base = "../" * path.count("/") + FRONT
        return path, self._render("site.page", title, base, Markup(body)).lstrip().encode()

    def _front(self, opening: facts.Facts) -> facts.Facts:
        shown, now, listed = self._shown, self._now, current(self._experiments)
        try:
            featured = front.featured(shown, now)
        except LedgerError as error:
            raise BadInput(f"SCIENCE_ENGINE_FEATURED: {error}") from None
        lists = [listed, self._experiments] if len(listed) < len(self._experiments) else [listed]
        return {
            "written": now.isoformat(),
            "opening": opening,
            "shown": shown,
            "overview": front.overview(shown.ledgers, now),
            "featured": featured,
            "options": options(listed, now),
            "lists": [
                [self._rows(family) for family in front.in_order(shown.ledgers, each)] for each in lists
            ],
            "queue": front.rows(front.queued(self._experiments), now),
            "estimator": self._estimator(),
            "receipts": front.grouped(shown.ledgers),
        }

    def _rows(self, family: Sequence[ExperimentView]) -> list[facts.Facts]:
        rows = zip(front.rows(family, self._now), family, strict=True)
        return [row | {"searchable": searchable(view, self._now)._asdict()} for row, view in rows]

    def _estimator(self) -> facts.Facts | None:
        runs = {}
        for view in calibration_runs(self._shown):
            with suppress(Refused):  # It lacks a call of its design.
                runs[view.id] = estimating.as_text(calibration_of(view))
        if not runs:
            return None
        taken = sorted({view.name for view in self._experiments})
        return {
            "runs": runs,
            "taken": taken,
            "boxes": estimating.Form.model_fields,
            "limits": (MOST_BYTES // 1_000_000, MOST_FILES),
            "first": Markup(estimating.estimated(next(iter(runs.values())), taken, "", {}).html),
        }

    def _listed_questions(self, view: ExperimentView) -> Iterator[facts.Facts]:
        differing = set(disagreeing(view))
        for number in range(1, view.questions + 1):
            yield facts.question(view, number) | {"is_disputed": number in differing}

    def _question_pages(self, view: ExperimentView) -> Iterator[File]:
        listed = facts.listed(view, self._now)
        for first in range(1, view.questions + 1, QUESTIONS_IN_A_FILE):
            numbers = range(first, min(first + QUESTIONS_IN_A_FILE, view.questions + 1))
            loading = [None] * (first == 1 and None in view.calls_by_question)
            opened = [questions.opened(view, number) for number in (*loading, *numbers)]
            body = self._render("site.questions_page", view, listed, numbers, opened, QuestionFilter())
            title = f"{view.name}: questions {first:,} to {numbers[-1]:,}"
            yield self._page(self._addresses.of_questions(view.id, first), title, body)


def _asset(name: str) -> str:
    return (files("ledger_core.site") / name).read_text(encoding="utf-8")
