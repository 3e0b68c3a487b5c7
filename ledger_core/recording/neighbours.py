"""The experiments that a writer can see: in its own ledger, and in those beside it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import cast

from ledger_core.audit.texts import AtHand, Texts
from ledger_core.chain.event import Event
from ledger_core.chain.folder import is_ledger, named
from ledger_core.errors import LedgerError
from ledger_core.recording.log import Log, TextsLost
from ledger_core.recording.outlines import Outline, outline_of
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.rules.progress import ExperimentState
from ledger_core.rules.series import SeriesId, series_id
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.fields import Text
from ledger_core.schema.findings import Findings
from ledger_core.schema.plan import Plan
from ledger_core.store.private import open_private_texts
from ledger_core.store.writer import Writer

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Neighbour:
    ledger: str
    name: str
    state: ExperimentState
    event: Callable[[int], Event]
    text_if_here: Callable[[Text], str | None]

    def resolve(self, text: Text) -> str:
        if (whole := self.text_if_here(text)) is None:
            raise TextsLost(f"the private texts of {self.ledger} are not on this machine")
        return whole

    @cached_property
    def plan(self) -> Plan | None:
        """As signed."""
        seq = self.state.plan_seq
        return cast(e.Preregistered, parse(self.event(seq))).plan if seq else None

    @property
    def series(self) -> SeriesId | None:
        return series_id(self.plan, self.event(0).signer) if self.plan else None

    @cached_property
    def findings(self) -> Findings | None:
        seq = self.state.analysis_seq
        return cast(e.Analysed, parse(self.event(seq))).findings if seq else None

    @property
    def outcome(self) -> str:
        return self.findings.label if self.findings else self.state.stage

    @cached_property
    def signed_attempts(self) -> list[e.EarlierAttempt]:
        if self.state.freeze_seq is None or self.state.run_seq is None:
            return []
        return [
            *cast(e.Frozen, parse(self.event(self.state.freeze_seq))).earlier,
            *cast(e.RunStarted, parse(self.event(self.state.run_seq))).since,
        ]


def neighbours(writer: Writer[Lifecycle]) -> Iterator[Neighbour]:
    """Each one's private texts can be read only until the next is taken."""
    own = named(writer.folder)
    for name, state in dict(writer.state().experiments).items():
        yield Neighbour(own.name, name, state, writer.event, Log(writer, name).text_if_here)
    for folder in ledgers_in(own.parent):
        if not (own.exists() and folder.samefile(own)):  # A preview's may be yet to be made.
            if (outline := outline_of(folder, writer.locator.keys)).failure:
                _warn_once(folder, str(outline.failure))
            with ExitStack() as store:
                yield from experiments_in(outline, _at_hand(folder, store))


def ledgers_in(parent: Path) -> list[Path]:
    found = []
    with suppress(PermissionError, FileNotFoundError, NotADirectoryError):
        for folder in sorted(parent.iterdir()):
            with suppress(OSError):  # Someone else's folder, as in /tmp.
                found += [folder] * is_ledger(folder)
    return found


def experiments_in(outline: Outline, at_hand: AtHand | None = None) -> Iterator[Neighbour]:
    fetch = outline.events.__getitem__
    texts = Texts(fetch, at_hand)
    for seq, event in outline.events.items():
        if event.type in (e.TextRecorded.TYPE, e.TextDisclosed.TYPE):
            texts.add(seq, cast(e.TextRecorded | e.TextDisclosed, parse(event)))
    for name, state in outline.lifecycle.experiments.items():
        yield Neighbour(outline.folder.name, name, state, fetch, texts.read)


@cache
def _warn_once(folder: Path, failure: str) -> None:
    _log.warning("Earlier attempts in %s are counted only as far as it verifies: %s", folder, failure)


def _at_hand(folder: Path, store: ExitStack) -> AtHand | None:
    try:
        lookup = store.enter_context(open_private_texts(folder))
    except LedgerError:
        return None
    return lambda digest: found.text if (found := lookup(digest)) else None
