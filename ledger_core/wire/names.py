"""Whether two names are those of one model."""

import re

INSPECTS_PROVIDERS = ("openai/", "openai-api/", "anthropic/", "google/", "ollama/", "vllm/")
"""Inspect writes one before a model's name, and the server knows the name without it."""
_YEAR, _MONTH, _DAY = r"20[2-9]\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATES = (
    f"{_YEAR}-?{_MONTH}-?{_DAY}",
    f"{_MONTH}-{_YEAR}",  # command-r-08-2024
    f"(?!1024){_MONTH}-?{_DAY}",  # gpt-4-0613. But 1024 is more often a size.
    f"2[3-9]{_MONTH}{_DAY}?",  # mistral-large-2411
    r"00\d",  # Google numbers its snapshots.
)
_DATED = re.compile(f"(.+?)[-@]({'|'.join(_DATES)})")
_GOOGLES_FOLDERS = re.compile(r"^(.*publishers/[^/]+/)?models/")
_NEWEST = re.compile(r"[-:@]latest$")


def same_model(a: str, b: str) -> bool:
    """A dated form of a name is no other model, but two dates are two. So this is not transitive."""
    (name_a, date_a), (name_b, date_b) = _name_and_date(a), _name_and_date(b)
    return name_a == name_b and (date_a == date_b or None in (date_a, date_b))


def _name_and_date(name: str) -> tuple[str, str | None]:
    name = _NEWEST.sub("", _GOOGLES_FOLDERS.sub("", name.casefold()))
    if dated := _DATED.fullmatch(name):
        return dated[1], dated[2].replace("-", "")
    # claude-opus-4-0 is the alias of claude-opus-4-20250514.
    return name.removesuffix("-0") if name.startswith("claude-") else name, None
