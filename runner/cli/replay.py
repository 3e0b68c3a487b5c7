"""`replay`."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Annotated

import typer

from ledger_core import Ledger, LedgerError
from ledger_core.schema.events import Replayed
from ledger_core.terminal import emit_json, say
from runner.cli.ledgers import as_folder
from runner.cli.options import EVENTS, ExperimentArgument, JsonOption, ReadArgument
from runner.replay import sample as sampling
from runner.replay.record import CannotReplay, RecordedRun, open_record
from runner.replay.tokens import THRESHOLD
from runner.replay.weights import stated

_VERDICTS = ("consistent", "not consistent", "incomplete")
"""By exit status."""
_MOST_LISTED = 20


def replay(
    experiment: ExperimentArgument,
    path: ReadArgument = EVENTS,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="How many replies to score.")] = 60,
    server: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL", help="Your own running vLLM, one for each model. Default: none is needed."
        ),
    ] = None,
    sign: Annotated[bool, typer.Option("--sign", help="Append a receipt, under an auditor's key.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Check that the named model gives the recorded replies. It downloads the model that the ledger names.

    Exits 1 if it does not, and 2 if any call cannot be replayed.
    """
    with ExitStack() as stack:
        try:
            folder, carried = stack.enter_context(as_folder(path, sign=sign))
            record = stack.enter_context(open_record(experiment, folder, carried))
            if ledger := stack.enter_context(Ledger(record.folder, create=False)) if sign else None:
                ledger.require_writable("auditor")
            result = sampling.replay(record, sample, server or ())
        except LedgerError as error:  # Exit status 1 is kept for a finding.
            raise CannotReplay(f"{experiment} cannot be replayed: {error}") from None
        status = 1 if result.flagged else 2 if result.unreplayable else 0
        receipt = Replayed(
            consistent=not result.flagged,
            checked=len(result.scored),
            replayable=result.replayable,
            calls=result.calls,
            flagged=sorted(result.flagged),
            backend=result.backend,
            threshold=str(THRESHOLD),
        )
        signed = None
        try:
            signed = ledger.experiment(record.view.name).record_replay(receipt) if ledger else None
        except LedgerError as error:
            say(f"The receipt was not signed: {error}", error=True)
    notes = [*result.provenance, *_limits(record, result)]
    if as_json:
        emit_json(
            {"experiment": experiment, "verdict": _VERDICTS[status], **receipt.model_dump()}
            | {"consistent": (True, False, None)[status], "reasons": result.flagged}
            | {"unreplayable": result.unreplayable, "sample": sorted(result.scored)}
            | {"largest_gap": result.largest_gap, "could_miss": result.could_miss / result.calls}
            | {"notes": notes, "signed": signed}
        )
    else:
        say(f"{experiment}: {_VERDICTS[status].upper()}", *_findings(result), "", *notes)
        say("", "Nothing was written." if signed is None else f"Signed as event {signed}.")
    raise typer.Exit(status or (2 if sign and signed is None else 0))


def _findings(result: sampling.ReplayResult) -> Iterator[str]:
    yield f"Checked the tokens and counts of {result.replayable:,} of the arms' {result.calls:,} calls."
    yield f"Scored {len(result.scored):,} of {result.pool:,} replies, drawn at random ({result.backend})."
    if result.scored:
        yield f"The largest gap was {result.largest_gap:.2f} nats; above {THRESHOLD}, a reply is flagged."
    for reason, count in result.unreplayable.most_common(_MOST_LISTED):
        yield f"{count:,} of the calls cannot be replayed: {reason}."
    if result.flagged:
        yield f"Flagged: {len(result.flagged):,}."
        for seq, reason in sorted(result.flagged.items())[:_MOST_LISTED]:
            yield f"  The call at event {seq}: {reason}."
        if len(result.flagged) > _MOST_LISTED:
            yield "  --json lists the rest."
    elif missed := result.could_miss:
        yield (
            f"Up to {missed:,} of the calls ({missed / result.calls:.0%}) could be forged and missed. "
            "If more were, 19 such replays in 20 would score one."
        )


def _limits(record: RecordedRun, result: sampling.ReplayResult) -> Iterator[str]:
    view, backed = record.view, {call.cell for call in record.calls}
    if set_aside := sum(call.outcome != "refused" for call in view.calls) - len(record.calls):
        yield f"Calls that were lost, judged an answer or warmed a cache, and are left out: {set_aside:,}."
    answers = (answer for arm in view.arms.values() for answer in arm.answers)
    if unbacked := sum((each.arm, each.question, each.sample) not in backed for each in answers):
        yield f"Answers that have no reply behind them, so nothing to check: {unbacked:,}."
    if result.flagged and any(
        stated(each.identity, "server", "flags") is None for each in record.models.values()
    ):
        yield "The freeze lacks the server's settings: a quantised copy or another template is flagged too."
    yield "Not checked: that the requests follow the plan, and that the answers follow from the replies."
