"""Where a recorded analysis departs from the audit's own findings."""

from collections.abc import Iterator

from ledger_core.schema.findings import ArmTotals, CheckResult, Findings


def differences(recorded: Findings, own: Findings) -> Iterator[str]:
    if (recorded.rule, recorded.rule_version) != (own.rule, own.rule_version):
        yield "The analysis applied a rule other than the frozen one."
    if recorded.attempt != own.attempt:
        yield f"The analysis calls it attempt {recorded.attempt}, and the journal gives {own.attempt}."
    if [arm.name for arm in recorded.arms] != [arm.name for arm in own.arms]:
        yield "The analysis does not total the frozen arms."
    else:
        for theirs, ours in zip(recorded.arms, own.arms, strict=True):
            yield from _totals(theirs, ours)
    if own.faults and not recorded.faults:
        yield f"The analysis found no fault, and there is one: {own.faults[0]}"
    elif recorded.faults and not own.faults:
        yield "The analysis names a fault that the journal does not show."
    else:
        yield from _scores(recorded, own)
    if recorded.label != own.label:
        yield f"The analysis gave the label {recorded.label}, and the journal gives {own.label}."


def _totals(recorded: ArmTotals, own: ArmTotals) -> Iterator[str]:
    wrong = [
        f"{name.replace('_', ' ')} as {theirs} where the journal gives {getattr(own, name)}"
        for name, theirs in recorded
        if theirs != getattr(own, name)
    ]
    if wrong:
        yield f"The analysis has {own.name}'s {'; '.join(wrong)}."


def _scores(recorded: Findings, own: Findings) -> Iterator[str]:
    if (len(recorded.checks), len(recorded.predictions)) != (len(own.checks), len(own.predictions)):
        yield "The analysis does not score each frozen check and prediction once."
        return
    for number, (theirs, ours) in enumerate(zip(recorded.checks, own.checks, strict=True), 1):
        if theirs != ours:
            yield f"The analysis has check {number} as {_told(theirs)}; the journal gives {_told(ours)}."
    for number, pair in enumerate(zip(recorded.predictions, own.predictions, strict=True), 1):
        if pair[0] != pair[1]:
            yield f"The analysis does not score prediction {number} as the journal does."


def _told(result: CheckResult) -> str:
    if table := result.paired:
        counts = f"{table.both}, {table.only_arm}, {table.only_baseline}, {table.neither}"
        return f"{result.outcome} (table {counts}; {table.lower} to {table.upper})"
    ends = f"; {result.interval.lower} to {result.interval.upper}" if result.interval else ""
    return f"{result.outcome} ({result.figure or 'no figure'}{ends})"
