"""A plan as TOML."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomli_w

from ledger_core.errors import BadInput
from ledger_core.inputs.text import read_text
from ledger_core.schema.plan import Plan

MOST_BYTES = 8_000_000
# tomllib takes hundreds of bytes for each part of a key, and time and memory by the square of their number.
MOST_PARTS_IN_A_KEY = 16
MOST_CHARACTERS_OUTSIDE_TEXTS = 200_000
MOST_SECONDS = 1_000_000
"""The system's calls take a wait in milliseconds, as 32 bits."""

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


def out_of_range(plan: Plan) -> Iterator[str]:
    """Numbers that a recorded plan may hold, and that no run could go by."""
    if not Decimal("0.001") <= Decimal(plan.run.timeout) <= MOST_SECONDS:
        yield f"run.timeout: must be from 0.001 to {MOST_SECONDS:,} seconds"
    if Decimal(plan.run.wait) > MOST_SECONDS:
        yield f"run.wait: must be at most {MOST_SECONDS:,} seconds"


def plan_toml(plan: Plan, *, with_list_prices: bool = True) -> str:
    """The plan as TOML, which `read_plan` reads back as the same plan.

    With `with_list_prices=False`, list prices are left out, and whoever reads it takes that day's.
    """
    values = plan.model_dump(exclude_defaults=True)
    # A report of format 1 brings a plan of version 2.
    signed = plan.as_signed() if isinstance(plan, Plan) else plan.model_dump()
    # Their defaults depend on other keys, so leaving them out could change the plan.
    values["server"], values["publish_texts"] = signed["server"], plan.publish_texts
    for written, prediction in zip(values.get("predictions", []), signed["predictions"], strict=True):
        if "measure" not in prediction:
            del written["measure"]
    if plan.data is not None:
        values["data"] = {key: value for key, value in plan.data if value not in (None, [])}
        values["data"]["columns"] = plan.data.columns.model_dump(exclude_none=True)
    if not with_list_prices and plan.prices:
        values["prices"] = [price for price in values["prices"] if "source" not in price]
    if "script" in values:
        values["grader"] = values.pop("script")
    for table in (*values["arms"], values.get("judge", {})):
        if "params" in table and "null" not in table["params"]:  # TOML has no null, so those stay as text.
            table["params"] = json.loads(table["params"])
    return tomli_w.dumps(values, multiline_strings=True)
