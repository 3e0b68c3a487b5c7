"""One ledger as a reader sees it, kept up as it grows."""

from array import array
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ledger_core.audit.texts import AtHand
from ledger_core.chain.event import Event
from ledger_core.chain.folder import Place, file_name, named, read_event, stamp
from ledger_core.chain.keyring import FOLLOWS
from ledger_core.chain.verify import OnProgress, Verification
from ledger_core.errors import LedgerError
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.history import History
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.rules.withheld import WithheldExperiment
from ledger_core.schema.codec import parse
from ledger_core.store.git import unmerged_files
from ledger_core.store.reader import LedgerReader

Wanted = Set[str] | None
"""The experiments to audit, each as EXPERIMENT or LEDGER/EXPERIMENT. None stands for all."""

_EVENTS_BETWEEN_REPORTS = 1000


class Followed(NamedTuple):
    """A ledger that another cites: its name then, its origin, and the hash of its last line then."""

    ledger: str
    origin: str
    head: str


@dataclass(frozen=True, eq=False)
class LedgerView:
    """Either `verification` and the experiments, or `failure` and none."""

    name: str
    folder: Path
    verification: Verification | None
    failure: LedgerError | None
    experiments: tuple[ExperimentView, ...] = ()
    withheld: Mapping[str, WithheldExperiment] = field(default_factory=dict)
    """In a report, the other experiments, by name."""
    hashed: tuple[int, ...] = ()
    """In a report, the seqs of the older lines that are mere hashes."""
    hash_at: Callable[[int], bytes] | None = None
    """Of the line with this seq."""
    follows: tuple[Followed, ...] = ()

    @property
    def origin(self) -> str | None:
        """The sides of a fork share it."""
        return self.verification.origin if self.verification else None

    @property
    def is_in_part(self) -> bool:
        return bool(self.withheld or self.hashed)

    def has(self, line: str) -> bool:
        """By its hash."""
        seqs = reversed(range(self.verification.size if self.verification else 0))
        return any(self.hash_at and self.hash_at(seq).hex() == line for seq in seqs)

    def shares(self, other: "LedgerView", seq: int) -> bool:
        """Whether it has this line of the other's, and so every line before it."""
        return bool(self.hash_at and other.hash_at and self.hash_at(seq) == other.hash_at(seq))


def is_wanted(wanted: Wanted, ledger: str, experiment: str) -> bool:
    return wanted is None or experiment in wanted or f"{ledger}/{experiment}" in wanted


class _Places:
    """Where each verified line is, packed: a long ledger has too many for an object each."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = array("q")
        self._hashes = bytearray()

    def __len__(self) -> int:
        return len(self._numbers) // 3

    def add(self, place: Place) -> None:
        self._numbers.extend((int(place.file.partition(".")[0]), place.line, place.offset))
        self._hashes += bytes.fromhex(place.hash)

    def fetch(self, seq: int) -> Event:
        file, line, offset = self._numbers[3 * seq : 3 * seq + 3]
        return read_event(self._folder, Place(file_name(file), line, offset, self.hash_at(seq).hex()))

    def hash_at(self, seq: int) -> bytes:
        return bytes(self._hashes[32 * seq : 32 * seq + 32])


class Follower:
    """Reads each line of a ledger once. Not thread-safe."""

    def __init__(
        self, folder: Path, at_hand: AtHand | None, witnesses: Sequence[str], is_excerpt: bool
    ) -> None:
        self._name, self._folder, self._at_hand = named(folder).name, folder, at_hand
        self._files = _stamps(folder)
        self._failed: LedgerView | None = None
        self._lifecycle = Lifecycle()
        self._reader = LedgerReader(folder, self._lifecycle, witnesses=witnesses, is_excerpt=is_excerpt)
        self._places = _Places(folder)
        self._histories: dict[str, History] = {}
        self._hashed: list[int] = []
        self._follows: tuple[Followed, ...] = ()

    @property
    def has_failed(self) -> bool:
        return self._failed is not None

    def checked(self, wanted: Wanted = None) -> int:
        """How many events are verified, and audited too if they are wanted."""
        return len(self._places) - sum(history.backlog for history in self._chosen(wanted))

    def go_on(self, wanted: Wanted, progress: OnProgress | None) -> LedgerView | None:
        """None if the ledger must be read afresh: it was rewritten or mended, or a new line fails."""
        if self._failed:
            return self._failed if self._files == _stamps(self._folder) else None
        if self._reader.is_stale():
            return None
        view = self.advance(wanted, progress)
        return None if view.failure else view

    def advance(self, wanted: Wanted, progress: OnProgress | None) -> LedgerView:
        try:
            self._catch_up(wanted, progress)
            verification = self._reader.advance(partial(self._take, wanted), progress)
            states = self._lifecycle.experiments
            waiting = sorted(
                (state.queued_seq or 0, name) for name, state in states.items() if state.is_waiting
            )
            places = {name: place for place, (_, name) in enumerate(waiting, 1)}
            experiments = tuple(
                history.view(states[name], places.get(name), verification.covered, verification.owner)
                for name, history in self._histories.items()
            )
        except LedgerError as failure:
            self._failed = LedgerView(self._name, self._folder, None, failure.with_traceback(None))
            self._histories.clear()
            return self._failed
        withheld, hashed, hash_at = dict(self._lifecycle.withheld), tuple(self._hashed), self._places.hash_at
        return LedgerView(
            self._name,
            self._folder,
            verification,
            None,
            experiments,
            withheld,
            hashed,
            hash_at,
            self._follows,
        )

    def _chosen(self, wanted: Wanted) -> list[History]:
        return [history for name, history in self._histories.items() if is_wanted(wanted, self._name, name)]

    def _catch_up(self, wanted: Wanted, progress: OnProgress | None) -> None:
        """Audits what was only verified when it was read."""
        backlog = (seq for history in self._chosen(wanted) for seq in history.show())
        for done, _ in enumerate(backlog, self.checked(wanted) + 1):
            if progress and done % _EVENTS_BETWEEN_REPORTS == 0:
                progress(done, len(self._places))

    def _take(self, wanted: Wanted, event: Event, place: Place) -> None:
        self._places.add(place)
        if event.form == "hashed":
            self._hashed.append(event.seq)
        if event.type == FOLLOWS:
            self._follows += (Followed(**event.data),)
        name = event.experiment
        if name is None or not event.has_data:
            return
        if name not in self._histories:
            is_shown = is_wanted(wanted, self._name, name)
            self._histories[name] = History(self._name, name, self._places.fetch, self._at_hand, is_shown)
        self._histories[name].apply(event, parse(event))


def _stamps(folder: Path) -> object:
    try:
        return {file.name: stamp(file.stat()) for file in folder.iterdir()}, unmerged_files(folder)
    except OSError:
        return object()  # equal to nothing, so the ledger is tried again
