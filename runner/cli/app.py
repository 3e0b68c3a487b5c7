"""`science-engine`, which has every verb, and `python -m runner`, which has this package's."""

import signal

import typer

from ledger_core.cli import app as ledger_commands
from ledger_core.terminal import run_app
from runner.cli import init, queue, repeat, replay, run, serve

TASKS = {
    "Run an experiment": "init check run resume repeat template demo",
    "Check a claim": "list show verify audit replay report export page prove check-proof",
    "Take one step": "preregister amend freeze annotate withdraw analyse disclose",
    "Use a GPU box": "serve estimate submit work cancel",
    "Keep a ledger": "key witness sigsum publish rebuild store seal",
}


def _app(help: str) -> typer.Typer:
    app = typer.Typer(help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for command in (
        init.init,
        run.demo,
        run.run,
        run.resume,
        run.freeze,
        repeat.repeat,
        replay.replay,
        queue.submit,
        queue.work,
        queue.cancel,
    ):
        app.command()(command)
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(serve.serve)
    return app


def every_verb() -> typer.Typer:
    app = _app("Preregistered experiments on LLM systems, on a signed ledger that a sceptic can check.")
    ledger_commands.register(app)
    task_of = {verb: task for task, verbs in TASKS.items() for verb in verbs.split()}
    for command in app.registered_commands:
        command.name = command.name or getattr(command.callback, "__name__", "").replace("_", "-")
        command.rich_help_panel = task_of[command.name]
    for group in app.registered_groups:
        group.rich_help_panel = task_of[str(group.name)]
    app.registered_commands.sort(key=lambda command: list(task_of).index(str(command.name)))
    return app


app = _app("Run experiments on a real model.")


def main(app: typer.Typer | None = None, name: str = "science-engine") -> None:
    # Like Ctrl-C, these close a run on the ledger, and stop a server, before the process ends.
    for signal_name in ("SIGTERM", "SIGHUP"):
        stop = getattr(signal, signal_name, None)
        if stop and signal.getsignal(stop) is signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(stop, signal.default_int_handler)
    run_app(app or every_verb(), name)
