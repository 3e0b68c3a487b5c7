"""Safe output, tables and a progress bar."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.progress import Progress

# Control characters and direction overrides, with which a ledger's text could redraw the screen.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """A line break in someone's text could pass for a line of ours."""
    return clean(" ".join(text.splitlines())).rstrip()


def say(*lines: str, error: bool = False) -> None:
    """Each as one line, whatever it holds."""
    print(*map(one_line, lines), sep="\n", file=sys.stderr if error else sys.stdout, flush=True)


def complain(message: str) -> None:
    """An error may quote whole lines of someone's text, so only its first starts at the margin."""
    first, *others = message.splitlines() or [""]
    say(first, *(f"  {line}" for line in others), error=True)


class Complaints(logging.Handler):
    """Shows the library's warnings as errors are shown."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError, ValueError):  # A terminal that has closed must not end a run.
            complain(self.format(record))


def emit_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def table(rows: Sequence[Sequence[str]], justify: Callable[[str, int], str], names: int = 1) -> Iterator[str]:
    """The first columns hold `names`, and are always set to the left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        left, right = map(str.ljust, row[:names], widths), map(justify, row[names:], widths[names:])
        yield "  ".join([*left, *right])


def progress_bar() -> "Progress":
    """On standard error, and only when that is a terminal. Descriptions are not read as markup."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
