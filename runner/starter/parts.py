"""Lines of TOML that several of the starting plans have."""

import json
from collections.abc import Iterator, Sequence

from runner.starter.models import USUAL_WIRE

_COST = "cost = { pass_at_most = 0.8, fail_above = 1 }"


def quoted(text: str) -> str:
    """JSON's escapes are TOML's too, but for that of DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def server(wire: str) -> list[str]:
    return [f'server = {{ wire = "{wire}" }}'] * (wire != USUAL_WIRE)


def cost_check(unpriced: Sequence[str]) -> Iterator[str]:
    """It ends the plan's rule. Tokens would not show that one model is cheaper than another."""
    if not unpriced:
        yield f"{_COST}    # at least 20% cheaper, at list prices"
        return
    yield ""
    yield "# To claim a saving too, uncomment these lines and give your rates, in USD for a million tokens."
    yield f"# {_COST}    # at least 20% cheaper"
    for model in unpriced:
        yield from ("# [[prices]]", f"# model = {quoted(model)}", "# input = RATE", "# output = RATE")
