"""The ways to fail. Each message names its cause and place; each class has its exit status."""


class LedgerError(Exception):
    """The base of every error that this project raises on purpose."""

    exit_status = 1


class Refused(LedgerError):
    """A step is not allowed now. Nothing was written for it."""


class RunBroken(LedgerError):
    """A started run cannot go on, and ends NOT EVALUABLE with this cause."""


class BadInput(LedgerError):
    """Wrong usage, or input that cannot be read."""

    exit_status = 2


class NeedsNewerRelease(BadInput):
    """A format, event type or method that this release does not know."""
