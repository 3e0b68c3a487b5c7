"""Gathers the commands. Each imports what it needs when it runs."""

import typer

from ledger_core.cli import keys, plans, proofs, reading, steps, stores, verify, viewing

app = typer.Typer(
    help="Check, read and write ledgers of preregistered experiments.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for commands in (verify, proofs, keys, stores, reading, viewing, plans, steps):
    commands.register(app)
