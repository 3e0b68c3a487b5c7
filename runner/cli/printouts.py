"""The lines that `list`, `show` and `audit` print."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from fractions import Fraction

from ledger_core import wording
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledgers import Runs
from ledger_core.render.choices import current, disagreeing
from ledger_core.render.decision import decision
from ledger_core.render.screen import screen
from ledger_core.render.series import in_a_row
from ledger_core.rules.series import short_id
from ledger_core.terminal import table
from ledger_core.wording.figures import elapsed, priced_in, some_of, three_figures

_MOST_LISTED = 100


def listing(views: Sequence[ExperimentView]) -> Iterator[str]:
    if not views:
        yield "No experiment yet."
        return
    rows = [("Experiment", "Stage", "Label", "")]
    for view in current(views):
        series = in_a_row(view)
        remarks = [
            *([f"the series {series['name']} has {series['tally']}"] if series else []),
            *_remarks(view),
        ]
        rows.append((short_id(view.id), _state(view), view.label or "", "; ".join(remarks)))
    yield from table(rows, str.ljust)


def experiment(view: ExperimentView, runs: Runs) -> Iterator[str]:
    return screen(decision(view, runs), f"It is {'; '.join([_state(view), *_remarks(view)])}.")


def details(view: ExperimentView) -> Iterator[str]:
    yield from ("", f"The author asked: {view.plan.question}")
    yield from _section("Why this label", [view.reason] if view.reason else [])
    yield from _section("Rule", [*view.method, *wording.rates(view.plan)])
    if view.arms:
        yield from _section("Totals", list(_arms(view)))
        yield from _section("By tag", list(_tags(view)))
    if differing := [f"{number:,}" for number in disagreeing(view)]:
        yield from _section("Questions on which the arms' scores differ", [some_of(differing, _MOST_LISTED)])
    yield from _section("Disagreements with the record", view.disagreements)
    yield from _section("Faults", view.findings.faults if view.findings and view.label else [])
    yield from _section(
        "Predictions", [wording.prediction_sentence(*each, view.plan.currency) for each in view.predictions]
    )
    yield from _section("Related", [f"{link.relation} {link.target or link.name}" for link in view.links])
    yield from _section("History", [f"{time[:19]}Z  {what}" for _, time, what in sorted(_steps(view))])


def receipt(view: ExperimentView) -> Iterator[str]:
    assert view.report is not None
    yield f"{view.id}: {view.report.label}"
    yield f"The claim: {view.claim}"
    yield from (view.audit_reason or "", *view.caveats)
    if not view.report.disagreements:
        yield "The audit agrees with the record."
    yield from _cautions(view)
    if view.evidence:
        yield from ("", *table([(line.question, line.answer) for line in view.evidence], str.ljust))
    yield from _section("Disagreements", view.report.disagreements)
    yield from _section("Not checked", view.report.not_checked)


def audits(views: Sequence[ExperimentView]) -> Iterator[str]:
    for view in views:
        if view.report is None:
            yield f"{view.id}: {view.stage}, nothing to audit"
            continue
        verdict = "DISAGREES" if view.report.disagreements else "agrees"
        yield f"{view.id}: {view.report.label}; the audit {verdict}"
        yield from (f"  {line}" for line in (*view.caveats, *_cautions(view), *view.report.disagreements))
    reports = [view.report for view in views if view.report]
    disputed = sum(bool(report.disagreements) for report in reports)
    yield f"Audited {len(reports):,}, and disagreed with {disputed:,}."


def _state(view: ExperimentView) -> str:
    """The remarks tell of the queue."""
    state = view.state(datetime.now(UTC))
    return state if state in ("silent", "tried") else view.stage


def _cautions(view: ExperimentView) -> list[str]:
    return [f"Caution ({caution.kind}): {caution.text}" for caution in view.cautions]


def _remarks(view: ExperimentView) -> Iterator[str]:
    if view.recorded_label:
        yield f"recorded as {view.recorded_label}"
    if view.label:
        yield from (caveat.partition(":")[0].lower() for caveat in view.caveats)
        kinds = [view.attempt if each.kind == "attempts" else each.kind for each in view.cautions]
        yield from [f"cautions: {', '.join(kinds)}"] * bool(kinds)
    if view.stage == "paused" and view.pauses:
        yield f"{view.answers:,} of {view.answers_due:,} answers, stopped because {view.pauses[-1]}"
    if view.request and view.request.state in ("waiting", "claimed"):
        yield f"number {view.request.place} in the queue" if view.request.place else "claimed by a worker"
    if (silence := view.silent_for()) is not None:
        silent = f", silent for {elapsed(silence)}" if silence.total_seconds() >= 60 else ""
        yield f"{view.answers:,} of {view.answers_due:,} answers{silent}"
    if view.is_overdue():
        yield f"overdue since {view.plan.report_by}"
    yield from (f"repeats {link.target or link.name}" for link in view.links if link.relation == "repeats")


def _arms(view: ExperimentView) -> Iterator[str]:
    priced = bool(view.plan.prices)
    rows = [["Arm", "Processed", "Loading", "Prompt", "Generated", "Reused", "Calls", "Right"]]
    has_all_tokens = view.plan.rule.measures("tokens")
    rows[0][1:1] = ["All tokens"] * has_all_tokens
    is_scored = any(Fraction(arm.totals.score) != arm.totals.correct for arm in view.arms.values())
    rows[0][-1:] = ["Mean score" if is_scored else "Right", *[priced_in(view.plan.currency)] * priced]
    for name, arm in view.arms.items():
        totals = arm.totals
        tokens = (totals.processed_tokens, totals.loading_tokens, arm.reading_tokens, arm.generated_tokens)
        counts = [
            f"{count:,}"
            for count in (*[totals.tokens] * has_all_tokens, *tokens, totals.cached_tokens, totals.calls)
        ]
        price = [three_figures(Fraction(totals.price))] if totals.price else []
        due = view.questions * view.plan.samples if view.ended else totals.questions
        right = f"{float(totals.score) / (due or 1):.3f}" if is_scored else f"{totals.correct:,}/{due:,}"
        rows.append([name, *counts, right, *price])
    yield from table(rows, str.rjust)
    yield from wording.uncounted_calls([arm.totals for arm in view.arms.values()])


def _tags(view: ExperimentView) -> Iterator[str]:
    arms = list(view.arms.values())
    if not (view.ended and arms[0].by_tag):
        return
    rows = [
        ["Tag", "Questions", *(f"{name} {column}" for name in view.arms for column in ("score", "tokens"))]
    ]
    for tag, first in arms[0].by_tag.items():
        figures = (arm.by_tag[tag] for arm in arms)
        cells = (
            cell
            for each in figures
            for cell in (f"{float(each.mean_score):.1%}", f"{each.processed_tokens:,}")
        )
        rows.append([tag, f"{first.questions:,}", *cells])
    yield from table(rows, str.rjust)
    if not view.plan.rule.tags:
        yield "These describe the run. The rule makes no claim about one tag."


def _steps(view: ExperimentView) -> Iterator[tuple[int, str, str]]:
    for version in view.history:
        yield version.seq, version.time, f"amended: {version.reason}" if version.reason else "preregistered"
    for rehearsal in view.rehearsals:
        what = "trial call" if rehearsal.start.is_a_trial else "rehearsed"
        yield rehearsal.seq, rehearsal.time, f"{what}: {rehearsal.fault}" if rehearsal.fault else what
    for preflight in view.preflights:
        outcome = f"failed: {preflight.data.failure}" if preflight.data.failure else "passed"
        yield preflight.seq, preflight.time, f"preflight {outcome}"
    if view.freeze:
        stamp = f"timestamped {view.timestamp.isoformat()}" if view.timestamp else "with no timestamp"
        yield view.freeze.seq, view.freeze.time, f"frozen, {stamp}"
    if view.withdrawal:
        yield view.withdrawal.seq, view.withdrawal.time, f"withdrawn: {view.withdrawal.data.reason}"
    for replay in view.replays:
        yield (
            replay.seq,
            replay.time,
            f"replayed, with {len(replay.data.flagged):,} flagged, by {replay.signer}",
        )
    yield from ((note.seq, note.time, f"note: {note.data.note}") for note in view.notes)
    yield from (
        (audit.seq, audit.time, f"audited as {audit.data.label} by {audit.signer}") for audit in view.audits
    )


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", title, *(f"  {line}" for line in lines))
