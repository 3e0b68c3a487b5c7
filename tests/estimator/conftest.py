from tests.support.pilots import nothing_shipped, pilots  # noqa: F401
