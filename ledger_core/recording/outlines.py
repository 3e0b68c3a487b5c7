"""A ledger without its calls and answers, read quickly, since a series may have hundreds of ledgers."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ledger_core.chain.event import Event
from ledger_core.chain.folder import CHECKPOINT, read_checkpoint, stamp
from ledger_core.chain.line import checked_event, line_hash
from ledger_core.errors import LedgerError
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.keys import HeldKeys
from ledger_core.store.mirror import Mirror
from ledger_core.store.reader import LedgerReader

_LEFT_OUT = ("call.", "answer.", "traffic.")
_AFTER_THE_DATA = re.compile(
    rb',"experiment":(?:null|"[^"]*"),"prev":(?:null|"([0-9a-f]{64})"),"seq":[0-9]+,'
    rb'"signer":"[^"]*","time":"[^"]*","type":"([^"]*)"},"sig":"[^"]*"}'
)


@dataclass
class Outline:
    folder: Path
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    events: dict[int, Event] = field(default_factory=dict)
    head: str | None = None
    """The hash of its last line."""
    failure: LedgerError | None = None
    """A broken ledger still shows what came before the break."""


_outlines: dict[tuple[Path, Path], tuple[object, Outline]] = {}
"""By the current folder too, since a ledger's path may start there."""


def outline_of(folder: Path, held: HeldKeys) -> Outline:
    files = (*folder.glob("*.jsonl"), *folder.glob(CHECKPOINT))
    stamps, place = [(file.name, stamp(file.stat())) for file in files], (folder.absolute(), folder)
    if place not in _outlines or _outlines[place][0] != stamps:
        _outlines[place] = stamps, _skimmed(folder, held) or _verified(folder)
    return _outlines[place][1]


def _skimmed(folder: Path, held: HeldKeys) -> Outline | None:
    """None unless hashes lead from each line to a last one that is ours, whose writer verified them all."""
    outline, kept = Outline(folder), []
    with suppress(LedgerError):
        mirror = Mirror(folder)
        if (last := mirror.tail().last) is None or not held.find(last.signer):
            return None
        for line in (line for _, _, lines in mirror.lines_from(0) for line in lines):
            found = _AFTER_THE_DATA.fullmatch(line, max(0, line.rfind(b',"experiment":')))
            if not found or (found[1] and found[1].decode()) != outline.head:
                return None
            outline.head = line_hash(line).hex()
            if not found[2].decode(errors="replace").startswith(_LEFT_OUT):
                kept.append(line)
        if outline.head != last.hash or read_checkpoint(folder).size != last.seq + 1:
            return None
        for event in map(checked_event, kept):
            if not event.has_data:
                return None
            outline.events[event.seq] = event
            if event.experiment:
                outline.lifecycle.apply(event)
        return outline
    return None


def _verified(folder: Path) -> Outline:
    outline = Outline(folder)

    def keep(event: Event, _place: object) -> None:
        outline.head = event.hash
        if not event.type.startswith(_LEFT_OUT):
            outline.events[event.seq] = event

    try:
        LedgerReader(folder, outline.lifecycle).advance(keep)
    except LedgerError as failure:
        outline.failure = failure.with_traceback(None)
    return outline
