"""How one of our modules is run in a process of its own, and what no other program is given."""

import os
import sys
from pathlib import Path

KEY_VARIABLE = "SCIENCE_ENGINE_KEY"
KEY_PREFIX = "science-engine-key-"
"""How the line starts that the variable holds."""
_INSTALLED_AT = Path(__file__).parents[1]
# Or a large share of its time goes on sweeping what it has imported, as it starts and again as it ends.
_SWEEP_SELDOM = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)"

_descriptors: set[int] = set()


def command_for(module: str) -> list[str]:
    """It finds this package wherever the caller's script is, and imports nothing from the current folder."""
    start = (
        f"{_SWEEP_SELDOM}; import runpy, sys; sys.path.append({str(_INSTALLED_AT)!r}); "
        f"runpy.run_module({module!r}, run_name='__main__')"
    )
    return [sys.executable, "-P", "-c", start]


def environment_for_others() -> dict[str, str]:
    """Ours without a ledger's signing keys, under whatever name a CI job has put them."""
    return {
        name: value for name, value in os.environ.items() if name != KEY_VARIABLE and KEY_PREFIX not in value
    }


def keep_from_children(descriptor: int) -> None:
    """A forked child shares its parent's descriptors, and would keep a lock alive after the parent died."""
    _descriptors.add(descriptor)


def forget_descriptor(descriptor: int) -> None:
    _descriptors.discard(descriptor)


def _drop_in_child() -> None:
    if _descriptors:
        null = os.open(os.devnull, os.O_RDWR)
        while _descriptors:
            os.dup2(null, _descriptors.pop(), inheritable=False)
        os.close(null)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_in_child)
