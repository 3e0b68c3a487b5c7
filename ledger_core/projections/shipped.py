"""Where the ledger that comes with the package is."""

from pathlib import Path

REFERENCE = "reference"

_PACKAGE = Path(__file__).resolve().parents[1]
PLACES = (_PACKAGE / REFERENCE, _PACKAGE.parent / "events" / REFERENCE)
"""In a wheel, and in a checkout."""


def shipped_ledger() -> Path | None:
    return next((folder for folder in PLACES if folder.is_dir()), None)
