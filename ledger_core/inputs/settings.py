"""Reads a setting from the environment."""

import os
from contextlib import suppress

from ledger_core.errors import BadInput


def number_setting(variable: str, *, default: float) -> float:
    text = os.environ.get(variable) or str(default)
    with suppress(ValueError):
        if 0 < float(text) < 10**9:
            return float(text)
    raise BadInput(f"{variable} must be a number above 0, not {text!r}")


def set_variables() -> dict[str, str]:
    """The environment, without the spaces around a value, and without variables that are blank."""
    return {name: value.strip() for name, value in os.environ.items() if value.strip()}
