"""Which ledger is the user's when they name none, and how a new one begins."""

import logging
import os
import re
import shlex
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from ledger_core.chain.checkpoint import ORIGIN_PREFIX
from ledger_core.chain.folder import copies_in, is_ledger
from ledger_core.chain.keyring import FOLLOWS
from ledger_core.errors import LedgerError, Refused
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.exported_keys import keys_given
from ledger_core.store.keys import HeldKeys
from ledger_core.store.mirror import Mirror
from ledger_core.store.paths import home, store_url
from ledger_core.store.private_file import PrivateFile
from ledger_core.store.project_keys import ProjectKeys
from ledger_core.store.writer import Writer
from ledger_core.subprocess import KEY_VARIABLE

FIRST = Path("events", "mine")
_log = logging.getLogger(__name__)


def place_of_own_ledger() -> Path:
    """SCIENCE_ENGINE_LEDGER, or `events/mine`; or, if that is someone else's, `events/mine-2`, and so on."""
    if chosen := os.environ.get("SCIENCE_ENGINE_LEDGER"):
        return Path(chosen).expanduser()
    if store_url():  # A team shares that name, and a new member's key may be in the store alone.
        return FIRST
    held = HeldKeys(home())
    folders = (FIRST.with_name(_name(number)) for number in count(1))
    return next(each for each in folders if not _is_anothers(each, held))


def own_ledger() -> Path:
    """To write in, so it says when that is not the usual one."""
    if (folder := place_of_own_ledger()) == FIRST or os.environ.get("SCIENCE_ENGINE_LEDGER"):
        return folder
    if keys_given() and not is_ledger(folder):
        raise Refused(
            f"{KEY_VARIABLE} holds no key of {FIRST}. Export that ledger's keys, or name yours with --ledger"
        )
    _say_once_whose(HeldKeys(home()).folder, folder)
    return folder


@cache
def _say_once_whose(keys: Path, folder: Path) -> None:
    _log.warning(
        "%s holds none of the keys of %s, so your ledger is %s. To go on with %s, set %s.",
        *(keys, FIRST, folder, FIRST, KEY_VARIABLE),
    )


def open_writer(folder: Path, *, create: bool, headline: str | None = None) -> Writer[Lifecycle]:
    was_there = is_ledger(folder)
    keys = ProjectKeys(FIRST).found() if create and not was_there and folder == FIRST else None
    writer = Writer(folder, Lifecycle, create=create, headline=headline, keys=keys)
    if not was_there and writer.replica.chain.size == 1:
        _cite_the_one_before(writer)
        _say_what_to_keep(writer)
    return writer


def absent_forerunner(writer: Writer[Lifecycle]) -> str | None:
    """The name of the ledger that this one cites, unless it lies beside it with every line that was cited."""
    if (event := writer.event(1)).type != FOLLOWS:
        return None
    head = bytes.fromhex(event.data["head"])
    copies = copies_in(writer.folder.resolve().parent, event.data["origin"])
    return None if any(head in Mirror(copy).leaves() for copy in copies) else str(event.data["ledger"])


def _cite_the_one_before(writer: Writer[Lifecycle]) -> None:
    """`mine-2` cites `mine`, and `mine-3` cites `mine-2`, so that neither can be dropped unseen."""
    if not (numbered := re.fullmatch(rf"{FIRST.name}-([0-9]+)", writer.folder.name)):
        return
    before = Mirror(writer.folder.with_name(_name(int(numbered[1]) - 1)))
    if (first := before.first_event()) and (last := before.tail().last):
        data = {"ledger": before.path.name, "origin": ORIGIN_PREFIX + first.hash, "head": last.hash}
        writer.append(FOLLOWS, None, data)


def _name(number: int) -> str:
    return FIRST.name if number == 1 else f"{FIRST.name}-{number}"


def _is_anothers(folder: Path, held: HeldKeys) -> bool:
    with suppress(LedgerError):  # It may be the user's own, so opening it must say what is wrong.
        keys = Mirror(folder).keys() if is_ledger(folder) else {}
        return bool(keys) and not any(map(held.find, keys))
    return False


def _say_what_to_keep(writer: Writer[Lifecycle]) -> None:
    locator, folder = writer.locator, shlex.quote(str(writer.folder))
    texts = (
        "its PostgreSQL store" if locator.url else PrivateFile(locator.root, writer.replica.chain.origin).path
    )
    _log.warning(
        "Made the ledger %s. Commit it, and keep a copy of two things that are not in it:\n"
        "  its keys, in %s: `science-engine key export --ledger %s` prints them as one line\n"
        "  its private texts, in %s",
        *(folder, locator.keys.folder, folder, texts),
    )
