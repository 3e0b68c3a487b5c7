"""The runs of a series that a folder of ledgers holds, in the order of their citations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from graphlib import TopologicalSorter
from pathlib import Path

from ledger_core.chain.checkpoint import ORIGIN_PREFIX
from ledger_core.chain.folder import is_kept_side
from ledger_core.chain.keyring import FOLLOWS, Keyring, keys_after
from ledger_core.errors import Refused
from ledger_core.recording.neighbours import Neighbour, experiments_in, ledgers_in
from ledger_core.recording.outlines import Outline, outline_of
from ledger_core.rules.series import is_run_name
from ledger_core.store.keys import HeldKeys
from ledger_core.store.mirror import Mirror
from ledger_core.subprocess import KEY_VARIABLE


@dataclass(frozen=True, eq=False)
class SeriesRun:
    outline: Outline
    experiment: Neighbour

    @property
    def folder(self) -> Path:
        return self.outline.folder

    @property
    def origin(self) -> str:
        return ORIGIN_PREFIX + self.outline.events[0].hash

    @property
    def owner(self) -> str:
        return self.outline.events[0].signer

    @property
    def keyring(self) -> Keyring:
        own = (event for event in self.outline.events.values() if event.experiment is None)
        return reduce(keys_after, own, {})

    @property
    def start(self) -> str | None:
        """The hash by which others count it as an attempt."""
        seq = self.experiment.state.run_seq
        return self.outline.events[seq].hash if seq else None

    @property
    def time(self) -> str:
        return self.outline.events[self.experiment.state.run_seq or 0].time

    @property
    def follows(self) -> list[dict[str, str]]:
        return [event.data for event in self.outline.events.values() if event.type == FOLLOWS]

    @property
    def citation(self) -> dict[str, str | None]:
        return {"ledger": self.folder.name, "origin": self.origin, "head": self.outline.head}

    def has_line(self, hash: str) -> bool:
        return hash == self.outline.head or any(hash == leaf.hex() for leaf in Mirror(self.folder).leaves())


def runs_of(series: str, parent: Path, held: HeldKeys) -> list[SeriesRun]:
    """Oldest first. Raises a LedgerError unless all are sound, ours, and here with all that they cite."""
    runs = list(_found(series, parent, held))
    _require_ours(series, runs, held)
    by_origin: dict[str, list[SeriesRun]] = defaultdict(list)
    for run in runs:
        by_origin[run.origin].append(run)
    for run in runs:
        for cited in run.follows:
            if not any(each.has_line(cited["head"]) for each in by_origin[cited["origin"]]):
                raise Refused(
                    f"{parent / cited['ledger']} is missing or cut short, and {run.folder.name} follows it. "
                    f"Every run of {series} counts, so restore it from git. If it is lost, rename the series"
                )
    # Clocks differ, so a run takes the time of any that it cites, if that is later.
    cites = {run: [each for cited in run.follows for each in by_origin[cited["origin"]]] for run in runs}
    places: dict[SeriesRun, tuple[str, int]] = {}
    for number, run in enumerate(TopologicalSorter(cites).static_order()):
        places[run] = max([run.time, *(places[each][0] for each in cites[run])]), number
    gone_on_from = {run.origin for run in runs if not is_kept_side(run.folder)}
    runs = [run for run in runs if not (is_kept_side(run.folder) and run.origin in gone_on_from)]
    return sorted(runs, key=places.__getitem__)


def idle_for(name: str, runs: Sequence[SeriesRun]) -> set[Path]:
    """The other runs' ledgers that cannot change how the attempts before this one are counted."""
    own, starts = next(run for run in runs if run.experiment.name == name), {run.start for run in runs}
    signed = {
        run: {each.hash for each in run.experiment.signed_attempts}
        for run in runs
        if run.experiment.outcome == "SUPPORTED"
    }
    settled = {each for run in signed if run.time < own.time for each in signed[run]}
    idle = [run for run in runs if (signed[run] <= starts if run in signed else run.start in settled)]
    return {run.folder for run in idle if run.origin != own.origin}


def _found(series: str, parent: Path, held: HeldKeys) -> Iterator[SeriesRun]:
    """By what they signed, whatever their folders are called."""
    for folder in ledgers_in(parent):
        outline = outline_of(folder, held)
        found = [each for each in experiments_in(outline) if each.plan and each.plan.series == series]
        if outline.failure and (found or is_run_name(folder.name, series)):
            raise outline.failure
        yield from (SeriesRun(outline, each) for each in found)


def _require_ours(series: str, runs: Sequence[SeriesRun], held: HeldKeys) -> None:
    if not runs:
        return
    if (owner := next((run.owner for run in runs if held.find(run.owner)), None)) is None:
        raise Refused(
            f"This machine holds no key of the series {series}, such as those of {runs[0].folder}. Set "
            f"{KEY_VARIABLE} to the line that `science-engine key export` prints where its keys are"
        )
    if others := [str(run.folder) for run in runs if run.owner != owner]:
        raise Refused(
            f"These say that they are runs of {series}, but other keys than the series' own signed them, so "
            f"they prove nothing. Remove them: {', '.join(others)}"
        )
