"""The estimator and the page."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ledger_core.cli.common import EVENTS, JsonOption, PathArgument
from ledger_core.terminal import emit_json, say


def register(app: typer.Typer) -> None:
    for command in (estimate, page):
        app.command()(command)


def estimate(
    file: Annotated[
        Path, typer.Argument(help="Files in the pasted format, or a folder of CSV or TSV files.")
    ],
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
    import shlex

    import ledger_core

    sizes = [each.size for each in ledger_core.read_files(file)]
    result = ledger_core.estimate(
        ledger_core.find_calibration(path, calibration),
        sizes,
        questions,
        two_file_share=two_file_share,
        window=window,
        prices=ledger_core.Prices(*prices) if prices else None,
    )
    if as_json:
        emit_json(result.as_json())
    else:
        say(
            "\n".join([*result.lines(), "", f"To queue a real run: {result.command(shlex.quote(str(file)))}"])
        )


def page(
    path: PathArgument = EVENTS,
    port: Annotated[int | None, typer.Option(min=1, max=65535, show_default="8501, or the next free")] = None,
) -> None:
    """Serve the page on 127.0.0.1, and open it in a browser if there is one."""
    from streamlit.web import cli

    from ledger_core.page.settings import SCRIPT, STREAMLIT

    os.environ["SCIENCE_ENGINE_EVENTS"] = str(path)
    settings = {**STREAMLIT, **({"server.port": port} if port else {})}
    cli.main(["run", str(SCRIPT), *(f"--{name}={value}" for name, value in settings.items())], "streamlit")
