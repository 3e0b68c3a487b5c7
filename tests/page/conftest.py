from tests.page.browsing import site, tab  # noqa: F401
from tests.page.lab import lab  # noqa: F401
from tests.support.commands import command  # noqa: F401
from tests.support.pilots import library, nothing_shipped, pilots, shipped  # noqa: F401
