"""`science-engine`: its verbs, and errors as messages."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import typer

from ledger_core.errors import LedgerError
from ledger_core.terminal import Complaints, complain, emit_json

TASKS = {
    "Run an experiment": "init.init plans.check run.run run.resume repeat.repeat plans.template run.demo",
    "Check a claim": "reading.list_ reading.show verify.verify reading.audit replay.replay report.report "
    "reading.export page.page publishing.site publishing.checker proofs.prove proofs.check_proof",
    "Take one step": "plans.preregister plans.amend run.freeze steps.annotate steps.withdraw steps.abandon "
    "steps.analyse steps.disclose",
    "Use a GPU box": "serve.serve estimate.estimate queue.submit queue.work queue.cancel",
    "Keep a ledger": "keys.key witnesses.witness sigsum.sigsum_ stores.publish stores.rebuild stores.store "
    "keys.seal",
}
"""Under each heading of the help, FILE.NAME of each verb: a function, or a `Typer` of further verbs."""

_PASSES_FLAGS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


def build_app(only: str | None = None, *, plain: bool = False) -> typer.Typer:
    """If `only` is a verb, no other's file is imported, so that a short command starts quickly."""
    app = typer.Typer(
        help="Preregistered experiments on LLM systems, on a signed ledger that a sceptic can check.",
        callback=lambda: None,  # Or an app of one verb would become that verb.
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None if plain else "rich",
    )
    verbs = {
        name.rstrip("_").replace("_", "-"): (task, file, name)
        for task, places in TASKS.items()
        for file, name in (place.split(".") for place in places.split())
    }
    for verb in [only] if only in verbs else verbs:
        task, file, name = verbs[verb]
        found = getattr(import_module(f"runner.cli.{file}"), name)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=verb, rich_help_panel=task)
        else:
            settings = _PASSES_FLAGS_ON if verb == "serve" else None
            app.command(verb, rich_help_panel=task, context_settings=settings)(found)
    return app


def main(name: str = "science-engine", *, plain: bool = False) -> None:
    # Like Ctrl-C, these close a run on the ledger, and stop a server, before the process ends.
    for signal_name in ("SIGTERM", "SIGHUP"):
        stop = getattr(signal, signal_name, None)
        if stop and signal.getsignal(stop) is signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(stop, signal.default_int_handler)
    # Imports make many objects and no garbage: sweeping them was a third of a short command's time.
    gc.disable()
    app = build_app(sys.argv[1] if sys.argv[1:] else None, plain=plain)
    gc.freeze()
    gc.set_threshold(2000)  # As from Python 3.13. No more, since replies wait in httpx's cycles.
    gc.enable()
    atexit.register(gc.freeze)
    run_app(app, name)


def run_app(app: typer.Typer, name: str) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.lastResort = Complaints(logging.WARNING)
    try:
        app(prog_name=name)
    except LedgerError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | os.PathLike) else ""
        _fail(f"{place}{error.strerror or error}", 2)
    except SystemExit as ending:
        # Typer has shown a usage error on standard error, and exits while it handles it.
        if message := getattr(ending.__context__, "format_message", None):
            _emit_error(message())
        raise


def _fail(message: str, status: int) -> NoReturn:
    _emit_error(message)
    complain(message)
    sys.exit(status)


def _emit_error(message: str) -> None:
    if "--json" in sys.argv:
        emit_json({"error": message})
