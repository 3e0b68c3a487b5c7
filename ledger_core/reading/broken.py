"""Whether a ledger that fails verification may hold another attempt at an experiment, or a series' run.

Nothing in it can be trusted, so what is left of it is read only for reasons to stop.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from ledger_core.audit.texts import Texts
from ledger_core.chain.canonical import MAX_LINE_BYTES
from ledger_core.chain.event import Event
from ledger_core.chain.folder import open_file
from ledger_core.chain.line import line_hash
from ledger_core.errors import LedgerError
from ledger_core.reading.asked import Asked
from ledger_core.reading.experiment import ExperimentView
from ledger_core.rules.retrying import has_the_same_name_or_rule
from ledger_core.rules.series import is_run_name
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.plan import Citation, Plan
from ledger_core.wire.documents import dig, json_object

_DIGEST = re.compile(rb"[0-9a-f]{64}")
_FINGERPRINT = re.compile(rb'(?<=["n])[0-9a-f]{16}(?=["\\])')
"""In a rehearsal's list of questions, which has one to a line."""
_OPENING_LINES = 200


def sign_of_an_attempt(view: ExperimentView, name: str, folder: Path) -> str | None:
    """Why the broken ledger of this name may hold one. None if nothing that is left of it suggests so."""
    left = _Remains(folder)
    if name == view.ledger or view.fetch(0).hash in left.digests:
        return "it is this experiment's ledger, or a fork or copy of it"
    cited: list[e.EarlierAttempt | Citation] = [*view.signed_attempts, *view.plan.repeats]
    if any(each.ledger == name or each.hash in left.digests for each in cited):
        return "this experiment cites an attempt in it"
    repeated = {each.hash for plans in left.plans.values() for plan in plans for each in plan.repeats}
    if view.hash in repeated or (view.start and view.start.hash in left.digests):
        return "it cites this experiment as an attempt"
    if (
        view.asked.count_among(left.fingerprints)
        or view.asked.by_digest & left.digests
        or any(map(view.asked.shared_with, left.asked.values()))
    ):
        return "it holds some of this experiment's questions"
    for other, plans in left.plans.items():
        can_compare = view.asked.by_text and other in left.asked and left.asked[other].by_text
        is_alike = other == view.name or any(has_the_same_name_or_rule(view.plan, each) for each in plans)
        if is_alike and not can_compare and other in left.with_a_run:
            return "it holds a run of the same name or rule, whose questions cannot be compared"
    return None


def opening_in_a_series(folder: Path, series: str, owner: str = "") -> str | None:
    """When a broken ledger says that it began, or "" if that is lost.

    None unless it is named as a run of the series is, or what is left of it names the series and its owner.
    """
    lines = list(islice(_lines(folder), _OPENING_LINES))
    signs = (each.encode(errors="replace") for each in (f'"series":"{series}"', owner))
    if not (is_run_name(folder.name, series) or all(any(sign in line for line in lines) for sign in signs)):
        return None
    times = (dig(json_object(line), "body", "time") for line in lines)
    return next((time for time in times if isinstance(time, str)), "")


class _Remains:
    """What can still be made out, in any file of the folder, with no signature or link checked."""

    def __init__(self, folder: Path) -> None:
        self.digests: set[str] = set()
        """Of its lines, and all that they name."""
        self.fingerprints: set[str] = set()
        self.plans: dict[str, list[Plan]] = defaultdict(list)
        self.asked: dict[str, Asked] = {}
        self.with_a_run: set[str] = set()
        self._with_texts: list[Event] = []
        self._texts = Texts(self._with_texts.__getitem__)
        for line in _lines(folder):
            self.digests.update(each.decode() for each in _DIGEST.findall(line))
            self.fingerprints.update(each.decode() for each in _FINGERPRINT.findall(line))
            match dig(json_object(line), "body"):
                case {"type": str(kind), "experiment": str(name), "data": dict(data)}:
                    self._take(name, Event(0, "", kind, name, "", data, ""))
                case {"seq": 0}:
                    self.digests.add(line_hash(line).hex())

    def _take(self, name: str, event: Event) -> None:
        plans = self.plans[name]
        if event.type.startswith(("run.", "call.", "answer.")):
            self.with_a_run.add(name)
            return
        with suppress(LedgerError):
            match data := parse(event):
                case e.Preregistered() | e.Amended():
                    plans.append(data.plan)
                case e.DataRecorded():
                    self.asked[name] = Asked(data, self._texts)
                case e.TextRecorded() | e.TextDisclosed():
                    self._texts.add(len(self._with_texts), data)
                    self._with_texts.append(event)


def _lines(folder: Path) -> Iterator[bytes]:
    with suppress(OSError):
        for file in sorted(folder.iterdir()):
            with suppress(LedgerError), open_file(folder, file.name) as opened:
                for line in iter(partial(opened.readline, MAX_LINE_BYTES + 2), b""):
                    yield line.rstrip(b"\r\n")
