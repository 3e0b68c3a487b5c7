"""The experiments that a plan can see: in its own ledger, and in those beside it."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Self, cast

from ledger_core.audit.texts import AtHand, Texts
from ledger_core.chain.event import Event
from ledger_core.chain.folder import is_ledger, named
from ledger_core.errors import LedgerError
from ledger_core.recording.log import D, Log, TextsLost
from ledger_core.recording.outlines import Outline, outline_of
from ledger_core.rules.data import Dataset, dataset_of, fingerprints
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.rules.progress import ExperimentState
from ledger_core.rules.series import SeriesId, series_id
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.fields import Text
from ledger_core.schema.findings import Findings
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import unveiled
from ledger_core.store.keys import HeldKeys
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

    def read(self, seq: int | None, _model: type[D]) -> D:
        return cast(D, parse(self.event(seq or 0)))

    def resolve(self, text: Text) -> str:
        if (whole := self.text_if_here(text)) is None:
            raise TextsLost(f"the private texts of {self.ledger} are not on this machine")
        return whole

    @cached_property
    def plan(self) -> Plan | None:
        """As signed."""
        return self.read(self.state.plan_seq, e.Preregistered).plan if self.state.plan_seq else None

    @cached_property
    def written_plan(self) -> Plan:
        """With such private texts as are here."""
        return unveiled(self.read(self.state.plan_seq, e.Preregistered).plan, self.text_if_here)

    def data(self) -> Dataset:
        return dataset_of(self.read(self.state.data_seq, e.DataRecorded), self.resolve)

    @cached_property
    def asked(self) -> set[str]:
        """The fingerprints of its questions."""
        return {fingerprints(question)[0] for question in self.data().questions}

    @property
    def series(self) -> SeriesId | None:
        return series_id(self.plan, self.event(0).signer) if self.plan else None

    @cached_property
    def findings(self) -> Findings | None:
        seq = self.state.analysis_seq
        return self.read(seq, e.Analysed).findings if seq else None

    @property
    def outcome(self) -> str:
        return self.findings.label if self.findings else self.state.stage

    @cached_property
    def signed_attempts(self) -> list[e.EarlierAttempt]:
        freeze, run = self.state.freeze_seq, self.state.run_seq
        if freeze is None or run is None:
            return []
        return [*self.read(freeze, e.Frozen).earlier, *self.read(run, e.RunStarted).since]


@dataclass(frozen=True)
class Sight:
    """A ledger as it stands, for a plan that is to go in it. It cannot write."""

    folder: Path
    keys: HeldKeys
    opener: str
    own: Mapping[str, Neighbour]

    @classmethod
    def of(cls, writer: Writer[Lifecycle]) -> Self:
        log_of = lru_cache(maxsize=1)(partial(Log, writer))  # Each holds on to texts, which may be images.

        def text_if_here(name: str, text: Text) -> str | None:
            return log_of(name).text_if_here(text)

        ledger = named(writer.folder).name
        own = {
            name: Neighbour(ledger, name, state, writer.event, partial(text_if_here, name))
            for name, state in dict(writer.state().experiments).items()
        }
        return cls(writer.folder, writer.locator.keys, writer.opener(), own)

    def neighbours(self) -> Iterator[Neighbour]:
        """Each one's private texts can be read only until the next is taken."""
        yield from self.own.values()
        own = named(self.folder)
        for folder in ledgers_in(own.parent):
            if not (own.exists() and folder.samefile(own)):  # A preview's may be yet to be made.
                if (outline := outline_of(folder, self.keys)).failure:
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
