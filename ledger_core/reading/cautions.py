"""What a reader must know beside a label, though it does not change the label. A clean run has none."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise, takewhile
from typing import Any

from ledger_core import wording
from ledger_core.reading.experiment import Caution, ExperimentView
from ledger_core.schema.rule import CostCheck
from ledger_core.wording.figures import counted, rounded

_MOST_NAMED = 8
_LONGEST_VALUE = 80
_RATES_FLATTER_BY = Fraction(5, 4)


def cautions(view: ExperimentView) -> tuple[Caution, ...]:
    found = ((kind, " ".join(sentences(view))) for kind, sentences in KINDS.items())
    return tuple(Caution(kind, text) for kind, text in found if text)


def _attempts(view: ExperimentView) -> Iterator[str]:
    if not (others := view.other_attempts):
        return
    named = [
        f"{each.id} ({each.outcome}{'' if each.is_certain else '; its questions are lost, and may be these'})"
        for each in others[:_MOST_NAMED]
    ]
    rest = Counter(each.outcome for each in others[_MOST_NAMED:])
    named += (f"{count:,} more ({outcome})" for outcome, count in rest.items())
    yield f"This is {view.attempt} on these questions. The others, as recorded: {', '.join(named)}."


def _rehearsed(view: ExperimentView) -> Iterator[str]:
    for where, count in view.rehearsed_in.items():
        whose = "its own rehearsal" if where == view.id else f"a rehearsal of {where}"
        yield f"{count:,} of its {counted(view.questions, 'question')} had been asked in {whose}."
    if view.freeze and not view.rehearsed_in:  # Of private questions, version 1 told it only in a note.
        yield from (note for note in view.freeze.frozen.notes if note.endswith("asked in a rehearsal."))


def _amended(view: ExperimentView) -> Iterator[str]:
    for before, after in pairwise(view.history):
        changes = "; ".join(plan_changes(before.plan.model_dump(), after.plan.model_dump()))
        yield f"The plan was amended (“{after.reason}”): {changes or 'nothing that is recorded changed'}."


def plan_changes(before: Any, after: Any, place: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in after:
            yield from plan_changes(before[key], after[key], f"{place}.{key}" if place else key)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for number, pair in enumerate(zip(before, after, strict=True), 1):
            yield from plan_changes(pair[0], pair[1], f"{place}[{number}]" if len(after) > 1 else place)
    elif before != after:
        pairs = zip(before, after, strict=False) if isinstance(before, str) and isinstance(after, str) else ()
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        if same > _LONGEST_VALUE // 2:  # Or two long texts would look the same.
            before, after = (f"…{text[same - _LONGEST_VALUE // 4 :]}" for text in (before, after))
        yield f"{place} went from {_shown(before)} to {_shown(after)}"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]" if value else "none"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} {_shown(each)}' for key, each in value.items() if each is not None)}}}"
    text = "none" if value is None else value if isinstance(value, str) else json.dumps(value)
    text = text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
    return f"“{text}”" if " " in text or not text else text


def _prices(view: ExperimentView) -> Iterator[str]:
    rule = view.plan.rule
    limits = {(each.arm, each.baseline): Fraction(1) for each in rule.crossing if each.measure == "price"}
    limits |= {
        (each.arm, each.baseline): Fraction(each.pass_at_most)
        for each in rule.cost
        if each.measure == "price"
    }
    sentences = []
    for (arm, baseline), limit in limits.items() if view.arms else ():
        tokens, (ours, theirs) = (
            view.ratio(arm, baseline),
            (view.arms[each].totals for each in (arm, baseline)),
        )
        if tokens is None or not Fraction(theirs.price or 0):
            continue
        price = Fraction(ours.price or 0) / Fraction(theirs.price or 0)
        if tokens > limit >= price or tokens > price * _RATES_FLATTER_BY:
            sentences.append(
                f"{arm} took {rounded(price, 2, [limit])} times {baseline}'s price, "
                f"but {rounded(tokens, 2, [limit])} times its processed tokens."
            )
    has_writes = any(arm.totals.cache_write_tokens for arm in view.arms.values())
    if limits and has_writes and any(price.cache_write is None for price in view.plan.prices):
        sentences.append(
            "Tokens were written to a cache, and with no cache_write rate they cost as plain input."
        )
    if sentences:
        yield from (*sentences, "The rates are the author's.", *wording.rates(view.plan))


def _own_grader(view: ExperimentView) -> Iterator[str]:
    if view.plan.grader == "own/1":
        yield "The grades come from the author's own grader, which no reader can run again."


def _unanswered(view: ExperimentView) -> Iterator[str]:
    due = view.questions * view.plan.samples
    is_first_rule = bool(view.findings and view.findings.rule_version == 1)
    for name, arm in view.arms.items() if view.ended else ():
        if missing := arm.totals.unanswered:
            yield f"{name} lacks {missing:,} of {counted(due, 'answer')}, filled against the claim."
        elif is_first_rule and (raised := sum(answer.raised for answer in arm.answers)):
            yield f"{name} raised an error on {raised:,} of {counted(due, 'question')}, counted as wrong."
        if lost := arm.totals.lost_calls:
            yield f"{name} lost {counted(lost, 'call')}, whose cost is assumed and not measured."


def _cut(view: ExperimentView) -> Iterator[str]:
    for name, arm in view.arms.items():
        if arm.cut_replies:
            yield f"The token limit cut off {arm.cut_replies:,} of {name}'s replies."


def _choices(view: ExperimentView) -> Iterator[str]:
    calls = view.calls if view.plan.server.kind == "vllm" else ()
    for arm, count in Counter(
        each.arm for each in calls if each.sequences > 1 and each.cached_tokens
    ).items():
        yield (
            f"{arm} asked for several choices in {counted(count, 'call')}. vLLM can report as cached what "
            "one choice reused of another, so its cost may be understated."
        )


def _unrecorded(view: ExperimentView) -> Iterator[str]:
    for name, count in view.run.unrecorded.items() if view.run else ():
        yield (
            f"{name} opened connections that went round the recorder, {counted(count, 'time')}. "
            "If those were model calls, its cost is understated."
        )


def _resumed(view: ExperimentView) -> Iterator[str]:
    if not view.run or not view.resumptions:
        return
    filled = sum(arm.totals.unanswered for arm in view.arms.values())
    causes = "; ".join(list(dict.fromkeys(view.pauses))[:_MOST_NAMED])
    yield f"The run was resumed {counted(view.resumptions, 'time')} ({causes}),"
    yield f"with {counted(filled, 'answer')} filled."
    yield "A pause may have cooled the server's cache."
    for arm in dict.fromkeys(view.run.fold.mended):
        when = f"when {arm} failed before giving any answer" if arm else "before any call reached the model"
        yield f"The code was changed after the freeze, {when}."


def _timing(view: ExperimentView) -> Iterator[str]:
    is_timed = any(getattr(check, "measure", None) == "time" for check in view.plan.rule.checks)
    if is_timed and not _is_interleaved(view):
        yield "The rule compares times, but the arms were not interleaved: a busy spell may hit only one."


def _is_interleaved(view: ExperimentView) -> bool:
    """Whether no arm was ever more than a quarter of the run ahead of another."""
    begun = dict.fromkeys(view.arms, 0)
    most_ahead = max(2, view.questions * view.plan.samples // 4)
    for arm, _, _ in dict.fromkeys(call.cell for call in view.calls if call.question and call.is_the_arms):
        begun[arm] += 1
        if begun[arm] - min(begun.values()) > most_ahead:
            return False
    return True


def _shared_cache(view: ExperimentView) -> Iterator[str]:
    for check, result in view.checks:
        if isinstance(check, CostCheck) and check.cap and result.figure and not result.interval:
            yield (
                f"The plan asks for an interval on {check.arm}'s cost, but the questions shared a cache. "
                "The bare ratio decided, for this stream of questions only."
            )


def _rule_version(view: ExperimentView) -> Iterator[str]:
    if view.is_outdated and view.run:
        yield (
            f"It was recorded under version 1 of the rule, and keeps that label. "
            f"By today's rule it would be {view.run.label_today}."
        )


def _replay(view: ExperimentView) -> Iterator[str]:
    for each in view.replays:
        if each.data.flagged or not each.data.consistent:
            yield f"A replay signed by {each.by} found replies that the named model would not give."


KINDS: dict[str, Callable[[ExperimentView], Iterator[str]]] = {
    "rule-version": _rule_version,
    "replay": _replay,
    "unrecorded": _unrecorded,
    "attempts": _attempts,
    "rehearsed": _rehearsed,
    "amended": _amended,
    "weak-rule": lambda view: wording.weaknesses(view.plan),
    "prices": _prices,
    "own-grader": _own_grader,
    "unanswered": _unanswered,
    "cut": _cut,
    "choices": _choices,
    "resumed": _resumed,
    "timing": _timing,
    "shared-cache": _shared_cache,
}
