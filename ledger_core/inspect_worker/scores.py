"""From what Inspect's scorers give, to one score from 0 to 1."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from inspect_ai.scorer import CORRECT, INCORRECT, NOANSWER, PARTIAL, Score, value_to_float

_WORDS = ("yes", "true", "no", "false")
_TO_FLOAT = value_to_float()
_SHOWN = 200


def score_among(scores: Mapping[str, Score], scorer: str | None) -> float:
    """`scorer` may end in a dot and a key of its value. Raises ValueError with why there is no score."""
    if scorer is None and len(scores) > 1:
        choices = " or ".join(f'"{each}"' for each in scores)
        raise ValueError(f"it has several scores. Name one, as grader = {{ scorer = {choices} }}")
    name, key = scorer or next(iter(scores), ""), None
    if name not in scores and "." in name:
        name, _, key = name.rpartition(".")
    if name not in scores:
        others = f" (there is one from {' and '.join(scores)})" if scores else ""
        raise ValueError(f"the scorer {name} gave no score{others}" if name else "no scorer gave a score")
    value: Any = scores[name].value
    if isinstance(value, Mapping):
        if key is None or key not in value:
            choices = " or ".join(f'"{name}.{each}"' for each in value)
            raise ValueError(f"{name} gives several values. Name one, as grader = {{ scorer = {choices} }}")
        value = value[key]
    with suppress(TypeError, ValueError):
        # Inspect counts any other word as 0, which would make all arms equal.
        is_a_word = value in (CORRECT, INCORRECT, PARTIAL, NOANSWER) or str(value).lower() in _WORDS
        if 0 <= (score := _TO_FLOAT(value) if is_a_word else float(value)) <= 1:
            return float(score)
    why = f" ({explanation[:_SHOWN]})" if (explanation := scores[name].explanation) else ""
    raise ValueError(f"{name} gave {value!r:.80}, which is no score from 0 to 1{why}")
