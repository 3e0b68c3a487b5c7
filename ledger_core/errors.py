"""The ways to fail. Each message names its cause and place; each class has its exit status."""


class LedgerError(Exception):
    """The base of every error that this project raises on purpose."""

    exit_status = 1


class Refused(LedgerError):
    """A `LedgerError`: a step is not allowed now. Nothing was written for it."""


class Paused(Refused):
    """A `Refused`: a run has stopped for now. Its message says why, and how to go on with `resume`."""


class StorageFailed(Refused):
    """A `Refused`: the disk or the database failed. `public_cause` says how, with no path or address."""

    def __init__(self, message: str, public_cause: str) -> None:
        super().__init__(message, public_cause)
        self.public_cause = public_cause

    def __str__(self) -> str:
        return str(self.args[0])


class RunBroken(LedgerError):
    """A `LedgerError`: a started run cannot go on, and ends NOT EVALUABLE with this cause."""


class BadInput(LedgerError):
    """A `LedgerError`: wrong usage, or input that cannot be read."""

    exit_status = 2


class NeedsNewerRelease(BadInput):
    """A `BadInput`: a ledger has a format, event type or method that this release does not know."""
