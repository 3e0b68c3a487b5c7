"""Reads and writes a preregistration as TOML."""

import codecs
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from ledger_core.errors import BadInput
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.parsing import mistakes

PlanSource = Plan | Mapping[str, Any] | Path | str


def read_plan(source: PlanSource) -> Plan:
    """From a TOML file, or a mapping of the same shape. BadInput names each key that is wrong."""
    if isinstance(source, Plan):
        return source
    if isinstance(source, Mapping):
        where, values = "the plan", dict(source)
    else:
        where, values = str(source), _read_toml(Path(source))
    try:
        return Plan.model_validate(values)
    except ValidationError as error:
        raise BadInput("\n".join(f"{where}: {mistake}" for mistake in mistakes(Plan, error))) from None


def plan_toml(plan: Plan) -> str:
    """TOML that `read_plan` reads back as this plan."""
    values = plan.model_dump(exclude_defaults=True)
    # Their defaults depend on other keys, so leaving them out could change the plan.
    values["server"], values["publish_texts"] = plan.server.model_dump(), plan.publish_texts
    if plan.data is not None:
        values["data"] = {key: value for key, value in plan.data if value is not None}
    return tomli_w.dumps(values, multiline_strings=True)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        raw = path.read_bytes()
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = unicodedata.normalize("NFC", raw.decode("utf-16" if is_utf16 else "utf-8-sig"))
        return tomllib.loads(re.sub(r"\r+\n?", "\n", text), parse_float=Decimal)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
