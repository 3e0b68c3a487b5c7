"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

EVENTS = Path("events")

PathArgument = Annotated[Path, typer.Argument(help="A ledger's folder, or a folder of ledgers.")]
READ_HELP = "A ledger's folder, a folder of ledgers, or a report."
ReadArgument = Annotated[Path, typer.Argument(help=READ_HELP)]
ExperimentArgument = Annotated[str, typer.Argument(help="Its name, or LEDGER/EXPERIMENT.")]
ReadExperiment = Annotated[
    str, typer.Argument(help="Its name, LEDGER/EXPERIMENT, or a series for its latest run.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
KeyOption = Annotated[
    str | None, typer.Option(metavar="VKEY", help="The owner's verifier key, from a source that you trust.")
]
WitnessOption = Annotated[
    list[str] | None,
    typer.Option(metavar="VKEY", help="Count this witness's cosignatures as evidence. Repeatable."),
]
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="The plan, a TOML file.", show_default=False)]
LedgerFolder = Annotated[
    Path | None,
    typer.Option("--ledger", metavar="FOLDER", help="Default: events/mine, made on first use."),
]
ServerUrl = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="URL",
        help="As the provider's SDK takes it, or a running vLLM. Default: what the plan names.",
    ),
]
AttestationFile = Annotated[
    Path | None,
    typer.Option("--attestation", metavar="FILE", help="From `serve`, when it runs on another machine."),
]
ServerUrls = Annotated[
    list[str] | None,
    typer.Option(
        "--server",
        metavar="URL",
        help="A provider's address, or a running vLLM for each model. Default: what the plan names.",
    ),
]
AttestationFiles = Annotated[
    list[Path] | None,
    typer.Option("--attestation", metavar="FILE", help="From each `serve` that runs on another machine."),
]
AllowCommands = Annotated[
    bool, typer.Option("--allow-commands", help="Let the plan's command arms run programs on this machine.")
]
JudgeUrl = Annotated[
    str | None,
    typer.Option("--judge-server", metavar="URL", help="For a judge on another server than the arms."),
]
TwoFileShare = Annotated[float, typer.Option(help="The share of the questions that need two files.")]
PricesOption = Annotated[
    tuple[float, float, float] | None,
    typer.Option(help="For a million tokens.", metavar="INPUT CACHED OUTPUT"),
]
CalibrationOption = Annotated[
    str | None,
    typer.Option(help="The run to take the costs from.", metavar="EXPERIMENT", show_default="pilot-010"),
]
