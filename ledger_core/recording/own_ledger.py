"""Which ledger is written to when the user names none."""

import logging
from itertools import count
from pathlib import Path

from ledger_core.chain.folder import is_ledger
from ledger_core.errors import LedgerError
from ledger_core.store.home import HeldKeys, home, store_url
from ledger_core.store.publishing import PublishedFolder

_FIRST = Path("events", "mine")

_log = logging.getLogger(__name__)


def own_ledger() -> Path:
    """`events/mine`; or, if someone else committed theirs there, `events/mine-2`, and so on."""
    if store_url():  # A team shares that name, and a new member's key may be in the store alone.
        return _FIRST
    held = HeldKeys(home())
    folder = _FIRST
    for number in count(2):
        if not _is_anothers(folder, held):
            break
        folder = _FIRST.with_name(f"{_FIRST.name}-{number}")
    if folder != _FIRST:
        _log.warning("%s holds none of the keys of %s, so your ledger is %s.", held.folder, _FIRST, folder)
    return folder


def _is_anothers(folder: Path, held: HeldKeys) -> bool:
    try:
        if not is_ledger(folder):
            return False
        keys = PublishedFolder(folder).keys()
        return bool(keys) and not any(map(held.find, keys))
    except LedgerError:  # It may be the user's own, so opening it must say what is wrong.
        return False
