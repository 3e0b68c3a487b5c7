"""The decision rule and the predictions: data, never code."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from ledger_core.schema.fields import (
    Label,
    Name,
    Number,
    OneOrMore,
    Positive,
    Prose,
    Record,
    Share,
    first_version,
)

Measure = Literal["processed_tokens", "price", "time"]


class _Comparison(Record):
    arm: Name
    baseline: Name

    @model_validator(mode="after")
    def _two_arms(self) -> Self:
        if self.arm == self.baseline:
            raise ValueError(f"compares {self.arm} with itself")
        return self


class CostCheck(_Comparison):
    measure: Measure = "processed_tokens"
    pass_at_most: Number
    fail_above: Number

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if Decimal(self.pass_at_most) > Decimal(self.fail_above):
            raise ValueError("pass_at_most must not be above fail_above")
        return self


class QualityCheck(_Comparison):
    margin: Share
    confidence: Share = "0.9"
    method: Annotated[Literal["tango/1"], BeforeValidator(first_version)] = "tango/1"

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not Decimal("0.5") <= Decimal(self.confidence) <= Decimal("0.9999"):
            raise ValueError("confidence must be from 0.5 to 0.9999")
        if Decimal(self.margin) == 1:
            raise ValueError("a margin of 1 could never fail (write 15 points as 0.15)")
        return self


class FloorCheck(Record):
    arm: Name
    at_least: Share


class CrossingCheck(_Comparison):
    measure: Measure = "processed_tokens"
    pass_by: Positive
    fail_after: Positive | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.fail_after is not None and self.pass_by > self.fail_after:
            raise ValueError("pass_by must not be after fail_after")
        return self


class IsolationCheck(_Comparison):
    """`arm` is the control, which must lose the saving against `baseline`."""

    measure: Measure = "processed_tokens"
    at_least: Number


Check = CostCheck | QualityCheck | FloorCheck | CrossingCheck | IsolationCheck


class Rule(Record):
    cost: OneOrMore[CostCheck] = []
    quality: OneOrMore[QualityCheck] = []
    floor: OneOrMore[FloorCheck] = []
    crossing: OneOrMore[CrossingCheck] = []
    isolation: OneOrMore[IsolationCheck] = []
    no_quality_check: Prose | None = None
    no_isolation_check: Prose | None = None

    @property
    def checks(self) -> list[Check]:
        """In the order of their results."""
        return [*self.cost, *self.quality, *self.floor, *self.crossing, *self.isolation]

    @model_validator(mode="after")
    def _says_what_it_leaves_out(self) -> Self:
        if not (self.cost or self.quality or self.crossing):
            raise ValueError("needs a cost, quality or crossing check, or it could never fail")
        for kind, checks, waiver in (
            ("quality", self.quality, self.no_quality_check),
            ("isolation", self.isolation, self.no_isolation_check),
        ):
            if not checks and waiver is None:
                raise ValueError(f'has no [rule.{kind}]: add one, or say why in no_{kind}_check = "..."')
            if checks and waiver is not None:
                raise ValueError(f"has both [rule.{kind}] and no_{kind}_check")
        floored = {floor.arm for floor in self.floor}
        for check in self.quality:
            if check.baseline not in floored:
                raise ValueError(
                    f"needs a [rule.floor] on {check.baseline}: two arms that are always wrong are equal too"
                )
        return self


class Prediction(Record):
    """A range for one figure, ends included, or the label."""

    figure: Literal["cost", "ratio", "accuracy", "crossing", "label"]
    measure: Measure = "processed_tokens"
    arm: Name | None = None
    baseline: Name | None = None
    low: Number | None = None
    high: Number | None = None
    estimate: Number | None = None
    label: Label | None = None
    note: str = ""

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        needed = {"label"} if self.figure == "label" else {"arm"}
        if self.figure in ("ratio", "crossing"):
            needed.add("baseline")
        allowed = needed if self.figure == "label" else needed | {"low", "high", "estimate"}
        for key in ("arm", "baseline", "low", "high", "estimate", "label"):
            if getattr(self, key) is None and key in needed:
                raise ValueError(f"a prediction of {self.figure} needs {key}")
            if getattr(self, key) is not None and key not in allowed:
                raise ValueError(f"a prediction of {self.figure} takes no {key}")
        ends = [Decimal(end) for end in (self.low, self.high) if end is not None]
        if self.figure != "label" and not ends:
            raise ValueError("needs low, high or both")
        if ends != sorted(ends):
            raise ValueError("low must not be above high")
        if self.figure == "accuracy" and ends[-1] > 1:
            raise ValueError("an accuracy is between 0 and 1 (write 80% as 0.8)")
        return self
