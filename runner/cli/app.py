"""Gathers the commands."""

import signal

import typer

from ledger_core.terminal import run_app
from runner.cli import queue, repeat, run, serve

app = typer.Typer(
    help="Run experiments on a real model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (run, repeat, serve, queue):
    module.register(app)


def main() -> None:
    # Like Ctrl-C, these close a run on the ledger, and stop a server, before the process ends.
    for name in ("SIGTERM", "SIGHUP"):
        stop = getattr(signal, name, None)
        if stop and signal.getsignal(stop) is signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(stop, signal.default_int_handler)
    run_app(app)
