"""A plan file's keys and values."""

import re
import tomllib
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import Any

from ledger_core.errors import BadInput
from ledger_core.inputs.text import read_text

MOST_BYTES = 8_000_000
# tomllib takes hundreds of bytes for each part of a key, and time and memory by the square of their number.
MOST_PARTS_IN_A_KEY = 16
MOST_CHARACTERS_OUTSIDE_TEXTS = 200_000

_TEXT_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?"
    r"|#[^\n]*+",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[\w \t-]++){{{MOST_PARTS_IN_A_KEY}}}")


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"\r++\n?", "\n", unicodedata.normalize("NFC", read_text(path, MOST_BYTES)))
    bare = _TEXT_OR_COMMENT.sub(lambda found: "_" + "\n" * found[0].count("\n"), text)
    if key := _LONG_KEY.search(bare):
        line = bare.count("\n", 0, key.start()) + 1
        raise BadInput(f"{path}, line {line}: a key is over the limit of {MOST_PARTS_IN_A_KEY} dotted parts")
    if len(bare) > MOST_CHARACTERS_OUTSIDE_TEXTS:
        raise BadInput(
            f"{path}: is over the limit of {MOST_CHARACTERS_OUTSIDE_TEXTS:,} characters outside its texts"
        )
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
