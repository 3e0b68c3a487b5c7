"""The decision rule and the predictions: data, never code."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from ledger_core.schema.fields import Name, Number, OneOrMore, first_version
from ledger_core.schema.v1 import rule as v1

Measure = v1.Measure
FloorCheck = v1.FloorCheck
CrossingCheck = v1.CrossingCheck
IsolationCheck = v1.IsolationCheck
Prediction = v1.Prediction
Method = Literal["tango/1", "dirichlet/1"]


class CostCheck(v1.CostCheck):
    cap: Number | None = None
    """The most that one question, or cluster, can cost. With it, an interval decides."""


class QualityCheck(v1.QualityCheck):
    claim: Literal["non-inferior", "better", "equivalent"] = "non-inferior"
    method: Annotated[Method, BeforeValidator(first_version)] | None = None
    """None: Tango's for single right-or-wrong answers to independent questions, and else Dirichlet's."""

    @model_validator(mode="before")
    @classmethod
    def _better_needs_no_margin(cls, values: Any) -> Any:
        is_better = isinstance(values, dict) and values.get("claim") == "better"
        return {"margin": 0, **values} if is_better else values


Check = CostCheck | QualityCheck | FloorCheck | CrossingCheck | IsolationCheck


class Rule(v1.Rule):
    cost: OneOrMore[CostCheck] = []
    quality: OneOrMore[QualityCheck] = []
    any_of: list[Name] = []
    """Arms of which only one need pass its checks."""

    @property
    def checks(self) -> list[Check]:  # type: ignore[override]
        """In the order of their results."""
        return [*self.cost, *self.quality, *self.floor, *self.crossing, *self.isolation]

    @property
    def intervals(self) -> int:
        """How many checks an interval may decide."""
        return len(self.quality) + sum(check.cap is not None for check in self.cost)

    @model_validator(mode="after")
    def _says_what_it_leaves_out(self) -> Self:
        claims = [check.arm for checks in (self.cost, self.quality, self.crossing) for check in checks]
        if not claims:
            raise ValueError("needs a cost, quality or crossing check, or it could never fail")
        if not self.quality and self.no_quality_check is None:
            raise ValueError('has no [rule.quality]: add one, or say why in no_quality_check = "..."')
        for kind in ("quality", "isolation"):
            if getattr(self, kind) and getattr(self, f"no_{kind}_check") is not None:
                raise ValueError(f"has both [rule.{kind}] and no_{kind}_check")
        for check in self.quality:
            if check.claim != "better" and all(floor.arm != check.baseline for floor in self.floor):
                raise ValueError(
                    f"needs a [rule.floor] on {check.baseline}: two arms that are always wrong are equal too"
                )
            if check.claim != "better" and check.baseline in self.any_of:
                raise ValueError(f"any_of cannot name {check.baseline}: its floor, as a baseline, must hold")
        if len(self.any_of) == 1 or len(set(self.any_of) & set(claims)) < len(self.any_of):
            raise ValueError(
                "any_of must name two or more arms, each the arm of a cost, quality or crossing check"
            )
        return self
