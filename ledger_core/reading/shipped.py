"""Where the ledgers that come with the package are."""

from pathlib import Path

from ledger_core.chain.folder import is_ledger

REFERENCE = "reference"
SHIPPED = (REFERENCE, "reference-2", "reference-2-lost")

_PACKAGE = Path(__file__).resolve().parents[1]
HOMES = (_PACKAGE, _PACKAGE.parent / "events")
"""In a wheel, and in a checkout."""


def shipped_beside(path: Path) -> list[Path]:
    """The shipped ledgers, less any that `path` has a copy of: a broken one must be seen to fail."""
    home = next((home for home in HOMES if (home / REFERENCE).is_dir()), None)
    wanted = (name for name in SHIPPED if name != path.resolve().name and not is_ledger(path / name))
    return [home / name for name in wanted if (home / name).is_dir()] if home else []
