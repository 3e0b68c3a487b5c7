"""Every ledger under a path."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal, Self

from ledger_core.audit.texts import AtHand
from ledger_core.chain.cosignature import witness_key
from ledger_core.chain.folder import (
    find_ledgers,
    forks_of,
    is_kept_side,
    is_ledger,
    mentions,
    read_checkpoint,
)
from ledger_core.chain.texts import PrivateText, hmac_hex
from ledger_core.chain.verify import OnProgress
from ledger_core.errors import BadInput, LedgerError
from ledger_core.reading.attempts import citations, other_attempts, rehearsed_in
from ledger_core.reading.broken import opening_in_a_series
from ledger_core.reading.cautions import cautions
from ledger_core.reading.evidence import evidence
from ledger_core.reading.experiment import ExperimentView, SeriesView
from ledger_core.reading.ledger import Follower, LedgerView, Wanted, is_wanted
from ledger_core.reading.series import series_by_run
from ledger_core.reading.withheld import as_carried
from ledger_core.store.private import Lookup, open_private_texts

_log = logging.getLogger(__name__)

Carried = Mapping[str, PrivateText]
"""The private texts in a report, by their digests."""
Runs = Literal["latest", "all"]


class LedgerSet:
    """Verified views of the ledgers in a folder, or of one ledger. It writes nothing, and holds no key."""

    def __init__(
        self,
        path: Path | str = "events",
        *,
        only: str | None = None,
        runs: Runs | None = None,
        private: bool = False,
        witnesses: Sequence[str] = (),
        find: Callable[[Path], list[Path]] = find_ledgers,
        carried: Carried | None = None,
    ) -> None:
        """`only` names the one experiment wanted. Only the cosignatures of `witnesses` count as evidence.

        `runs` says which of its series to audit with it. They are looked for beside a lone ledger too.
        `private` reads the private texts at hand, from stores that `with` closes. Never set it for a page.
        Give `carried` only if `path` was unpacked from a report, whose ledgers may withhold lines.
        """
        self._wanted: Wanted = None if only is None else {only}
        self._runs: Runs | None = "all" if only is None else runs
        self._looks_beside = only is not None and runs is not None
        self._drawn: set[str] = set()
        """The ids of those that are audited only for their series' sake."""
        self._private, self._find, self._stores = private, find, ExitStack()
        self._witnesses = [witness_key(each).text for each in witnesses]
        self.path, self.carried = Path(path), carried
        self.ledgers: tuple[LedgerView, ...] = ()
        self.series: dict[str, SeriesView] = {}
        """Whole, by the id of each run. Only a view's own `series` is sure to be audited."""
        self.absence: BadInput | None = None
        """Why there is no ledger, if there is none."""
        self._lock = threading.RLock()
        self._linked_as: object = None
        self._followers: dict[Path, Follower] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stores.close()

    @property
    def experiments(self) -> list[ExperimentView]:
        return [experiment for ledger in self.ledgers for experiment in ledger.experiments]

    @property
    def failures(self) -> list[LedgerError]:
        """Of the ledgers that do not verify; or the one that there is no ledger."""
        return [self.absence] if self.absence else [each.failure for each in self.ledgers if each.failure]

    def refresh(self, progress: OnProgress | None = None) -> Self:
        """Reads and verifies what is new. Any thread may call it, while others read."""
        with self._lock:
            try:
                folders, self.absence = self._find(self.path), None
            except BadInput as absence:
                folders, self.absence = [], absence
            # The runs on the other side of a fork are attempts too, even to a reader of this ledger alone.
            unlisted = forks_of(self.path) if folders == [self.path] else []
            read = self._read([*folders, *unlisted], progress)
            if self._looks_beside and folders == [self.path] and _holds_a_series(read):
                unlisted = ledgers_beside(self.path)
                read = self._read([*folders, *unlisted], progress)
            self.series = series_by_run(read, unlisted)
            if self._widen(read):
                read = self._read([*folders, *unlisted], progress)
                self.series = series_by_run(read, unlisted)
            for gone in self._followers.keys() - {*folders, *unlisted}:
                del self._followers[gone]
            # Linking compares each run with every other, and a page refreshes every few seconds.
            state = [(each.folder, each.verification, each.failure, each.experiments) for each in read]
            if (linked_as := (state, self._wanted, self._runs)) != self._linked_as:
                self.ledgers = tuple(each for each in self._linked(read) if each.folder not in unlisted)
                self._linked_as = linked_as
        return self

    def wanting_all(self) -> Self:
        """From the next refresh on, as if it had been made with no `only`."""
        self._wanted, self._runs = None, "all"
        return self

    def find(self, name: str, *, to_change: bool = False) -> ExperimentView:
        """By `EXPERIMENT` or `LEDGER/EXPERIMENT`."""
        if self.absence:
            raise self.absence
        return find_in(self.ledgers, name, self.path, to_change=to_change)

    def chosen(self, name: str | None) -> list[ExperimentView]:
        """One experiment, or all of them: a table with a ledger missing would mislead."""
        if name is None and self.failures:
            raise self.failures[0]
        return self.experiments if name is None else [self.find(name)]

    def folder_of(self, view: ExperimentView) -> Path:
        return next(ledger.folder for ledger in self.ledgers if view in ledger.experiments)

    def _widen(self, ledgers: Sequence[LedgerView]) -> bool:
        """Wants the latest run of a series that is named, and audits those drawn. True if that is more."""
        if self._wanted is None or not self.series:
            return False
        audited = self._wanted | self._drawn
        self._wanted = self._wanted | {
            each.latest for each in self.series.values() if each.name in self._wanted
        }
        for view in (view for ledger in ledgers for view in ledger.experiments):
            if is_wanted(self._wanted, view.ledger, view.name) and (series := self._series_of(view)):
                self._drawn |= {run.id for run in series.runs}
        return audited != self._wanted | self._drawn

    def _series_of(self, view: ExperimentView) -> SeriesView | None:
        if (series := self.series.get(view.id)) is None:
            return None
        if self._runs is None:
            return series.between(place := series.place_of(view), place + 1)
        return series.briefly(view) if self._runs == "latest" else series

    def _linked(self, ledgers: Sequence[LedgerView]) -> list[LedgerView]:
        """Completes each wanted experiment's view with what only all the ledgers can tell."""
        every = [view for ledger in ledgers for view in ledger.experiments]
        links = citations(every)

        def completed(ledger: LedgerView) -> Iterator[ExperimentView]:
            for view in ledger.experiments:
                if ledger.verification and is_wanted(self._wanted, view.ledger, view.name):
                    view = replace(view, links=tuple(links[view.id]), rehearsed_in=rehearsed_in(view, every))
                    view = replace(view, other_attempts=tuple(other_attempts(view, every)))
                    view = replace(view, series=self._series_of(view))
                    view = view if self.carried is None else as_carried(view, ledgers)
                    yield replace(view, cautions=cautions(view), evidence=evidence(view, ledger.verification))

        return [replace(ledger, experiments=tuple(completed(ledger))) for ledger in ledgers]

    def _read(self, folders: Sequence[Path], progress: OnProgress | None) -> list[LedgerView]:
        """Progress is of all the folders together."""
        sizes = [_stated_size(folder) if progress else 0 for folder in folders]
        ledgers: list[LedgerView] = []
        before = 0
        for place, folder in enumerate(folders, 1):
            ledgers.append(
                self._advance(folder, progress and partial(_among, progress, before, sum(sizes[place:])))
            )
            before += found.size if (found := ledgers[-1].verification) else 0
        return ledgers

    def _advance(self, folder: Path, progress: OnProgress | None) -> LedgerView:
        # It is put back only once it has read, so that one which was interrupted is not used again.
        follower = self._followers.pop(folder, None)
        audited = None if self._wanted is None else self._wanted | self._drawn
        if not follower or not (view := follower.go_on(audited, progress)):
            is_excerpt = self.carried is not None
            follower = Follower(folder, self._at_hand(folder), self._witnesses, is_excerpt)
            view = follower.advance(audited, progress)
        self._followers[folder] = follower
        return view

    def _at_hand(self, folder: Path) -> AtHand | None:
        if self.carried is None and not self._private:
            return None
        lookup = stored_texts(folder, self._stores) if self.carried is None else self.carried.get
        return lambda digest: found.text if (found := lookup(digest)) else None


def _holds_a_series(ledgers: Sequence[LedgerView]) -> bool:
    return any(view.plan.series for ledger in ledgers for view in ledger.experiments)


def ledgers_beside(folder: Path) -> list[Path]:
    found = []
    for sibling in sorted(folder.resolve().parent.iterdir()):
        with suppress(PermissionError):  # Someone else's folder.
            found += [sibling] * (is_ledger(sibling) and not sibling.samefile(folder))
    return found


def _stated_size(folder: Path) -> int:
    try:
        return read_checkpoint(folder).size
    except LedgerError:
        return 0


def _among(progress: OnProgress, before: int, after: int, done: int, total: int) -> None:
    progress(before + done, before + total + after)


def find_in(
    ledgers: Iterable[LedgerView], name: str, path: Path | None = None, *, to_change: bool = False
) -> ExperimentView:
    """`path` is for the message, and a visitor is told none."""
    in_ledger, _, experiment = name.rpartition("/")
    ledgers = [ledger for ledger in ledgers if in_ledger in ("", ledger.name)]
    known = [view for ledger in ledgers for view in ledger.experiments]
    found = [view for view in known if view.name == experiment]
    if not (in_ledger or to_change):
        found = _or_the_latest_run(found, name, known)
    kept_sides = {ledger.name for ledger in ledgers if is_kept_side(ledger.folder)}
    found = [view for view in found if view.ledger not in kept_sides] or found
    if not to_change:  # A start that never ended yields its name to the labelled run whose caution names it.
        in_cautions = {each.id for view in found if view.label for each in view.other_attempts}
        found = [view for view in found if view.end or view.id not in in_cautions]
    if len(found) == 1:
        return found[0]
    if found:
        raise BadInput(f"{name} is in several ledgers: write {' or '.join(view.id for view in found)}")
    broken = {ledger: ledger.failure for ledger in ledgers if ledger.failure}
    for ledger, failure in broken.items():
        is_a_run = opening_in_a_series(ledger.folder, name) is not None
        if len(broken) == len(ledgers) or is_a_run or mentions(ledger.folder, experiment):
            raise failure.with_traceback(None)
    where = f"in {path}; `science-engine list {path}` names them" if path else "in these ledgers"
    unsearched = "".join(
        f". The ledger {each.name} fails verification, and was not searched" for each in broken
    )
    raise BadInput(f"no experiment {name} {where}{unsearched}")


def _or_the_latest_run(
    found: list[ExperimentView], name: str, known: Sequence[ExperimentView]
) -> list[ExperimentView]:
    """A plan that became a series yields its name to it. Another owner's experiment does not."""
    latest = {view.owner: view for view in known if view.plan.series == name and name in view.names}
    return [*latest.values(), *(view for view in found if view.owner not in latest)]


def stored_texts(folder: Path, stack: ExitStack) -> Lookup:
    """Opens the store at the first private text. A reader needs only the folder, so the store may fail."""
    lookup: Lookup | None = None
    failed = False

    @lru_cache(maxsize=128)
    def checked(digest: str) -> PrivateText | None:
        nonlocal lookup, failed
        if failed:
            return None
        try:
            lookup = lookup or stack.enter_context(open_private_texts(folder))
            found = lookup(digest)
        except LedgerError as error:
            failed = True
            _log.warning("Going on without the private texts: %s", error)
            return None
        return found if found and hmac_hex(found.key, found.text) == digest else None

    return checked
