"""Gathers the commands. Each imports what `verify` does not need only when it runs."""

import typer

from ledger_core.cli import (
    keys,
    plans,
    proofs,
    reading,
    report,
    sigsum,
    steps,
    stores,
    verify,
    viewing,
    witnesses,
)

app = typer.Typer(
    help="Check, read and write ledgers of preregistered experiments.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def register(parent: typer.Typer) -> None:
    for command in (
        *(verify.verify, proofs.prove, proofs.check_proof, reading.show, reading.audit, reading.export),
        report.report,
        *(keys.seal, stores.publish, stores.rebuild, stores.store, viewing.estimate, viewing.page),
        *(plans.template, plans.check, plans.preregister, plans.amend),
        *(steps.annotate, steps.withdraw, steps.analyse, steps.disclose),
    ):
        parent.command()(command)
    parent.command("list")(reading.list_experiments)
    parent.add_typer(keys.app, name="key")
    parent.add_typer(witnesses.app, name="witness")
    parent.add_typer(sigsum.app, name="sigsum")


register(app)
