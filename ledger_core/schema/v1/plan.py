"""The preregistration."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ledger_core.schema.fields import (
    Count,
    Digest,
    Name,
    Number,
    OneOrMore,
    Positive,
    Prose,
    Record,
    Share,
    first_version,
)
from ledger_core.schema.v1.rule import Check, Prediction, Rule

MOST_QUESTIONS = 40_000

CachePolicy = Literal["nothing", "previous", "everything"]
Grader = Literal["exact/1", "numbers/1", "contains/1", "own/1"]
QuestionCount = Annotated[int, Field(ge=1, le=MOST_QUESTIONS)]


def _iso_date(value: object) -> str:
    try:
        return date.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise ValueError("must be a date such as 2031-03-31") from None


class Model(Record):
    name: Prose
    revision: Prose | None = None
    others: list[Prose] = []
    """Further models that the user's own agents may call."""


class Server(Record):
    kind: Literal["vllm", "embedded", "other"]
    shared: bool = False
    counters: bool = True
    cache_report: bool = True
    salts: bool = True

    @model_validator(mode="before")
    @classmethod
    def _others_lack_vllm_features(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("kind") == "other":
            return {"counters": False, "salts": False, **values}
        return values

    @property
    def counters_bind(self) -> bool:
        """Whether the server's counters must equal the journal's sums."""
        return self.counters and not self.shared


class Arm(Record):
    name: Name
    kind: Literal["own", "generalist", "specialists"] = "own"
    cache: CachePolicy
    description: str = ""

    @model_validator(mode="after")
    def _policy_can_be_held(self) -> Self:
        if self.cache == "previous" and self.kind != "generalist":
            raise ValueError('only a generalist can be held to cache = "previous"')
        return self


class Agents(Record):
    """Settings of the runner's generalists and specialists."""

    window: Positive
    reply_tokens: Positive = 32
    contract: Prose | None = None


class Corpus(Record):
    """The shape of generated files and questions. One size stands for every file."""

    generator: Annotated[Literal["pairs/1"], BeforeValidator(first_version)] = "pairs/1"
    seed: Count
    files: Annotated[int, Field(ge=1, le=1000)]
    rows: OneOrMore[Positive] = []
    tokens: OneOrMore[Positive] = []
    questions: QuestionCount
    two_file_share: Share

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if bool(self.rows) == bool(self.tokens):
            raise ValueError("give the files' sizes as either rows or tokens")
        if len(self.rows or self.tokens) not in (1, self.files):
            raise ValueError(f"give one size, or one for each of the {self.files} files")
        if self.files == 1 and self.two_file_share != "0":
            raise ValueError("two_file_share must be 0 with one file")
        return self


class OwnData(Record):
    """The user's own files. Paths and the seed could give private data away, so no event holds them."""

    files: Prose | None = Field(default=None, exclude=True)
    questions_file: Prose | None = Field(default=None, exclude=True)
    seed: Count | None = Field(default=None, exclude=True)
    questions: QuestionCount = 40
    two_file_share: Share = "0.25"


class WorstCase(Record):
    prompt_tokens: Positive
    completion_tokens: Positive


class Faults(Record):
    """What the user's own agents may meet and still reach a label."""

    retries: Count = 2
    timeouts: Count = 0
    worst_case: WorstCase | None = None

    @model_validator(mode="after")
    def _timeouts_have_a_charge(self) -> Self:
        if self.timeouts and self.worst_case is None:
            raise ValueError("timeouts needs worst_case = { prompt_tokens = ..., completion_tokens = ... }")
        return self


class Price(Record):
    """For a million tokens. With no `model`, for every model that has no price of its own."""

    model: Prose | None = None
    input: Number
    cached_input: Number
    output: Number


class Citation(Record):
    """An earlier experiment; `hash` is the leaf hash of the line that preregistered it."""

    experiment: Name
    ledger: Prose | None = None
    hash: Digest | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, values: Any) -> Any:
        return {"experiment": values} if isinstance(values, str) else values


class Plan(Record):
    name: Name
    question: Prose
    background: str = ""
    report_by: Annotated[str, BeforeValidator(_iso_date)] | None = None
    publish_texts: bool = False
    grader: Annotated[Grader, BeforeValidator(first_version)]
    require_hashed: OneOrMore[Literal["model", "server"]] = []
    repeats: OneOrMore[Citation] = []
    extends: OneOrMore[Citation] = []
    model: Model
    server: Server
    agents: Agents | None = None
    corpus: Corpus | None = None
    data: OwnData | None = None
    arms: Annotated[list[Arm], Field(min_length=2, max_length=32)]
    faults: Faults = Field(default_factory=Faults)
    prices: OneOrMore[Price] = []
    rule: Rule
    predictions: OneOrMore[Prediction] = []

    @property
    def models(self) -> list[str]:
        return [self.model.name, *self.model.others]

    @model_validator(mode="before")
    @classmethod
    def _generated_data_is_public(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("corpus") is not None:
            return {"publish_texts": True, **values}
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        setting = self._runner_mistakes() if self.arms[0].kind != "own" else self._own_agent_mistakes()
        for mistake in (*self._arm_mistakes(), *self._price_mistakes(), *setting):
            raise ValueError(mistake)
        return self

    def _parts_naming_arms(self) -> Iterator[tuple[str, Check | Prediction]]:
        for kind in ("cost", "quality", "floor", "crossing", "isolation"):
            for check in getattr(self.rule, kind):
                yield f"rule.{kind}", check
        for number, prediction in enumerate(self.predictions, 1):
            yield f"predictions[{number}]", prediction

    def _arm_mistakes(self) -> Iterator[str]:
        names = [arm.name for arm in self.arms]
        for name in names:
            if names.count(name) > 1:
                yield f"arms: two arms are named {name}"
        if len({arm.kind == "own" for arm in self.arms}) > 1:
            yield 'arms: kind = "own" cannot be mixed with the runner\'s kinds'
        for place, part in self._parts_naming_arms():
            for key in ("arm", "baseline"):
                if (named := getattr(part, key, None)) not in (None, *names):
                    yield f"{place}.{key}: no arm is named {named} (the arms are {', '.join(names)})"

    def _price_mistakes(self) -> Iterator[str]:
        priced = [price.model for price in self.prices]
        for model in priced:
            if model not in (None, *self.models):
                yield f"prices: {model} is neither model.name nor in model.others"
            if priced.count(model) > 1:
                yield f"prices: two prices for {model or 'every model'}"
        if priced and None not in priced:
            yield from (f"prices: none for {model}" for model in self.models if model not in priced)
        for place, part in self._parts_naming_arms():
            if getattr(part, "measure", None) == "price" and not priced:
                yield f'{place}.measure: "price" needs [[prices]]'

    def _own_agent_mistakes(self) -> Iterator[str]:
        for key in ("agents", "corpus", "data"):
            if getattr(self, key) is not None:
                yield f'{key}: applies only to arms with kind = "generalist" or "specialists"'
        if self.server.kind == "embedded":
            yield 'server.kind: "embedded" serves only the runner\'s arms'

    def _runner_mistakes(self) -> Iterator[str]:
        if self.agents is None:
            yield "agents: the runner's arms need [agents] with a window"
        if (self.corpus is None) == (self.data is None):
            yield "corpus: give either [corpus] (generated) or [data] (your own files)"
        if self.corpus is not None and not self.publish_texts:
            yield "publish_texts: a generated corpus is public, since the plan states its seed"
        if self.model.revision is None:
            yield "model.revision: is required"
        if self.model.others:
            yield "model.others: applies only to your own agents"
        if self.server.kind == "other" or self.server != Server(kind=self.server.kind):
            yield 'server: the runner needs "vllm" or "embedded", and no other key'
        if self.faults != Faults():
            yield "faults: applies only to your own agents; the runner never retries"
        if self.grader == "own/1":
            yield 'grader: "own" applies only to your own agents'
