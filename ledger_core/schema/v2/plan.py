"""The preregistration. What each kind of arm needs of it is for its design to say."""

import json
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ledger_core.schema.fields import Count, Name, Number, OneOrMore, Prose, Record, first_version
from ledger_core.schema.v1 import plan as v1
from ledger_core.schema.v2.rule import Rule

MOST_QUESTIONS = v1.MOST_QUESTIONS
CachePolicy = v1.CachePolicy
Agents = v1.Agents
Citation = v1.Citation
WorstCase = v1.WorstCase
Wire = Literal["openai", "anthropic", "gemini", "ollama"]
Grader = Literal[v1.Grader, "exact/2", "numbers/2", "contains/2", "choice/1", "judge/1"]
_NEWEST = {"exact": 2, "numbers": 2, "contains": 2, "choice": 1, "judge": 1, "own": 1}


def _newest(grader: Any) -> Any:
    return f"{grader}/{_NEWEST[grader]}" if isinstance(grader, str) and grader in _NEWEST else grader


def _json_text(value: Any) -> str:
    try:
        table = json.loads(value) if isinstance(value, str) else value
        if isinstance(table, dict):
            return json.dumps(table, default=float, allow_nan=False, ensure_ascii=False)
    except (ValueError, TypeError, RecursionError):
        pass
    raise ValueError("must be a table of JSON values, such as { temperature = 0 }")


Parameters = Annotated[str, BeforeValidator(_json_text)]
"""A provider's own parameters, as the text of a JSON object, since events hold no floats."""


class Server(v1.Server):
    wire: Wire = "openai"


class Corpus(v1.Corpus):
    generator: Annotated[Literal["pairs/1", "pairs/2"], BeforeValidator(first_version)] = "pairs/1"


class Arm(Record):
    name: Name
    kind: Name = "own"
    cache: CachePolicy = "everything"
    description: str = ""
    model: Prose | None = None
    system: str | None = None
    system_file: Prose | None = None
    params: Parameters | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None


class Columns(Record):
    question: Prose | None = None
    answer: Prose | None = None
    id: Prose | None = None
    tags: Prose | None = None
    cluster: Prose | None = None


class OwnData(v1.OwnData):
    columns: Columns = Field(default_factory=Columns)


class Faults(Record):
    retries: Count = 2
    timeouts: Count | None = None
    """The most calls that may be lost. None: any number, each at the cost of its own question."""
    worst_case: WorstCase | None = None


class Price(v1.Price):
    cache_write: Number | None = None
    cache_write_1h: Number | None = None

    @property
    def rates(self) -> tuple[str, str, str, str, str]:
        """For fresh input, cached input, cache writes, one-hour cache writes and output."""
        write = self.cache_write or self.input
        return self.input, self.cached_input, write, self.cache_write_1h or write, self.output


class Judge(Record):
    model: Prose
    rubric: Prose
    scale: Annotated[list[Number], BeforeValidator(lambda top: top if isinstance(top, list) else [0, top])]
    params: Parameters | None = None
    wire: Wire | None = None
    """Given only for a judge on another server than the arms'."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if len(self.scale) != 2 or Decimal(self.scale[0]) >= Decimal(self.scale[1]):
            raise ValueError(
                "scale must be the top score, such as 10, or the lowest and the top, such as [1, 5]"
            )
        return self


class RunSettings(Record):
    concurrency: Annotated[int, Field(ge=1, le=1024)] | None = None
    budget: Number | None = None
    """In the prices' currency, or with no prices in processed tokens."""
    wait: Number = "600"
    timeout: Number = "600"
    trial: Prose | None = None
    """The question of the trial call, for an agent that takes only its own kind."""


class Plan(v1.Plan):
    grader: Annotated[Grader, BeforeValidator(_newest)]
    server: Server
    corpus: Corpus | None = None
    data: OwnData | None = None
    arms: Annotated[list[Arm], Field(min_length=2, max_length=32)]
    faults: Faults = Field(default_factory=Faults)
    prices: OneOrMore[Price] = []
    rule: Rule
    samples: Annotated[int, Field(ge=1, le=100)] = 1
    judge: Judge | None = None
    run: RunSettings = Field(default_factory=RunSettings)
    tool_hosts: OneOrMore[Prose] = []
    require_witness: bool = False

    @property
    def models(self) -> list[str]:
        """Those that the arms may call."""
        return list(dict.fromkeys([*super().models, *(arm.model for arm in self.arms if arm.model)]))

    def price_of(self, model: str) -> Price | None:
        by_model = {price.model: price for price in self.prices}
        return by_model.get(model) or by_model.get(None)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [arm.name for arm in self.arms]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"arms: two arms are named {name}")
        for place, part in self._parts_naming_arms():
            for key in ("arm", "baseline"):
                if (named := getattr(part, key, None)) not in (None, *names):
                    raise ValueError(
                        f"{place}.{key}: no arm is named {named} (the arms are {', '.join(names)})"
                    )
        for mistake in self._price_mistakes():
            raise ValueError(mistake)
        if (self.grader == "judge/1") != (self.judge is not None):
            raise ValueError('judge: give [judge] exactly when grader = "judge"')
        if (self.samples > 1 or self.judge) and any(check.method == "tango/1" for check in self.rule.quality):
            raise ValueError(
                "rule.quality.method: tango needs one right-or-wrong answer to each question; leave it out"
            )
        if self.server.kind != "other" and self.server.wire != "openai":
            raise ValueError('server.wire: applies only to kind = "other"')
        return self
