"""`submit`, `work` and `cancel`."""

import secrets
import shlex
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import typer

from ledger_core import (
    BadInput,
    Calibration,
    Dataset,
    Ledger,
    Plan,
    Prices,
    Refused,
    estimate,
    find_calibration,
)
from ledger_core.designs.specialists.pasted import what_was_read
from ledger_core.schema.plan import MOST_QUESTIONS, USUAL_QUESTIONS, USUAL_TWO_FILE_SHARE
from ledger_core.terminal import say
from runner.cli.options import (
    EVENTS,
    AttestationFile,
    CalibrationOption,
    LedgerFolder,
    PricesOption,
    ServerUrl,
    TwoFileShare,
)
from runner.cli.repeat import citing_twins
from runner.queue.plan_files import is_a_plan_file, read_request
from runner.queue.submission import DEFAULT_MODEL, model_setting, plan_for_files, require_fit, what_is_asked
from runner.queue.worker import Worker
from runner.specialists.own_data import OwnFiles


def submit(
    context: typer.Context,
    files: Annotated[
        Path,
        typer.Argument(
            metavar="PLAN_OR_FILES",
            help="A plan, named *.toml; or pasted-format text, a table, or a folder of tables.",
        ),
    ],
    folder: LedgerFolder = None,
    questions: Annotated[
        str, typer.Option(metavar="N_OR_FILE", help="How many to draw, or a table of your own with answers.")
    ] = str(USUAL_QUESTIONS),
    two_file_share: TwoFileShare = USUAL_TWO_FILE_SHARE,
    model: Annotated[
        str, typer.Option(metavar="NAME@REVISION", help="The model to run it on.")
    ] = DEFAULT_MODEL,
    kind: Annotated[
        Literal["vllm", "embedded"], typer.Option(help="The kind of server to run it on.")
    ] = "vllm",
    window: Annotated[int, typer.Option(min=1, help="The most tokens that one agent may hold.")] = 2048,
    prices: PricesOption = None,
    calibration: CalibrationOption = None,
    calibration_path: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The ledgers in which to look for that run.")
    ] = EVENTS,
    name: Annotated[
        str | None, typer.Option(help="The experiment's public name.", show_default="random")
    ] = None,
    publish_texts: Annotated[
        bool,
        typer.Option("--publish-texts", help="Put your files, questions and replies in the ledger's folder."),
    ] = False,
) -> None:
    """Preregister a plan and queue it. Given files, it makes a plan that predicts their estimate."""
    given = _options_given(context)
    if is_a_plan_file(files):
        if given:
            raise BadInput(
                f"{', '.join(given)}: a plan is queued as written. Give only --ledger, and edit {files}."
            )
        return _enqueue(folder, *read_request(files))
    own, priced = OwnFiles(files), Prices(*prices) if prices else None
    say(*what_was_read(files, own.files))
    if questions.isdecimal():
        data = own.drawn(_count(questions), _share(two_file_share), None)
    elif "--two-file-share" in given:
        raise BadInput(
            f"--two-file-share: is for questions that are drawn, and these are read from {questions}"
        )
    else:
        data = own.asked(Path(questions))
    settings = {
        "name": name or f"request-{secrets.token_hex(4)}",
        "model": model_setting(model),
        "publish_texts": publish_texts,
    }
    if {"--calibration", "--calibration-path"} & {*given}:
        costs: Calibration | None = find_calibration(calibration_path, calibration)
    else:
        costs = _any_calibration([EVENTS, *filter(None, [folder])])
    sizes = [file.size for file in own.files]
    expected = estimate(costs, sizes, data.stream, window=window, prices=priced) if costs else None
    plan = plan_for_files(settings, own, data, expected, kind=kind, window=window, prices=priced)
    require_fit(plan, own, data, expected)
    say(*what_is_asked(plan, data, questions))
    if expected:
        say("", *expected.lines())
        if expected.calibration.model != plan.model.name:
            say(f"The run is on another model, {plan.model.name}, whose counts may differ.")
    _enqueue(folder, plan, data)


def work(
    folder: LedgerFolder = None,
    server: ServerUrl = None,
    attestation: AttestationFile = None,
    once: Annotated[
        bool, typer.Option("--once", help="Stop when no request can be taken, and do not wait.")
    ] = False,
) -> None:
    """Take requests in order, and carry each through freeze, run, analysis and audit."""
    with Ledger(folder, create=False) as ledger, closing(Worker(ledger, server, attestation)) as worker:
        ledger.require_writable()
        say(f"Working on {ledger.folder}; requests waiting: {len(ledger.queue())}.")
        if not once:
            worker.work_for_ever()
        worker.work_while_possible()
        if left := ledger.queue():
            raise Refused(
                f"requests that this worker could not take: {len(left)}, the first being {left[0].name}"
            )


def cancel(
    request: Annotated[str, typer.Argument(help="The name that `submit` printed.")],
    folder: LedgerFolder = None,
    reason: Annotated[
        str, typer.Option(help="Public, even if the data is private.")
    ] = "Cancelled by request.",
) -> None:
    """Take a request out of the queue before its run starts. It stays listed, as withdrawn."""
    with Ledger(folder, create=False) as ledger:
        experiment = ledger.experiment(request.removeprefix(f"{ledger.folder.name}/"))
        if experiment.stage not in ("preregistered", "frozen"):
            raise Refused(
                f"{experiment.name} is {experiment.stage}: only a request that has not run can be cancelled"
            )
        experiment.withdraw(reason)
        say(f"Cancelled {experiment.name}.")


def _count(questions: str) -> int:
    if len(questions) > 5 or not 1 <= int(questions) <= MOST_QUESTIONS:
        raise BadInput(f"--questions {questions}: draw from 1 to {MOST_QUESTIONS:,}")
    return int(questions)


def _share(two_file_share: float) -> str:
    if not 0 <= two_file_share <= 1:
        raise BadInput("--two-file-share: must be between 0 and 1 (write 25% as 0.25)")
    return str(two_file_share)


def _options_given(context: typer.Context) -> list[str]:
    """Of those that shape the plan."""
    sources = {key: context.get_parameter_source(key) for key in context.params.keys() - {"files", "folder"}}
    given = (key for key, source in sources.items() if source and source.name == "COMMANDLINE")
    return sorted(f"--{key.replace('_', '-')}" for key in given)


def _any_calibration(paths: Sequence[Path]) -> Calibration | None:
    for path in paths:
        try:
            return find_calibration(path)
        except Refused as refusal:
            reason = str(refusal)
    say(reason, "So this request predicts nothing.")
    return None


def _enqueue(folder: Path | None, plan: Plan, data: Dataset) -> None:
    with Ledger(folder) as ledger:
        plan = plan if plan.repeats else citing_twins(ledger, plan, data)
        ledger.preregister(plan, data).enqueue()
        repeats = "".join(f" It repeats {citation.experiment}." for citation in plan.repeats)
        say("", f"Queued {plan.name} in {ledger.folder}, at place {len(ledger.queue())}.{repeats}")
        say(f"Its texts are {'public' if plan.publish_texts else 'private: they are in the store alone'}.")
        say(
            f"A worker for {plan.model.name} ({plan.server.kind}) will take it: "
            f"science-engine work --ledger {shlex.quote(str(ledger.folder))}"
        )
