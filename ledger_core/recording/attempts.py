"""Counts earlier attempts, and refuses a rule that was eased after its questions were seen."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ledger_core.errors import LedgerError, Refused
from ledger_core.recording.data import question_digest
from ledger_core.recording.links import with_hashes
from ledger_core.recording.log import TextsLost
from ledger_core.recording.neighbours import Neighbour, Sight
from ledger_core.rules.data import Dataset, fingerprints
from ledger_core.rules.labels import passing_arms
from ledger_core.rules.retrying import has_the_same_arms_and_rule, has_the_same_name_or_rule, loosenings
from ledger_core.rules.series import SeriesId, Settled, series_id
from ledger_core.schema import events as e
from ledger_core.schema.codec import version_of
from ledger_core.schema.plan import Plan
from ledger_core.schema.privacy import unveiled
from ledger_core.store.keys import HeldKeys


class _Look(NamedTuple):
    """A run or rehearsal."""

    attempt: e.EarlierAttempt
    plan: Plan
    had_these_questions: bool
    is_against: bool
    """Whether it is an attempt at this claim that did not pass."""
    earlier: Sequence[e.EarlierAttempt] = ()
    """As it signed them."""
    series: SeriesId | None = None


class _Questions:
    """Ours, in the forms in which another experiment may have recorded them."""

    def __init__(self, data: Dataset, keys: HeldKeys) -> None:
        self.data, self._keys = data, keys
        self._fingerprints = [fingerprints(question) for question in data.questions]
        self._digests: dict[bytes, list[str]] = {}

    def are_half_among(self, theirs: set[str]) -> bool:
        return 2 * sum(not theirs.isdisjoint(each) for each in self._fingerprints) >= len(self._fingerprints)

    def were_asked_by(self, other: Neighbour) -> bool | None:
        """None if its questions cannot be compared with them."""
        if by_digest := self._by_digest(other):
            return True
        with suppress(LedgerError):  # They may be private, and not on this machine.
            return self.are_half_among(other.asked)
        return by_digest

    def _by_digest(self, other: Neighbour) -> bool | None:
        """None unless the key that hid its questions is here, and gives them the same digests again."""
        event = other.event(other.state.data_seq or 0)
        secret = self._keys.secret(event.signer, "texts")
        if secret is None or version_of(event) == 1 or self.data.files:
            return None
        if secret not in self._digests:
            self._digests[secret] = [
                question_digest(each.recorded_text, secret) for each in self.data.questions
            ]
        parts = (part for each in event.data["questions"] for part in each["text"][:1])
        theirs = {part.get("hmac") for part in parts if isinstance(part, dict)}
        return 2 * sum(each in theirs for each in self._digests[secret]) >= len(self.data.questions)


class Past:
    """What came before a plan on these questions, in every ledger in sight."""

    def __init__(self, sight: Sight, plan: Plan, data: Dataset) -> None:
        self._plan, self._ledger = plan, sight.folder.name
        self._series = series_id(plan, sight.opener)
        ours = _Questions(data, sight.keys)
        self._looks: list[_Look] = []
        self._seen: set[str | None] = set()
        for other in sight.neighbours():
            self._looks += _looks(other, plan, self._series, ours)
            self._seen.add(other.state.hash)
        self._seen.update(look.attempt.hash for look in self._looks)
        passes = (look for look in self._looks if look.attempt.outcome == "SUPPORTED")
        self._settled = Settled((look.series, look.earlier) for look in passes)

    def require_no_looser(self) -> None:
        for look in self._looks:
            if self._was_given_up(look):
                continue
            if look.had_these_questions and (
                eased := dict.fromkeys(loosenings(self._plan, look.plan, has_passed=not look.is_against))
            ):
                raise Refused(
                    f"{self._plan.name} has a looser rule than {_named(look.attempt)}, which saw these "
                    f"questions: {'; '.join(eased)}. Keep that rule, or ask fresh questions"
                )

    def _was_given_up(self, look: _Look) -> bool:
        """A series may go back from a stricter rule that never passed, to one that it has passed under."""
        ours = [each for each in self._looks if self._series and each.series == self._series]
        passes = (each.plan for each in ours if not each.is_against)
        return (
            look.is_against
            and look in ours
            and any(not any(loosenings(self._plan, each, has_passed=False)) for each in passes)
        )

    def attempts(self, besides: Sequence[e.EarlierAttempt] = ()) -> list[e.EarlierAttempt]:
        counted = [
            look
            for look in self._looks
            if look.is_against and not self._settled.covers(look.attempt.hash, self._series, look.series)
        ]
        # A ledger that was moved away still counts, if an attempt in sight signed it or the plan cites it.
        found = [each for look in counted for each in look.earlier if each.hash not in self._seen]
        found = [each for each in found if not self._settled.covers(each.hash, self._series)]
        found += (look.attempt for look in counted)
        known = {(each.ledger, each.experiment) for each in (*besides, *found)}
        for cited in self._plan.repeats:
            ledger = cited.ledger or self._ledger
            if cited.hash and cited.hash not in self._seen and (ledger, cited.experiment) not in known:
                found.append(
                    e.EarlierAttempt(
                        ledger=ledger, experiment=cited.experiment, hash=cited.hash, outcome="not seen"
                    )
                )
        hashes = {each.hash for each in besides}
        # A copy of a ledger holds the same attempts again.
        return list({each.hash: each for each in found if each.hash not in hashes}.values())


def number_of_the_attempt(sight: Sight, plan: Plan, data: Dataset) -> int:
    """From 1. Refuses a rule that was eased."""
    past = Past(sight, with_hashes(sight, plan), data)
    past.require_no_looser()
    return 1 + len(past.attempts())


def _looks(other: Neighbour, plan: Plan, series: SeriesId | None, ours: _Questions) -> Iterator[_Look]:
    def attempt(seq: int, outcome: str) -> e.EarlierAttempt:
        return e.EarlierAttempt(
            ledger=other.ledger, experiment=other.name, hash=other.event(seq).hash, outcome=outcome
        )

    state = other.state
    for seq in state.rehearsal_seqs if other.series is None else ():  # A series' run has only its trial.
        rehearsal = other.read(seq, e.RehearsalStarted)
        with suppress(TextsLost):
            if ours.are_half_among(set(other.resolve(rehearsal.asked).split())):
                yield _Look(
                    attempt(seq, "rehearsal"), unveiled(rehearsal.plan, other.text_if_here), True, True
                )
    if state.run_seq is None:
        return
    theirs, had_these = other.written_plan, ours.were_asked_by(other)
    is_of_the_series = series is not None and other.series == series
    is_like = (
        is_of_the_series
        or had_these
        or (had_these is None and has_the_same_name_or_rule(plan, theirs))
        or (has_the_same_arms_and_rule(plan, theirs) and not _reads_other_files(plan, ours.data, other))
        or any(each.hash == state.hash for each in plan.repeats)
    )
    tested = set() if is_of_the_series else {*plan.rule.candidates} & {arm.name for arm in theirs.arms}
    findings = other.findings
    passed = findings is not None and findings.label == "SUPPORTED" and tested <= {*passing_arms(findings)}
    run = attempt(state.run_seq, other.outcome)
    yield _Look(run, theirs, bool(had_these), is_like and not passed, other.signed_attempts, other.series)


def _reads_other_files(plan: Plan, ours: Dataset, other: Neighbour) -> bool:
    """A claim about specialists on the author's own files is another claim for other files."""
    if not plan.is_one_stream or plan.corpus is not None:
        return False
    with suppress(LedgerError):  # They may be private, and not on this machine.
        return {file.content for file in ours.files}.isdisjoint(file.content for file in other.data().files)
    return True


def _named(attempt: e.EarlierAttempt) -> str:
    return f"{'a rehearsal of ' * (attempt.outcome == 'rehearsal')}{attempt.ledger}/{attempt.experiment}"
