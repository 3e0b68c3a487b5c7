"""The lines that stand in a report for those of other experiments. No ledger's folder may hold one.

A salted line is withheld: its leaf still shows its signed type and experiment. An older line cannot be shown
in part, so only its hash is.
"""

import re
from collections.abc import Collection

from ledger_core.chain.event import Event
from ledger_core.chain.line import Linked, check_line, checked_event, leaf_of

_HASHED = re.compile(rb'\{"hash":"([0-9a-f]{64})","seq":([1-9][0-9]{0,15})\}')


def excerpted(line: bytes, shown: Collection[str]) -> bytes:
    """A checked line as it goes into a report that shows these experiments."""
    if _HASHED.fullmatch(line):
        return line
    event = checked_event(line)
    if event.experiment in (None, *shown):
        return line
    if event.form == "plain":
        return b'{"hash":"%b","seq":%d}' % (event.hash.encode(), event.seq)
    return leaf_of(line)


def check_excerpted(line: bytes) -> Linked:
    """As `check_line`. A hash has nothing to check, and no `prev`."""
    if hashed := _HASHED.fullmatch(line):
        return Event(int(hashed[2]), "", "", None, "", {}, hashed[1].decode(), "hashed"), None
    return check_line(line, may_be_withheld=True)
