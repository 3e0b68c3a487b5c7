"""`estimate`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import ledger_core
from ledger_core.designs.specialists.pasted import what_was_read
from ledger_core.terminal import emit_json, say
from runner.cli.options import EVENTS, JsonOption, PathArgument


def estimate(
    file: Annotated[Path, typer.Argument(help="Files in the pasted format, a table, or a folder of tables.")],
    path: PathArgument = EVENTS,
    questions: Annotated[int, typer.Option(help="How many questions are asked.")] = 40,
    two_file_share: Annotated[float, typer.Option(help="The share of them that need two files.")] = 0.25,
    window: Annotated[int | None, typer.Option(help="In tokens.", show_default="the calibration's")] = None,
    prices: Annotated[
        tuple[float, float, float] | None,
        typer.Option(help="For a million tokens.", metavar="INPUT CACHED OUTPUT"),
    ] = None,
    calibration: Annotated[
        str | None,
        typer.Option(help="The run to take the costs from.", metavar="EXPERIMENT", show_default="pilot-010"),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate what each arm would process on your files. No model is called."""
    files = ledger_core.read_files(file)
    read = what_was_read(file, files)
    result = ledger_core.estimate(
        ledger_core.find_calibration(path, calibration),
        [each.size for each in files],
        questions,
        two_file_share=two_file_share,
        window=window,
        prices=ledger_core.Prices(*prices) if prices else None,
    )
    if as_json:
        emit_json({**result.as_json(), "read": read})
    else:
        options = f"--questions {result.questions} --window {result.window}"
        command = f"science-engine submit {shlex.quote(str(file))} {options}"
        say(*result.lines(), "", *read, "", f"To queue a real run: {command}")
