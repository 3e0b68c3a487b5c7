"""Makes a report. It is drawn from a copy of what it carries, as a reader's check will draw it again."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger_core.audit.private import openable
from ledger_core.audit.texts import Texts
from ledger_core.chain.folder import forks_of, line_files
from ledger_core.errors import LedgerError, Refused
from ledger_core.reading.broken import sign_of_an_attempt
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledgers import Carried, LedgerSet
from ledger_core.reading.withheld import why_not_alone
from ledger_core.render import facts
from ledger_core.render.report import container, layout
from ledger_core.render.report.sentences import Sentences
from ledger_core.schema.privacy import with_named_tags
from ledger_core.store.private import TO_MERGE, Lookup

Folders = Iterable[tuple[str, Path]]
"""Ledgers, by name: the experiment's, and all those in which to look for other attempts."""

MOST_RUNS = 20
MOST_BYTES_OF_EARLIER_RUNS = 50_000_000
"""A report carries no more of a series, since its reader audits all that it carries."""
_BOUNDS = (
    f"It lacks some earlier runs of the series, and says so. A report carries at most {MOST_RUNS} runs and "
    f"{MOST_BYTES_OF_EARLIER_RUNS // 10**6} MB of them. If this run's texts are private, it stops at one "
    "whose texts are public."
)
_BROKEN = "no report is made while a ledger that may hold other attempts fails"


@dataclass(frozen=True)
class WrittenReport:
    html: bytes
    contents: list[str]
    """Sentences that say what it holds."""


def write_report(view: ExperimentView, folders: Folders) -> WrittenReport:
    """With no private text, and no text of another experiment."""
    with drafted(view, folders) as draft:
        return draft.write({})


def texts_to_carry(view: ExperimentView, lookup: Lookup, *, every: bool) -> Carried:
    """The names of its tags, if they are at hand; or `every` private text that `disclose` would publish."""
    if view.plan.publish_texts:
        return {}
    wanted = openable(view.read_events())
    if not every:
        wanted = [digest for digest in view.tag_digests() if digest in wanted]
    found = {digest: text for digest in wanted if (text := lookup(digest))}
    if every and (missing := len(wanted) - len(found)):
        raise Refused(
            f"{missing:,} of {view.id}'s private texts are not at hand, so no report was written. {TO_MERGE}"
        )
    return found


@contextmanager
def drafted(view: ExperimentView, folders: Folders) -> Iterator["Draft"]:
    named = dict(folders)
    named = {fork.name: fork for fork in forks_of(named[view.ledger])} | named
    with TemporaryDirectory(prefix="science-engine-") as scratch:
        copies = LedgerSet(scratch, only=view.id, runs="latest", carried={} if view.unseen else None)
        failures = _verified_copies(named, copies)
        for name, failure in failures.items():
            if sign := sign_of_an_attempt(view, name, named[name]):
                raise Refused(f"{_BROKEN}: {failure}. It may, since {sign}")
        view = copies.find(view.id)
        if view.label is None:
            raise Refused(f"{view.id} is {view.stage}: a report needs an experiment that has been audited")
        yield Draft(copies, view, tuple(failures.values()))


def _verified_copies(named: dict[str, Path], copies: LedgerSet) -> dict[str, str]:
    """Leaves in `copies` each ledger that verifies, and returns why each other fails."""
    failures = {}
    for name, folder in named.items():
        try:
            container.copy_ledger(folder, copies.path / name)
        except LedgerError as failure:
            failures[name] = str(failure)
    for copy in copies.refresh().ledgers:
        if copy.failure:
            failures.setdefault(copy.name, str(copy.failure).replace(str(copy.folder), str(named[copy.name])))
    for name in failures:
        shutil.rmtree(copies.path / name, ignore_errors=True)
    copies.refresh()
    return failures


@dataclass(frozen=True)
class Draft:
    copies: LedgerSet
    view: ExperimentView
    """With every attempt in sight, and no private text."""
    unsearched: tuple[str, ...] = ()
    """Why each ledger fails that was left out, since nothing in it suggests an attempt."""

    def reading(self, texts: Carried) -> ExperimentView:
        """Its view for the Markdown, with the tags named by these texts. No figure depends on their names."""
        view = self.view
        opened = Texts(view.fetch, lambda digest: texts[digest].text if digest in texts else None)
        return replace(view, data=view.data and with_named_tags(view.data, opened.read))

    def write(self, texts: Carried, *, whole: bool = False) -> WrittenReport:
        """Once only, since it cuts the copies down to what the file carries."""
        self._require_fair(whole=whole)
        is_changed = self._cut_down(whole=whole)
        reads_the_same = self.view.plan.publish_texts and not (is_changed or self.view.series)
        carried = self.copies.wanting_all() if reads_the_same else LedgerSet(self.copies.path, carried=texts)
        view = carried.refresh().find(self.view.id)
        sentences, drawn_with = Sentences(), layout.current()
        told = facts.report(view, carried.ledgers, texts)
        shown = layout.draw(told, drawn_with, sentences)
        manifest = layout.Manifest(
            format=facts.VERSION, experiment=view.id, layout=drawn_with, sentences=sentences.used
        )
        html = container.pack(shown, manifest.model_dump_json().encode(), carried.path, texts.values())
        is_bounded = view.series and any(run.gap for run in view.series.runs)
        return WrittenReport(html, [*told["contents"], *[_BOUNDS] * bool(is_bounded)])

    def _require_fair(self, *, whole: bool) -> None:
        view = self.view
        if whole and any(ledger.is_in_part for ledger in self.copies.ledgers):
            raise Refused("that report withholds other experiments, so --whole needs the ledger's folder")
        if not whole and (reason := why_not_alone(view)):
            raise Refused(
                f"{view.id} cannot be reported without the other experiments: {reason}. "
                "--whole writes a report that carries all that is public of them"
            )

    def _cut_down(self, *, whole: bool) -> bool:
        """Keeps its ledger, the forks, those that asked its questions, and those of its series' last runs.

        True if it withheld a line.
        """
        view, ledgers = self.view, self.copies.ledgers
        origin = next(each.origin for each in ledgers if each.name == view.ledger)
        related = {*(each.id for each in view.other_attempts), *view.rehearsed_in}
        if whole:  # A citation is of no use without the cited experiment's events.
            related |= {link.target for link in view.links if link.target}
        shown: dict[str, set[str]] = defaultdict(set)
        for each in (view, *self._earlier_runs(whole=whole)):
            shown[each.ledger].add(each.name)
        kept = {*shown, *(id.partition("/")[0] for id in related)}
        is_changed = False
        for ledger in ledgers:
            is_related = ledger.is_in_part or ledger.name in kept
            if ledger.origin != origin and not is_related:
                shutil.rmtree(ledger.folder)
                continue
            container.require_fit_name(ledger.name)
            if not whole:
                is_changed |= container.withhold(ledger.folder, shown[ledger.name])
        return is_changed

    def _earlier_runs(self, *, whole: bool) -> Iterator[ExperimentView]:
        """Of its series, the latest first. One that has published what this one keeps private ends them."""
        series = self.copies.series.get(self.view.id)
        room = MOST_BYTES_OF_EARLIER_RUNS
        for run in reversed(series.up_to(self.view).runs[-MOST_RUNS:-1] if series else ()):
            if run.view:
                folder = self.copies.path / run.ledger
                room -= sum((folder / name).stat().st_size for name in line_files(folder))
                if room < 0 or (run.view.has_public_texts and not (whole or self.view.has_public_texts)):
                    return
                yield run.view
