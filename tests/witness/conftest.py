from tests.support.commands import command  # noqa: F401
