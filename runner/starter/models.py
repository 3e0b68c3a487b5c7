"""The models that someone names to `init`: how they are reached, and what their arms are called."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from ledger_core import BadInput
from ledger_core.inputs.prices import list_price
from ledger_core.inputs.settings import set_variables
from ledger_core.wire.names import INSPECTS_PROVIDERS
from ledger_core.wire.registry import PROVIDERS

USUAL_WIRE = "openai"
YOUR_MODEL, ANOTHER_MODEL = "YOUR-MODEL", "ANOTHER-MODEL"
"""They stand in a plan where nobody has named one."""
_MAKERS = {"anthropic": re.compile("claude", re.IGNORECASE), "gemini": re.compile("(models/)?gemini")}
_INSPECTS_WIRES = {"anthropic": "anthropic", "google": "gemini", "ollama": "ollama"}
_LONGEST_ARM = 60


@dataclass(frozen=True)
class Models:
    names: Sequence[str]
    """As their server knows them. The first is the baseline."""
    wire: str

    @classmethod
    def of(cls, given: Sequence[str], *, for_inspect: bool) -> Self:
        """For an Inspect task, a name may have Inspect's provider in front."""
        found = [
            in_inspect(each)
            if for_inspect and each.startswith(INSPECTS_PROVIDERS)
            else (_wire_of(each), each)
            for each in map(str.strip, given)
        ]
        names, wires = [name for _, name in found], {wire for wire, _ in found}
        for name in names:
            if not (name and name.isprintable()):
                raise BadInput(f"--model: {name!r} is no model's name")
            if "," in name:
                raise BadInput(f"--model: {name} has a comma. Give each model a --model of its own")
            if names.count(name) > 1:
                raise BadInput(f"--model: {name} is given twice")
        if len(wires) > 1 and not _has_a_gateway():
            raise BadInput(
                f"--model: {' and '.join(names)} are of different providers, and a plan's arms share one "
                "server. To compare them, set OPENAI_BASE_URL to a gateway that serves them all"
            )
        return cls(names, wires.pop() if len(wires) == 1 else USUAL_WIRE)

    @property
    def arms(self) -> dict[str, str]:
        """Each model by the name of its arm, which may hold only a few kinds of character."""
        arms: dict[str, str] = {}
        for number, model in enumerate(self.names, 1):
            plain = re.sub(r"[^A-Za-z0-9_.+]+", "-", model.rpartition("/")[2])
            name = plain[:_LONGEST_ARM].strip("_.+-") or "model"
            while name in arms:
                name = f"{name[:_LONGEST_ARM]}-{number}"
            arms[name] = model
        return arms

    @property
    def unpriced(self) -> list[str]:
        return [name for name in self.names if self.wire == "ollama" or not list_price(name)]

    def lacks(self) -> Iterator[str]:
        """What the environment needs before a run."""
        provider = PROVIDERS[self.wire]
        with suppress(ValueError):  # It is for the run to refuse an address.
            provider, _ = provider.located(None, set_variables())  # Azure has keys of its own.
        if _is_set(provider.key_variables) or self.wire == "ollama":
            return
        key, address = provider.key_variables[0], provider.base_url_variables[0]
        if _is_set(provider.base_url_variables):
            yield f"{key} is not set. Set it before the run, if your server needs a key."
        elif self.wire == USUAL_WIRE:
            yield f"{key} is not set. Set it before the run, and {address} too if the server is not OpenAI's."
        else:
            yield f"{key} is not set. Set it before the run."


def in_inspect(model: str) -> tuple[str, str]:
    """The wire and the name, from Inspect's provider/NAME or openai-api/service/NAME."""
    provider, _, name = model.strip().partition("/")
    wire = _INSPECTS_WIRES.get(provider, USUAL_WIRE)
    return wire, name.partition("/")[2] if provider == "openai-api" else name


def _wire_of(name: str) -> str:
    """Its maker's, unless the environment has a gateway and no way to the maker."""
    for wire, pattern in _MAKERS.items():
        own = (*PROVIDERS[wire].key_variables, *PROVIDERS[wire].base_url_variables)
        if pattern.match(name) and (_is_set(own) or not _has_a_gateway()):
            return wire
    return USUAL_WIRE


def _has_a_gateway() -> bool:
    return _is_set(PROVIDERS[USUAL_WIRE].base_url_variables)


def _is_set(variables: Sequence[str]) -> bool:
    return not set_variables().keys().isdisjoint(variables)
