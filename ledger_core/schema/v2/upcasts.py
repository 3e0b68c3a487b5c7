"""Pure functions from a version 1 event to version 2. They add nothing that the event did not mean."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ledger_core.schema.v1 import events as v1
from ledger_core.schema.v1 import plan as v1_plan
from ledger_core.schema.v1 import rule as v1_rule
from ledger_core.schema.v2 import events as e
from ledger_core.schema.v2.findings import Findings, amount
from ledger_core.schema.v2.plan import Plan

FIRST_RELEASE = "0.1.0"
FIRST_WIRE = "first/1"


def plan(old: v1_plan.Plan) -> Plan:
    return Plan.model_validate({**old.model_dump(), "rule": _rule(old.rule)})


def _rule(old: v1_rule.Rule) -> dict[str, Any]:
    """Tango's was the only method, so no author chose it."""
    return {**old.model_dump(), "quality": [check.model_dump(exclude={"method"}) for check in old.quality]}


def preregistered(old: v1.Preregistered) -> e.Preregistered:
    return e.Preregistered(plan=plan(old.plan))


def amended(old: v1.Amended) -> e.Amended:
    return e.Amended(plan=plan(old.plan), reason=old.reason)


def rehearsal_started(old: v1.RehearsalStarted) -> e.RehearsalStarted:
    return e.RehearsalStarted(plan=plan(old.plan), questions=old.questions, asked=old.asked)


def frozen(old: v1.Frozen) -> e.Frozen:
    return e.Frozen(**dict(old), release=FIRST_RELEASE)


def run_started(old: v1.RunStarted) -> e.RunStarted:
    return e.RunStarted(identity=old.identity, release=FIRST_RELEASE, rule_version=1, overlaps=[])


def data_recorded(old: v1.DataRecorded) -> e.DataRecorded:
    return e.DataRecorded(**dict(old), clusters=None, tags=[], names=None)


def call_started(old: v1.CallStarted) -> e.CallStarted:
    return e.CallStarted(**dict(old), sample=1, wire=FIRST_WIRE, repeats=None)


def call_finished(old: v1.CallFinished) -> e.CallFinished:
    return e.CallFinished(
        **dict(old), wire=FIRST_WIRE, cache_write_tokens=0, cache_write_1h_tokens=0, is_cut=False, sequences=1
    )


def answer_recorded(old: v1.AnswerRecorded) -> e.AnswerRecorded:
    kept = {name: value for name, value in old if name != "correct"}
    return e.AnswerRecorded(**kept, sample=1, score=str(int(old.correct)))


def analysed(old: v1.Analysed) -> e.Analysed:
    arms = [
        {**arm.model_dump(), "price": arm.price and amount(Fraction(arm.price)), "score": str(arm.correct)}
        for arm in old.findings.arms
    ]
    findings = {
        **old.findings.model_dump(),
        "rule": _rule(old.findings.rule),
        "arms": arms,
        "rule_version": 1,
    }
    return e.Analysed(findings=Findings.model_validate(findings))


UPCASTS: dict[type[e.EventData], Callable[[Any], e.EventData]] = {
    v1.Preregistered: preregistered,
    v1.Amended: amended,
    v1.RehearsalStarted: rehearsal_started,
    v1.Frozen: frozen,
    v1.RunStarted: run_started,
    v1.DataRecorded: data_recorded,
    v1.CallStarted: call_started,
    v1.CallFinished: call_finished,
    v1.AnswerRecorded: answer_recorded,
    v1.Analysed: analysed,
}
