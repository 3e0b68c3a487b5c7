"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

EVENTS = Path("events")

PathArgument = Annotated[Path, typer.Argument(help="A ledger's folder, or a folder of ledgers.")]
READ_HELP = "A ledger's folder, a folder of ledgers, or a report."
ReadArgument = Annotated[Path, typer.Argument(help=READ_HELP)]
ExperimentArgument = Annotated[str, typer.Argument(help="Its name, or LEDGER/EXPERIMENT.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
KeyOption = Annotated[
    str | None, typer.Option(metavar="VKEY", help="The owner's verifier key, from a source that you trust.")
]
LedgerOption = Annotated[
    Path | None, typer.Option(help="The ledger's folder.", show_default="events/mine", metavar="FOLDER")
]
WitnessOption = Annotated[
    list[str] | None,
    typer.Option(metavar="VKEY", help="Count this witness's cosignatures as evidence. Repeatable."),
]
