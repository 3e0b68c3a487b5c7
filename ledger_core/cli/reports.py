"""The lines that `list`, `show` and `audit` print."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from ledger_core.experiment import wording
from ledger_core.projections.experiment import ExperimentView
from ledger_core.terminal import say, table


def say_lines(lines: Iterable[str]) -> None:
    for line in lines:
        # A line break in a ledger's text could pass for a line of the report.
        say(" ".join(line.splitlines()).rstrip())


def listing(views: Sequence[ExperimentView]) -> Iterator[str]:
    if not views:
        yield "No experiment yet."
        return
    rows = [(view.id, view.stage, view.label or "", "; ".join(_remarks(view))) for view in views]
    yield from table([("Experiment", "Stage", "Label", ""), *rows], str.ljust)


def experiment(view: ExperimentView) -> Iterator[str]:
    yield f"{view.id}: {view.plan.question}"
    yield ""
    if view.label:
        yield view.label + (f" (recorded as {view.recorded_label})" if view.recorded_label else "")
        yield from (view.reason or "", *view.caveats)
    else:
        yield f"No label: it is {'; '.join([view.stage, *_remarks(view)])}."
    if view.arms:
        yield ""
        yield from _arms(view)
    yield from _section("Disagreements", view.disagreements)
    yield from _section("Faults", view.findings.faults if view.findings and view.label else [])
    yield from _section(
        "Rule", [scored.sentence for scored in view.checks] or wording.rule_sentences(view.plan)
    )
    yield from _section("Predictions", [scored.sentence for scored in view.predictions])
    yield from _section("Related", [f"{link.relation} {link.target or link.name}" for link in view.links])
    yield from _section("History", [f"{time[:19]}Z  {what}" for _, time, what in sorted(_steps(view))])
    yield from _section("Not checked", view.report.not_checked if view.report and view.label else [])


def receipt(view: ExperimentView) -> Iterator[str]:
    assert view.report is not None
    yield f"{view.id}: {view.report.label}"
    yield from (view.audit_reason or "", *view.caveats)
    if not view.report.disagreements:
        yield "The audit agrees with the record."
    yield from _section("Disagreements", view.report.disagreements)
    yield from _section("Checked", view.report.checked)
    yield from _section("Not checked", view.report.not_checked)


def audits(views: Sequence[ExperimentView]) -> Iterator[str]:
    for view in views:
        if view.report is None:
            yield f"{view.id}: {view.stage}, nothing to audit"
            continue
        verdict = "DISAGREES" if view.report.disagreements else "agrees"
        yield f"{view.id}: {view.report.label}; the audit {verdict}"
        yield from (f"  {line}" for line in (*view.caveats, *view.report.disagreements))
    reports = [view.report for view in views if view.report]
    disputed = sum(bool(report.disagreements) for report in reports)
    yield f"Audited {len(reports):,}, and disagreed with {disputed:,}."


def _remarks(view: ExperimentView) -> Iterator[str]:
    if view.recorded_label:
        yield f"recorded as {view.recorded_label}"
    if view.label:
        yield from (caveat.partition(":")[0].lower() for caveat in view.caveats)
    if view.request and view.request.state in ("waiting", "claimed"):
        yield f"number {view.request.place} in the queue" if view.request.place else "claimed by a worker"
    if (silence := view.silent_for()) is not None:
        answered, due = view.progress
        minutes = int(silence.total_seconds() // 60)
        yield f"{answered:,} of {due:,} answers" + (f", silent for {minutes:,} min" if minutes else "")
    if view.is_overdue():
        yield f"overdue since {view.plan.report_by}"
    yield from (f"repeats {link.target or link.name}" for link in view.links if link.relation == "repeats")


def _arms(view: ExperimentView) -> Iterator[str]:
    priced = bool(view.plan.prices)
    rows = [
        [
            "Arm",
            "Processed",
            "Loading",
            "Prompt",
            "Generated",
            "Reused",
            "Calls",
            "Right",
            *["Price"] * priced,
        ]
    ]
    for name, arm in view.arms.items():
        totals = arm.totals
        tokens = (totals.processed_tokens, totals.loading_tokens, arm.reading_tokens, arm.generated_tokens)
        counts = [f"{count:,}" for count in (*tokens, totals.cached_tokens, totals.calls)]
        price = [f"{float(Fraction(totals.price)):.6g}"] if totals.price else []
        rows.append([name, *counts, f"{totals.correct:,}/{totals.questions:,}", *price])
    yield from table(rows, str.rjust)
    for name, arm in view.arms.items():
        if arm.totals.refused_calls or arm.totals.lost_calls:
            yield f"{name}'s calls refused: {arm.totals.refused_calls:,}; lost: {arm.totals.lost_calls:,}."


def _steps(view: ExperimentView) -> Iterator[tuple[int, str, str]]:
    for version in view.history:
        yield version.seq, version.time, f"amended: {version.reason}" if version.reason else "preregistered"
    for rehearsal in view.rehearsals:
        yield rehearsal.seq, rehearsal.time, "rehearsed" + (f": {rehearsal.fault}" if rehearsal.fault else "")
    for preflight in view.preflights:
        outcome = f"failed: {preflight.failure}" if preflight.failure else "passed"
        yield preflight.seq, preflight.time, f"preflight {outcome}"
    if view.freeze:
        stamp = f"timestamped {view.timestamp.isoformat()}" if view.timestamp else "with no timestamp"
        yield view.freeze.seq, view.freeze.time, f"frozen, {stamp}"
    if view.withdrawal:
        yield view.withdrawal.seq, view.withdrawal.time, f"withdrawn: {view.withdrawal.text}"
    yield from ((note.seq, note.time, f"note: {note.text}") for note in view.notes)
    yield from (
        (audit.seq, audit.time, f"audited as {audit.label} by {audit.signer}") for audit in view.audits
    )


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", title, *(f"  {line}" for line in lines))
