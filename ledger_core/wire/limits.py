"""The token limit in a request, under whichever names its format has for it."""

from dataclasses import dataclass
from typing import Any

from ledger_core.schema.events import MOST_TOKENS_IN_A_CALL
from ledger_core.wire.documents import as_object, is_count


@dataclass(frozen=True)
class LimitFields:
    names: tuple[str, ...]
    """Of the limit on one sequence. The first is the one to set."""
    multipliers: tuple[str, ...] = ()
    """Of the number of sequences for one prompt."""
    takes_zero: bool = False
    """Whether 0 generates nothing. Elsewhere it may stand for no limit."""

    def read(self, settings: Any, prompts: int = 1) -> int | None:
        """Servers differ in which of several names they obey, so the largest stands."""
        settings = as_object(settings)
        stated = [_number(settings[name]) for name in self.names if settings.get(name) is not None]
        if not stated or None in stated or (0 in stated and not self.takes_zero):
            return None
        sequences = max((_number(settings.get(name)) or 1 for name in self.multipliers), default=1)
        return min(max(limit or 0 for limit in stated) * sequences * prompts, MOST_TOKENS_IN_A_CALL)

    def removed_from(self, settings: Any) -> dict[str, Any]:
        return {key: value for key, value in as_object(settings).items() if key not in self.names}

    def set_in(self, settings: Any, tokens: int, name: str | None = None) -> dict[str, Any]:
        """A copy, in which no -1 under another name can override the limit."""
        return self.removed_from(settings) | {name or self.names[0]: tokens}


def _number(value: Any) -> int | None:
    """Servers also take 100.0 and "100"."""
    is_digits = isinstance(value, str) and value.isdecimal() and len(value) < 20
    if is_digits or (isinstance(value, float) and value.is_integer()):
        value = int(value)
    return value if is_count(value) else None


def prompts_in(given: Any) -> int:
    """A list is a batch, unless it holds token ids or is a chat's turns."""
    if not isinstance(given, list):
        return 1
    is_one = any(isinstance(item, int) or "role" in as_object(item) for item in given)
    return 1 if is_one else len(given) or 1
