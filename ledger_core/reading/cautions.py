"""What a reader must know beside a label, though it does not change the label. A clean run has none."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import product

from ledger_core import wording
from ledger_core.reading import earlier_cautions
from ledger_core.reading.amendments import amended
from ledger_core.reading.experiment import Caution, ExperimentView
from ledger_core.rules.series import short_id
from ledger_core.rules.versions import TODAY
from ledger_core.wire.names import same_model
from ledger_core.wording.figures import MEASURES, counted, rounded, some_of

_MOST_NAMED = 8
_RATES_FLATTER_BY = Fraction(5, 4)
_HINDRANCES = {
    "cut": "a reply was cut off at its token limit",
    "blocked": "a reply was blocked",
    "refused": "the model refused",
    "trimmed": "the server shortened the prompt",
}


def cautions(view: ExperimentView) -> tuple[Caution, ...]:
    found = ((kind, " ".join(sentences(view))) for kind, sentences in KINDS.items())
    return tuple(Caution(kind, text) for kind, text in found if text)


def _attempts(view: ExperimentView) -> Iterator[str]:
    if not (others := view.other_attempts):
        return
    doubt = f"; its questions {'cannot be read' if view.rule_version >= 3 else 'are lost'}, and may be these"
    # The ledger cannot tell a run that goes on from one that died.
    others = tuple(
        replace(each, outcome="unfinished") if each.outcome == "running" else each for each in others
    )
    named = [
        f"{short_id(each.id)} ({each.outcome}{'' if each.is_certain else doubt})"
        for each in others[:_MOST_NAMED]
    ]
    rest = Counter(each.outcome for each in others[_MOST_NAMED:])
    named += (f"{count:,} more ({outcome})" for outcome, count in rest.items())
    what = "on these questions" if all(each.shares_questions for each in others) else "at this claim"
    yield f"This is {view.attempt} {what}. The others, as recorded: {', '.join(named)}."
    if view.rule_version == TODAY and view.label_today:
        yield f"Its freeze did not count them all. With them counted, it would be {view.label_today}."


def _withheld(view: ExperimentView) -> Iterator[str]:
    if (unseen := view.unseen) is None:
        return
    if unseen.ledgers:
        yield f"When this file was made, another attempt or rehearsal was found in {some_of(unseen.ledgers)}."
    if unseen.runs:
        yield (
            f"This file withholds the questions and results of {counted(len(unseen.runs), 'other run')}: "
            f"{some_of(unseen.runs)}. It cannot show whether any was another attempt at this claim."
        )
    if unseen.older:
        more = ", or more of this experiment" * unseen.may_be_its_own
        yield (
            f"The file has {counted(unseen.older, 'older line')} only as hashes, which are unchecked. "
            f"They may hold other attempts{more}."
        )


def _rehearsed(view: ExperimentView) -> Iterator[str]:
    for where, count in view.rehearsed_in.items():
        whose = "its own rehearsal" if where == view.id else f"a rehearsal of {where}"
        yield f"{count:,} of its {counted(view.questions, 'question')} had been asked in {whose}."
    if view.freeze and not view.rehearsed_in:  # Of private questions, version 1 told it only in a note.
        yield from (note for note in view.freeze.frozen.notes if note.endswith("asked in a rehearsal."))


def _prices(view: ExperimentView) -> Iterator[str]:
    rule = view.plan.rule
    limits = {(each.arm, each.baseline): Fraction(1) for each in rule.crossing if each.measure == "price"}
    limits |= {
        (each.arm, each.baseline): Fraction(each.pass_at_most)
        for each in rule.cost
        if each.measure == "price"
    }
    measure = view.wording.token_measure
    sentences, flattered = [], []
    for (arm, baseline), limit in limits.items() if view.arms else ():
        if _has_list_prices(view, arm) and _has_list_prices(view, baseline):
            continue
        tokens = view.ratio(arm, baseline, measure)
        ours, theirs = view.arms[arm].totals, view.arms[baseline].totals
        if tokens is None or not Fraction(theirs.price or 0):
            continue
        price = Fraction(ours.price or 0) / Fraction(theirs.price or 0)
        if tokens > limit >= price or tokens > price * _RATES_FLATTER_BY:
            flattered.append(arm)
            sentences.append(
                f"{arm} took {rounded(price, 2, [limit])} times {baseline}'s price, "
                f"but {rounded(tokens, 2, [limit])} times its {MEASURES[measure]}."
            )
    if view.rule_version == TODAY:
        if len(flattered) > 1:
            sentences = [f"{some_of(flattered)} save in price more than in tokens."]
        own = view.plan.model_copy(update={"prices": [each for each in view.plan.prices if not each.source]})
        yield from (*sentences, "The rates are the author's.", *wording.rates(own)) if sentences else ()
        return
    has_writes = any(arm.totals.cache_write_tokens for arm in view.arms.values())
    if limits and has_writes and any(price.cache_write is None for price in view.plan.prices):
        sentences.append(
            "Tokens were written to a cache, and with no cache_write rate they cost as plain input."
        )
    if sentences:
        yield from (*sentences, "The rates are the author's.", *wording.rates(view.plan))


def _has_list_prices(view: ExperimentView, arm: str) -> bool:
    models = {call.model for call in view.calls if call.arm == arm and call.is_the_arms}
    return all((price := view.plan.price_of(model)) and price.source for model in models)


def _own_grader(view: ExperimentView) -> Iterator[str]:
    if view.plan.grader == "own/1":
        yield "The grades come from the author's own grader, which no reader can run again."


def _unanswered(view: ExperimentView) -> Iterator[str]:
    due = view.questions * view.plan.samples
    is_first_rule = bool(view.findings and view.findings.rule_version == 1)
    for name, arm in view.arms.items() if view.ended else ():
        if missing := arm.totals.unanswered:
            yield f"{name} lacks {missing:,} of {counted(due, 'answer')}, filled against the claim."
            yield from _hindered(view, name) if view.rule_version == TODAY else ()
            yield from _ungraded(view, name) if view.plan.script or view.plan.scorer else ()
        elif is_first_rule and (raised := sum(answer.raised for answer in arm.answers)):
            yield f"{name} raised an error on {raised:,} of {counted(due, 'question')}, counted as wrong."
        if lost := arm.totals.lost_calls:
            yield f"{name} lost {counted(lost, 'call')}, whose cost is assumed and not measured."


def _hindered(view: ExperimentView, arm: str) -> Iterator[str]:
    missing = {(arm, each.question, each.sample) for each in view.arms[arm].answers if each.score is None}
    causes = {call.cell: call.hindrance for call in view.calls if call.hindrance and call.is_the_arms}
    for hindrance, count in Counter(causes[cell] for cell in sorted(missing & causes.keys())).items():
        yield f"In {count:,} of them, {_HINDRANCES[hindrance]}."


def _ungraded(view: ExperimentView, arm: str) -> Iterator[str]:
    tasks = view.run.fold.tasks.items() if view.run else ()
    if count := sum(cell[0] == arm and task.ran_whole and task.score is None for cell, task in tasks):
        yield f"In {count:,} of them, the grader gave no grade."


def _judge(view: ExperimentView) -> Iterator[str]:
    if view.plan.scorer:
        judges = sorted({call.model for call in view.calls if call.purpose == "judge"})
        compared = [arm.model or view.plan.model.name for arm in view.plan.arms]  # Judges may be in `others`.
    else:
        judges, compared = [view.plan.judge.model] if view.plan.judge else [], view.plan.models
    served = {each.asked: each.served for each in view.freeze.frozen.served} if view.freeze else {}
    for model, judge in product(compared, judges):
        if same_model(model, judge) or same_model(served.get(model, model), served.get(judge, judge)):
            yield f"The judge is {model}, one of the models compared. A model may favour its own answers."
            return


def _unrecorded(view: ExperimentView) -> Iterator[str]:
    for name, count in view.run.fold.went_round.items() if view.run else ():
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


def _rule_version(view: ExperimentView) -> Iterator[str]:
    if view.rule_version < TODAY and view.label_today:
        yield (
            f"It was recorded under version {view.rule_version} of the rule, and keeps that label. "
            f"By today's rule it would be {view.label_today}."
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
    "withheld": _withheld,
    "rehearsed": _rehearsed,
    "amended": amended,
    "weak-rule": lambda view: wording.weaknesses(view.wording.as_a_whole),
    "prices": _prices,
    "own-grader": _own_grader,
    "judge": _judge,
    "unanswered": _unanswered,
    "cut": earlier_cautions.cut,
    "choices": earlier_cautions.choices,
    "resumed": _resumed,
    "timing": earlier_cautions.timing,
    "shared-cache": earlier_cautions.shared_cache,
}
