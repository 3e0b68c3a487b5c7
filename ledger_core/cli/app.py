"""Gathers the commands. Each imports what it needs when it runs."""

import typer

from ledger_core.cli import plans, reading, steps, trust, viewing

app = typer.Typer(
    help="Check, read and write ledgers of preregistered experiments.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for commands in (trust, reading, viewing, plans, steps):
    commands.register(app)
