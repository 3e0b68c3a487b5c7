"""`estimate`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import ledger_core
from ledger_core import Estimate, LedgerError, Prices, Refused
from ledger_core.designs.specialists.pasted import what_was_read
from ledger_core.reading.calibration import PILOT
from ledger_core.reading.shipped import REFERENCE
from ledger_core.schema.plan import USUAL_QUESTIONS, USUAL_TWO_FILE_SHARE
from ledger_core.terminal import emit_json, one_line, say
from runner.cli.options import EVENTS, CalibrationOption, JsonOption, PathArgument, PricesOption, TwoFileShare
from runner.queue.plan_files import is_a_plan_file
from runner.queue.submission import DEFAULT_MODEL, window_for_any_draw
from runner.specialists.own_data import OwnFiles


def estimate(
    file: Annotated[Path, typer.Argument(help="Files in the pasted format, a table, or a folder of tables.")],
    path: PathArgument = EVENTS,
    questions: Annotated[int, typer.Option(help="How many questions are asked.")] = USUAL_QUESTIONS,
    two_file_share: TwoFileShare = USUAL_TWO_FILE_SHARE,
    window: Annotated[int | None, typer.Option(help="In tokens.", show_default="the calibration's")] = None,
    prices: PricesOption = None,
    calibration: CalibrationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate what each arm would process on your files. No model is called."""
    own, priced = OwnFiles(file), Prices(*prices) if prices else None
    read = what_was_read(file, own.files)
    result = ledger_core.estimate(
        ledger_core.find_calibration(path, calibration),
        [each.size for each in own.files],
        questions,
        two_file_share=two_file_share,
        window=window,
        prices=priced,
    )
    if as_json:
        return emit_json({**result.as_json(), "read": read})
    say(*result.lines(), "", *read, "")
    try:
        window = window_for_any_draw(own, result, priced)
        command = _submit_command(file, path, result, window, two_file_share, prices)
    except LedgerError as error:
        return say(f"No run can be queued: {error}")
    if window != result.window:
        say(f"The window is raised to {window:,}, so that any question fits. The model must hold that many.")
    say(f"To queue a real run: {command}")


def _submit_command(
    file: Path, path: Path, result: Estimate, window: int, share: float, prices: tuple[float, ...] | None
) -> str:
    if is_a_plan_file(file):
        raise Refused(f"submit would take {file} for a plan. Give it another ending.")
    if not (file.is_file() or file.is_dir()):
        raise Refused(f"{file} cannot be read twice. Save it as a file.")
    like = result.calibration.plan
    unless_usual = {
        "--two-file-share": (share, USUAL_TWO_FILE_SHARE),
        "--calibration": (result.calibration.source, f"{REFERENCE}/{PILOT}"),
        "--calibration-path": (path, EVENTS),
        "--model": (f"{like.model.name}@{like.model.revision}", DEFAULT_MODEL),
        "--kind": (like.server.kind, "vllm"),
    }
    words: list[object] = [f"./{file}" if str(file).startswith("-") else file]
    words += ["--questions", result.questions, "--window", window]
    words += ["--prices", *prices] if prices else []
    for option, (value, usual) in unless_usual.items():
        words += [option, value] if value != usual else []
    command = shlex.join(["science-engine", "submit", *map(str, words)])
    if one_line(command) != command:
        raise Refused("a path or a name holds a character that cannot be printed. Rename it.")
    return command
