from tests.support.pilots import library, nothing_shipped, pilot, pilots, shipped  # noqa: F401
