"""The preregistration. What each kind of arm needs of it is for its design to say."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from ledger_core.schema.fields import Name, OneOrMore, Positive, Prose, Record, Share, Text, unless_empty
from ledger_core.schema.prices import Price
from ledger_core.schema.rule import Measure, Prediction, Rule
from ledger_core.schema.v1.plan import QuestionCount
from ledger_core.schema.v2 import plan as v2

MOST_QUESTIONS = v2.MOST_QUESTIONS
MOST_ARMS = 32
USUAL_QUESTIONS = 40
USUAL_TWO_FILE_SHARE = 0.25
CachePolicy = v2.CachePolicy
Wire = v2.Wire
Agents = v2.Agents
Citation = v2.Citation
Corpus = v2.Corpus
Judge = v2.Judge
Server = v2.Server

Grader = Literal[
    v2.Grader, "answer/1", "numbers/3", "contains/3", "choice/2", "judge/2", "script/1", "inspect/1"
]
AUTHORS_GRADERS = ("own/1", "script/1", "inspect/1")
NEWEST_GRADERS = {"answer": 1, "exact": 2, "numbers": 3, "contains": 3, "choice": 2, "judge": 2, "own": 1}


def _newest(grader: Any) -> Any:
    is_bare = isinstance(grader, str) and grader in NEWEST_GRADERS
    return f"{grader}/{NEWEST_GRADERS[grader]}" if is_bare else grader


Column = Annotated[Prose | Positive, Field(union_mode="left_to_right")]
"""Its name, or its number from 1."""


class Arm(v2.Arm):
    """One of the things that a plan compares. Its fields are the keys of `[[arms]]`."""

    template: Prose | None = unless_empty(None)
    task_args: v2.Parameters | None = unless_empty(None)
    git_ref: Prose | None = unless_empty(None)
    """The commit from which its files are taken, in place of the checkout."""


class Script(Record):
    """What a plan writes as `grader = { command = [...] }`."""

    command: Annotated[list[str], Field(min_length=1)]


class Scorer(Record):
    """What a plan of an Inspect task writes as `grader = { scorer = "NAME", model = "..." }`."""

    name: Prose | None = unless_empty(None)
    model: Prose | None = unless_empty(None)
    """The one that its scorers call."""
    wire: Wire | None = unless_empty(None)
    """Given only if that is on another server than the arms'."""


class Columns(Record):
    question: Column | None = None
    answer: Column | None = None
    id: Column | None = None
    tags: Column | None = None
    cluster: Column | None = None
    files: Column | None = unless_empty(None)
    image: Column | None = unless_empty(None)
    choices: Column | None = unless_empty(None)


class OwnData(v2.OwnData):
    questions: QuestionCount | None = unless_empty(None)
    two_file_share: Share | None = unless_empty(None)
    """These two say how questions are drawn from `files`. Earlier versions stated them in every plan."""
    columns: Columns = Field(default_factory=Columns)
    template: Prose | None = unless_empty(None)
    inspect_task: Prose | None = unless_empty(None)
    ignore: OneOrMore[Column] = Field(default=[], exclude=True)
    """Columns that the model is not to see. Like the paths, their names are in no event."""

    @model_validator(mode="before")
    @classmethod
    def _draws_only_from_files(cls, values: Any) -> Any:
        drawn = {"questions": USUAL_QUESTIONS, "two_file_share": USUAL_TWO_FILE_SHARE}
        if not isinstance(values, dict):
            return values
        if values.get("questions_file") is not None:  # Not refused: earlier releases wrote all three.
            return {key: value for key, value in values.items() if key not in drawn}
        return values if values.get("files") is None else drawn | values


class Faults(v2.Faults):
    worst_case: v2.WorstCase | None = unless_empty(None)
    """Only in an earlier version's plan."""


class RunSettings(v2.RunSettings):
    max_tokens: Annotated[Positive, Field(le=10**9)] | None = None
    """The token limit of any call that gives none."""


class Plan(v2.Plan):
    """A plan, from `read_plan`. Its fields are the keys of its file, with defaults and shorthand filled in.

    It cannot be changed. Decimal numbers are held as text, such as "0.05".
    """

    grader: Annotated[Grader, BeforeValidator(_newest)]
    script: Script | None = unless_empty(None)
    scorer: Scorer | None = unless_empty(None)
    data: OwnData | None = None
    arms: Annotated[list[Arm], Field(min_length=2, max_length=MOST_ARMS)]
    prices: OneOrMore[Price] = []
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] | None = unless_empty(None)
    """Of its prices. None if it has none, or if a release before 0.3.0 recorded it."""
    faults: Faults = Field(default_factory=Faults)
    rule: Rule
    predictions: OneOrMore[Prediction] = []
    run: RunSettings = Field(default_factory=RunSettings)
    series: Name | None = unless_empty(None)
    """The series that it is a run of. `series = true` in a file stands for the plan's own name."""
    private: Text | None = unless_empty(None)
    """Only in a recorded private plan: what stands in for the author's texts."""

    @property
    def is_one_stream(self) -> bool:
        """The specialists' costs follow from their frozen stream of questions, so no interval applies."""
        return self.agents is not None

    @property
    def is_graded_by_the_author(self) -> bool:
        """By code of theirs, which no audit can run again."""
        return self.grader in AUTHORS_GRADERS

    @property
    def inspect_task(self) -> str | None:
        """The Inspect task that it runs, if any."""
        return self.data.inspect_task if self.data else None

    @property
    def judge_model(self) -> str | None:
        """The model that grades, if the plan names one."""
        return grader.model if (grader := self.judge or self.scorer) else None

    @property
    def models_for_arms(self) -> list[str]:
        """With the scorers', since an Inspect solver may have its attempts scored as it goes."""
        return [*self.models, *filter(None, [self.scorer.model if self.scorer else None])]

    @property
    def judge_wire(self) -> Wire | None:
        """None unless that model is on a server of its own."""
        return grader.wire if (grader := self.judge or self.scorer) else None

    def price_of(self, model: str) -> Price | None:  # type: ignore[override]
        """The rates for a model, or None if the plan has none."""
        by_model = {price.model: price for price in self.prices}
        return by_model.get(model) or by_model.get(None)

    @property
    def usual_measure(self) -> Measure:
        return _usual_measure(self.agents, self.prices)

    def as_signed(self) -> dict[str, Any]:
        """Every key, but for the defaults that could have no effect in this plan."""
        values = self.model_dump()

        def drop(table: dict[str, Any], key: str, default: object) -> None:
            if table[key] == default:
                del table[key]

        if not self.server.salts:  # Only a salt gives an arm a cache of its own.
            for arm in values["arms"]:
                drop(arm, "cache", "everything")
        if not self.server.counters:
            drop(values["server"], "shared", False)
        if self.server.kind != "other":
            drop(values["server"], "wire", "openai")
        if all(arm.kind != "own" for arm in self.arms):  # No other arm journals a call by hand.
            drop(values["faults"], "retries", Faults().retries)
        for prediction in values["predictions"]:
            if prediction["figure"] in ("accuracy", "label"):
                drop(prediction, "measure", self.usual_measure)
        return values

    @model_validator(mode="before")
    @classmethod
    def _fills_in_the_measure(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        measure = _usual_measure(values.get("agents"), values.get("prices"))
        values = _with_measure(values, measure, "predictions")
        if isinstance(rule := values.get("rule"), dict):
            values["rule"] = _with_measure(rule, measure, "cost", "crossing", "isolation")
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for mistake in self._mistakes():
            raise ValueError(mistake)
        return self

    def _mistakes(self) -> Iterator[str]:
        names = [arm.name for arm in self.arms]
        yield from (f"arms: two arms are named {name}" for name in names if names.count(name) > 1)
        parts = [*self._parts_naming_arms(), *(("rule.limit", check) for check in self.rule.limit)]
        for place, part in parts:
            for key in ("arm", "baseline"):
                if (named := getattr(part, key, None)) not in (None, *names):
                    yield f"{place}.{key}: no arm is named {named} (the arms are {', '.join(names)})"
            if getattr(part, "measure", None) == "price" and not self.prices:
                yield f'{place}.measure: "price" needs [[prices]]'
        yield from self._price_mistakes()
        if (self.grader == "script/1") != (self.script is not None):
            yield 'grader: write a script as grader = { command = ["sh", "check.sh"] }'
        if len({self.grader == "inspect/1", self.scorer is not None, self.inspect_task is not None}) > 1:
            yield (
                'grader: an Inspect task has its own scorers. Leave it out, or write { scorer = "NAME" }'
                if self.inspect_task
                else 'grader: a scorer needs its task, as data = { inspect_task = "task.py" }'
            )
        if self.grader.startswith("judge/") != (self.judge is not None):
            yield 'judge: give [judge] exactly when grader = "judge"'
        if self.server.kind != "other" and self.server.wire != "openai":
            yield 'server.wire: applies only to kind = "other"'

    def _price_mistakes(self) -> Iterator[str]:
        priced = [price.model for price in self.prices]
        for model in priced:
            if model not in (None, *self.models, self.judge_model):
                yield f"prices: no arm or judge has the model {model}, and model.others does not list it"
            if priced.count(model) > 1:
                yield f"prices: two prices for {model or 'every model'}"
        if priced and None not in priced:
            yield from (f"prices: none for {model}" for model in self.models if model not in priced)


class EarlierPlan(Plan):
    """One of version 1 or 2, which signed every default."""

    def as_signed(self) -> dict[str, Any]:
        return self.model_dump()


SignedPlan = Annotated[Plan, PlainSerializer(Plan.as_signed)]
"""As an event of today's version holds it."""


def _usual_measure(agents: object, prices: object) -> Measure:
    """Cached tokens are free only to the specialists, whose every reuse is predicted and checked."""
    return "processed_tokens" if agents is not None else "price" if prices else "tokens"


def _with_measure(table: dict[str, Any], measure: Measure, *keys: str) -> dict[str, Any]:
    def filled(part: Any) -> Any:
        if isinstance(part, list):
            return [filled(each) for each in part]
        return {"measure": measure, **part} if isinstance(part, dict) else part

    return {key: filled(value) if key in keys else value for key, value in table.items()}
