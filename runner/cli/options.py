"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

PlanFile = Annotated[Path, typer.Argument(metavar="PREREG.toml", help="The plan.", show_default=False)]
LedgerFolder = Annotated[
    Path | None,
    typer.Option("--ledger", metavar="FOLDER", help="Default: events/mine, made on first use."),
]
ServerUrl = Annotated[
    str | None,
    typer.Option("--server", metavar="URL", help="A running vLLM. Default: start what the plan names."),
]
AttestationFile = Annotated[
    Path | None,
    typer.Option("--attestation", metavar="FILE", help="From `serve`, when it runs on another machine."),
]
