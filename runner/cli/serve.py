"""`science-engine serve`."""

import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ledger_core import BadInput, Refused, terminal
from runner.servers.launch import Launched, launch

SECONDS_BETWEEN_LOOKS = 30


def serve(
    context: typer.Context,
    model: Annotated[
        str, typer.Argument(help="A Hugging Face model, or a folder. Write it before any flag.")
    ],
    revision: Annotated[str | None, typer.Option(help="The model's commit, branch or tag.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    attestation: Annotated[
        Path | None, typer.Option(help="Also write the attestation here, for a runner on another machine.")
    ] = None,
) -> None:
    """Start your own vLLM with the right flags, on hashed files. Other flags go to vLLM."""
    if model.startswith("-"):
        raise BadInput("write the model first: science-engine serve MODEL [flags]")
    if attestation and (attestation.is_dir() or not attestation.parent.is_dir()):
        raise BadInput(f"--attestation {attestation}: name a file in a folder that exists")
    terminal.say(f"Fetching and hashing {model} and vLLM, then starting it.")
    with (
        suppress(KeyboardInterrupt),
        launch(model, revision, port=port, words=context.args, show_log=True) as launched,
    ):
        for item in launched.attestation.items:
            terminal.say(f"{item.subject} {item.name} ({item.basis}): {item.value}")
        if attestation:
            launched.attestation.portable().write(attestation)
            terminal.say(f"On another machine, copy {attestation} and give it as --attestation.")
        terminal.say(f"Ready: science-engine run PLAN.toml --server {launched.url}   (Ctrl-C stops it)")
        _watch(launched)


def _watch(launched: Launched) -> None:
    """A runner on another machine cannot look at the files, so the server must not outlive a change."""
    while not (names := launched.attestation.changed_items()):
        with suppress(subprocess.TimeoutExpired):
            raise Refused(f"vLLM stopped with status {launched.process.wait(SECONDS_BETWEEN_LOOKS)}")
    raise Refused(f"stopped vLLM, since attested files changed ({', '.join(names)}): start it again")
