"""The decision rule and the predictions: data, never code."""

from typing import Literal

from pydantic import Field

from ledger_core.schema.fields import OneOrMore
from ledger_core.schema.v2 import rule as v2

Measure = Literal["tokens", v2.Measure]
"""It has no default here, since that depends on the plan, which fills it in."""
FloorCheck = v2.FloorCheck


class CostCheck(v2.CostCheck):
    measure: Measure


class QualityCheck(v2.QualityCheck):
    method: str | None = Field(default=None, exclude_if=lambda method: method is None)
    """Only in an earlier version's plan."""


class CrossingCheck(v2.CrossingCheck):
    measure: Measure


class IsolationCheck(v2.IsolationCheck):
    measure: Measure


class Prediction(v2.Prediction):
    measure: Measure


Check = CostCheck | QualityCheck | FloorCheck | CrossingCheck | IsolationCheck
Saving = CostCheck | CrossingCheck | IsolationCheck
"""A check on what two arms cost."""


class Rule(v2.Rule):
    cost: OneOrMore[CostCheck] = []
    quality: OneOrMore[QualityCheck] = []
    crossing: OneOrMore[CrossingCheck] = []
    isolation: OneOrMore[IsolationCheck] = []

    @property
    def checks(self) -> list[Check]:  # type: ignore[override]
        """In the order of their results."""
        return [*self.cost, *self.quality, *self.floor, *self.crossing, *self.isolation]

    @property
    def savings(self) -> list[Saving]:
        return [*self.cost, *self.crossing, *self.isolation]

    @property
    def claims(self) -> list[CostCheck | QualityCheck | CrossingCheck]:
        """The checks that say something in their arm's favour. The others are conditions."""
        return [*self.cost, *self.quality, *self.crossing]

    def measures(self, measure: Measure) -> bool:
        return any(check.measure == measure for check in self.savings)
