"""How one of our modules is run in a process of its own."""

import sys
from pathlib import Path

_INSTALLED_AT = Path(__file__).parents[1]


def command_for(module: str) -> list[str]:
    """It finds this package wherever the caller's script is, and imports nothing from the current folder."""
    start = (
        f"import runpy, sys; sys.path.append({str(_INSTALLED_AT)!r}); "
        f"runpy.run_module({module!r}, run_name='__main__')"
    )
    return [sys.executable, "-P", "-c", start]
