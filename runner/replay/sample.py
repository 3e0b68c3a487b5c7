"""Replays a run: every call's tokens, and the scores of a sample that the author could not foresee."""

import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fractions import Fraction

from ledger_core import LedgerError
from ledger_core.rules.costs import ChargedCall
from ledger_core.schema.events import ON_FROZEN_WEIGHTS
from ledger_core.terminal import progress_bar
from runner.replay.model import open_model
from runner.replay.record import CannotReplay, RecordedRun
from runner.replay.tokens import THRESHOLD, Flagged, largest_gap, tokens_of


@dataclass
class ReplayResult:
    """Calls are named by the seqs of their `call.started` lines."""

    calls: int
    backend: str = ""
    provenance: list[str] = field(default_factory=list)
    pool: int = 0
    """How many replies the sample was drawn from."""
    scored: list[int] = field(default_factory=list)
    largest_gap: float = 0.0
    flagged: dict[int, str] = field(default_factory=dict)
    unreplayable: Counter[str] = field(default_factory=Counter)

    @property
    def replayable(self) -> int:
        return self.calls - self.unreplayable.total()

    @property
    def could_miss(self) -> int:
        """The most forged replies that more than one sample in twenty would miss altogether."""
        forged, chance = 0, Fraction(1)
        while (left := self.pool - forged) > 0:
            chance *= Fraction(left - len(self.scored), left)
            if chance <= Fraction(1, 20):
                break
            forged += 1
        return min(self.calls, forged + self.unreplayable.total())

    @contextmanager
    def noting(self, call: ChargedCall) -> Iterator[None]:
        try:
            yield
        except Flagged as reason:
            self.flagged[call.seq] = str(reason)
        except LedgerError as reason:
            self.unreplayable[str(reason)] += 1

    def refusal(self) -> CannotReplay:
        reasons = [
            f"{reason} ({count:,} of {self.calls:,} calls)" for reason, count in self.unreplayable.items()
        ]
        return CannotReplay("; ".join(reasons) or "its arms have no reply to score")


def replay(record: RecordedRun, size: int, urls: Sequence[str]) -> ReplayResult:
    result, readable, pool = ReplayResult(len(record.calls)), [], []
    for call in record.calls:
        with result.noting(call):
            record.read(call)
            readable.append(call)
    if not readable:
        raise result.refusal()
    with ExitStack() as stack:
        called = {call.model for call in readable}
        models = {
            name: stack.enter_context(open_model(recorded, urls))
            for name, recorded in record.models.items()
            if name in called
        }
        # Readers go by the ending, so it must be that of the model with the weakest standing.
        backends = sorted({each.backend for each in models.values()}, key=_is_unfrozen)
        result.backend = "; ".join(backends)
        result.provenance = [line for each in models.values() for line in each.provenance]
        bar = stack.enter_context(progress_bar())
        for call in bar.track(readable, description="Counting tokens"):
            with result.noting(call):
                recorded, model = record.read(call), models[call.model]
                if len(tokens_of(recorded, model)[1]) != call.completion_tokens and not result.flagged:
                    largest_gap(recorded, model)  # With no ids, only the model can confirm such a count.
                if call.question is not None or recorded.limit != 1:  # A call that only loads says nothing.
                    pool.append(call)
        result.pool = len(pool)
        drawn = secrets.SystemRandom().sample(pool, min(size, len(pool)))
        for call in bar.track(drawn, description="Scoring"):
            with result.noting(call):
                gap = largest_gap(record.read(call), models[call.model])
                result.scored.append(call.seq)
                result.largest_gap = max(result.largest_gap, gap)
                if gap > THRESHOLD:
                    raise Flagged(f"a token of its reply is {gap:.2f} nats behind the model's own choice")
    if not result.scored and not result.flagged:
        raise result.refusal()
    return result


def _is_unfrozen(backend: str) -> bool:
    return not backend.endswith(ON_FROZEN_WEIGHTS)
