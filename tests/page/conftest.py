from tests.support.pilots import library, nothing_shipped, pilots, shipped  # noqa: F401
