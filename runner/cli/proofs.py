"""Commands that export one event with its proof, and check it without the ledger."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ledger_core.chain.canonical import canonical
from ledger_core.chain.keys import verifier_key
from ledger_core.errors import LedgerError
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.terminal import emit_json, say
from ledger_core.witness import proofs
from runner.cli.ledgers import one_ledger, progress_of, read_small_file, say_claims
from runner.cli.options import EVENTS, JsonOption, KeyOption, PathArgument

_SHOWN = ("seq", "time", "type", "experiment", "signer", "data", "hash")


def prove(
    seq: Annotated[int, typer.Argument(help="The event's number, from 0.")],
    path: PathArgument = EVENTS,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file, in place of standard output.")
    ] = None,
) -> None:
    """Export one event with its inclusion proof."""
    with progress_of("Verifying") as progress:
        exported = proofs.prove(one_ledger(path), Lifecycle(), seq, progress).encode()
    if out is None:
        sys.stdout.buffer.write(exported)
        return
    with out.open("xb") as file:
        file.write(exported)
    say(f"Wrote {out}. To check it: science-engine check-proof {out} --key OWNER_KEY")


def check_proof(
    file: Annotated[Path, typer.Argument(help="What `prove` wrote.")],
    key: KeyOption = None,
    json: JsonOption = False,
) -> None:
    """Check an exported event without its ledger."""
    if key is not None:
        verifier_key(key.strip())
    exported = read_small_file(file, proofs.MAX_PROOF_BYTES)
    try:
        found = proofs.check_proof(exported, Lifecycle(), key)
    except LedgerError as error:
        raise type(error)(f"{file}: {error}") from None
    event, size, origin = found.event, found.checkpoint.size, found.checkpoint.origin
    proved = [
        f"This is event {event.seq} of the {size:,} under a signed checkpoint of {origin}.",
        "The owner gave its signer the role that it needs, and gave the checkpoint's signer a key.",
    ]
    not_proved = [
        "That the other events are valid, that no key's revocation was left out of this proof, "
        "or that the ledger still holds the event: `verify` shows those.",
        "When it happened: its time is the signer's word.",
    ]
    if key is None:
        not_proved.insert(0, "Whose ledger this is: pin its owner with --key.")
    else:
        proved.append("The ledger was opened by the owner key that you gave.")
    report = {
        "owner": found.owner,
        "origin": origin,
        "size": size,
        "proved": proved,
        "not_proved": not_proved,
    }
    shown = {name: getattr(event, name) for name in _SHOWN}
    if json:
        emit_json({"ok": True, "event": shown, **report})
        return
    say(f"{file}: the proof holds")
    say(f"  Event: {canonical(shown).decode()}")
    say_claims(report)
