"""The one screen. The terminal, the Markdown, the report and the page all give these facts, in order."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from ledger_core import designs
from ledger_core.reading.bill import Payer, total_in_words
from ledger_core.reading.cut_off import undecided_by_cuts
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.figures import ArmView
from ledger_core.reading.ledgers import Runs
from ledger_core.render.advice import held_to_one_slot, what_follows
from ledger_core.render.forest import Facts, categories, forest, lead, lead_in_words
from ledger_core.render.series import series
from ledger_core.schema.rule import Measure
from ledger_core.wording.figures import MEASURES, counted, listed, percent, three_figures
from ledger_core.wording.obstacles import cut_off, obstacles

MARKS = {"strong": ("●", "checked"), "partial": ("◐", "checked in part"), "weak": ("○", "not shown")}
_PAYERS: dict[Payer, str] = {
    "arms": "the arms",
    "judge": "the judge",
    "warming": "warming the cache",
    "trial": "the trial",
    "rehearsals": "rehearsals",
    "server tests": "testing the server",
}
_NOTHING = "–"

Column = tuple[str, Callable[[ArmView], str]]


def decision(view: ExperimentView, runs: Runs | None = None) -> Facts:
    """Every figure is already in words, so that no two layouts can round it differently.

    `runs` says which of its series to draw. The view must have been read with those.
    """
    return {
        "id": view.id,
        "label": view.label,
        "claim": view.claim,
        "follows": what_follows(view),
        "question": view.plan.question,
        "table": _table(view) if view.arms else None,
        "obstacles": _obstacles(view),
        "forest": forest(view),
        "categories": categories(view),
        "bill": " ".join(_bill(view)),
        "key": ", ".join(" ".join(each) for each in MARKS.values()),
        "evidence": [
            {"mark": MARKS[line.strength][0], "question": line.question, "answer": line.answer}
            for line in view.evidence
        ],
        "cautions": list(_cautions(view)),
        "series": runs and series(view, runs),
    }


def _table(view: ExperimentView) -> Facts:
    columns, outcomes = list(_columns(view)), _outcomes(view)
    rows: list[Facts] = [
        {
            "arm": arm.name,
            "in_a_word": designs.of(view.plan)[arm.name].in_a_word(arm) if view.plan.is_one_stream else None,
            "outcome": outcomes[arm.name],
            "cells": [cell(view.arms[arm.name]) for _, cell in columns],
        }
        for arm in view.plan.arms
    ]
    cells = [cell for row in rows for cell in row["cells"]]
    notes = [_key_to_the_table(view)]
    if any("≥" in cell for cell in cells):
        notes.append("≥ marks a figure that missing answers or counts could raise.")
    if view.label in (None, "NOT EVALUABLE"):
        notes.append(
            "These figures support no claim." if view.label else "These figures are not yet audited."
        )
    return {"headings": [heading for heading, _ in columns], "rows": rows, "note": " ".join(notes)}


def _key_to_the_table(view: ExperimentView) -> str:
    each = "answer" if view.plan.samples > 1 else "question"
    price = f"the price is for 1,000 {each}s, " * bool(view.plan.prices)
    return f"Differences are in points, {price}and times are of one {each}'s model calls."


def _outcomes(view: ExperimentView) -> dict[str, str]:
    rule = view.plan.rule
    return {
        **dict.fromkeys(view.arms, "for comparison"),
        **{check.arm: "control" for check in rule.isolation},
        **{check.baseline: "baseline" for check in rule.comparisons},
        **{each.arm: each.label or "candidate" for each in view.candidates},
    }


def _columns(view: ExperimentView) -> Iterator[Column]:
    plan = view.plan
    yield "Score", lambda arm: _score(view, arm)
    if view.ended and plan.rule.comparisons:
        yield "vs baseline", lambda arm: _lead(view, arm.totals.name)
    if plan.prices:
        yield (
            f"{plan.currency or 'Price'} per 1,000",
            _measured(lambda arm: 1000 * arm.per_answer.means["price"]),
        )
    for measure in _counts_of_tokens(view):
        yield f"{MEASURES[measure].capitalize()} each", _mean_of(measure)
    yield "Median time", _measured(lambda arm: arm.per_answer.median_seconds, " s")
    yield "95th percentile", _measured(lambda arm: arm.per_answer.slow_seconds, " s")


def _counts_of_tokens(view: ExperimentView) -> list[Measure]:
    """Those that the rule checks. With no prices, one of them is the only cost that there is to show."""
    counts: tuple[Measure, ...] = ("tokens", "processed_tokens")
    checked = [measure for measure in counts if view.plan.rule.measures(measure)]
    return checked or ([] if view.plan.prices else [view.wording.token_measure])


def _mean_of(measure: Measure) -> Callable[[ArmView], str]:
    return _measured(lambda arm: arm.per_answer.means[measure])


def _measured(figure: Callable[[ArmView], Fraction], unit: str = "") -> Callable[[ArmView], str]:
    def cell(arm: ArmView) -> str:
        if not arm.per_answer.count:
            return _NOTHING
        return f"{'≥ ' * arm.per_answer.is_understated}{three_figures(figure(arm))}{unit}"

    return cell


def _score(view: ExperimentView, arm: ArmView) -> str:
    totals = arm.totals
    due = view.questions * view.plan.samples if view.ended else totals.questions - totals.unanswered
    if not due:
        return _NOTHING
    return f"{'≥ ' * bool(view.ended and totals.unanswered)}{percent(Fraction(totals.score) / due)}%"


def _lead(view: ExperimentView, arm: str) -> str:
    """Over its baseline; or, if it has several, over the one that it does worst against."""
    rule = view.plan.rule
    margins = {check.baseline: "0" for check in rule.comparisons if check.arm == arm}
    margins |= {check.baseline: check.margin for check in rule.quality if check.arm == arm}
    if not margins:
        return ""
    baseline = min(margins, key=lambda name: lead(view, arm, name))
    has_one = len({check.baseline for check in rule.comparisons}) == 1
    return lead_in_words(view, arm, baseline, margins[baseline]) + ("" if has_one else f" on {baseline}")


def _obstacles(view: ExperimentView) -> list[Facts]:
    """Candidates that the same things stopped share a line."""
    if not (view.findings and view.checks):
        return []
    stopped: dict[str, list[str]] = {}
    for arm in view.plan.rule.candidates:
        if found := obstacles(arm, view.findings, view.wording):
            remedy = f" {cut_off(cuts)}" if (cuts := undecided_by_cuts(view, arm)) else ""
            stopped.setdefault(f"{'; '.join(found)}.{remedy}", []).append(arm)
    return [{"arms": listed(arms), "text": text} for text, arms in stopped.items()]


def _day(view: ExperimentView) -> str:
    if view.ended:
        return f"Run on {view.ended[:10]}"
    return f"Begun on {view.started[:10]}" if view.started else "To be run"


def _bill(view: ExperimentView) -> Iterator[str]:
    bill, plan = view.bill, view.plan
    if view.data:
        samples = f", {plan.samples} samples of each" * (plan.samples > 1)
        yield f"{_day(view)} with {counted(view.questions, 'question')}{samples}."
    if not (bill.calls or bill.uncounted):
        return
    total = f"The whole bill {'was' if view.ended else 'so far is'} {total_in_words(plan, bill)}"
    parts = [
        f"{three_figures(bill.parts[who])} for {name}" for who, name in _PAYERS.items() if bill.parts.get(who)
    ]
    if not plan.prices:
        yield f"{total}, cached or not, in {counted(bill.calls, 'call')}. The plan gives no prices."
    else:
        yield f"{total}: {listed(parts)}." if len(parts) > 1 else f"{total}."
    if bill.uncounted:
        yield f"That leaves out {counted(bill.uncounted, 'call')} that brought no counts."
    if bill.unpriced:
        yield f"The prices do not cover all of {counted(bill.unpriced, 'call')}."


def _cautions(view: ExperimentView) -> Iterator[Facts]:
    if view.recorded_label:
        yield {
            "kind": "record",
            "text": f"The ledger records {view.recorded_label}. This audit makes it {view.label}.",
        }
    for arm in held_to_one_slot(view.plan):
        text = f"With a server's whole cache in place of one slot, {arm} can cost far less."
        yield {"kind": "one-slot", "text": text}
    yield from ({"kind": "no-check", "text": caveat} for caveat in view.caveats)
    yield from ({"kind": each.kind, "text": each.text} for each in view.cautions)
