"""Makes a report. It is drawn from a copy of what it carries, as a reader's check will draw it again."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger_core.chain.folder import VerificationFailed, forks_of
from ledger_core.errors import Refused
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render import facts
from ledger_core.render.report import container, layout
from ledger_core.render.report.markdown import markdown
from ledger_core.render.report.sentences import Sentences

_BROKEN = "no report is made while a ledger that may hold other attempts fails"


@dataclass(frozen=True)
class WrittenReport:
    html: bytes
    markdown: str
    others: list[str]
    """The other experiments that it carries."""


def write_report(view: ExperimentView, folders: Iterable[tuple[str, Path]]) -> WrittenReport:
    """`folders` are ledgers, by name: the experiment's, and all those in which to look for other attempts."""
    named = dict(folders)
    named = {fork.name: fork for fork in forks_of(named[view.ledger])} | named
    with TemporaryDirectory(prefix="science-engine-") as scratch:
        try:
            container.copy_ledgers(named, Path(scratch))
        except VerificationFailed as failure:
            raise Refused(f"{_BROKEN}: {failure}") from None
        carried = LedgerSet(scratch).refresh()
        for ledger in carried.ledgers:
            if ledger.failure:
                cause = str(ledger.failure).replace(str(ledger.folder), str(named[ledger.name]))
                raise Refused(f"{_BROKEN}: {cause}")
        for ledger in _unrelated(carried, carried.find(view.id)):
            shutil.rmtree(ledger.folder)
        view = carried.refresh().find(view.id)
        if view.label is None:
            raise Refused(f"{view.id} is {view.stage}: a report needs an experiment that has been audited")
        sentences, drawn_with = Sentences(), layout.current()
        shown = layout.draw(facts.report(view, carried.ledgers), drawn_with, sentences)
        manifest = layout.Manifest(
            format=facts.VERSION, experiment=view.id, layout=drawn_with, sentences=sentences.used
        )
        return WrittenReport(
            container.pack(shown, manifest.model_dump_json().encode(), Path(scratch)),
            markdown(view),
            [each.id for each in carried.experiments if each.id != view.id],
        )


def _unrelated(carried: LedgerSet, view: ExperimentView) -> list[LedgerView]:
    """All but its ledger, the forks, and those with a run or rehearsal of its questions, or a link."""
    origins = {each.name: each.verification.origin for each in carried.ledgers if each.verification}
    related = {
        *(link.target for link in view.links),
        *(each.id for each in view.other_attempts),
        *view.rehearsed_in,
    }
    return [
        ledger
        for ledger in carried.ledgers
        if origins[ledger.name] != origins[view.ledger]
        and not any(each.id in related for each in ledger.experiments)
    ]
