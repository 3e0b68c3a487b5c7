"""Pure functions from an event to its next version. They add nothing that the event did not mean."""

from collections.abc import Callable
from typing import Any

from ledger_core.schema import events as e
from ledger_core.schema.findings import Findings
from ledger_core.schema.plan import EarlierPlan, Plan
from ledger_core.schema.v2 import events as v2
from ledger_core.schema.v2 import plan as v2_plan
from ledger_core.schema.v2 import upcasts as to_v2

FIRST_RELEASE = to_v2.FIRST_RELEASE
FIRST_WIRE = to_v2.FIRST_WIRE


def plan(old: v2_plan.Plan) -> Plan:
    return EarlierPlan.model_validate(old.model_dump())


def preregistered(old: v2.Preregistered) -> e.Preregistered:
    return e.Preregistered(plan=plan(old.plan))


def amended(old: v2.Amended) -> e.Amended:
    return e.Amended(plan=plan(old.plan), reason=old.reason)


def rehearsal_started(old: v2.RehearsalStarted) -> e.RehearsalStarted:
    return e.RehearsalStarted(plan=plan(old.plan), questions=old.questions, asked=old.asked)


def data_recorded(old: v2.DataRecorded) -> e.DataRecorded:
    values = vars(old) | {"questions": [e.RecordedQuestion(**vars(each)) for each in old.questions]}
    return e.DataRecorded.model_validate({**values, "tag_names": None})


def frozen(old: v2.Frozen) -> e.Frozen:
    return e.Frozen(**vars(old), earlier=[], served=[])


def run_started(old: v2.RunStarted) -> e.RunStarted:
    return e.RunStarted(**vars(old), since=[])


def call_started(old: v2.CallStarted) -> e.CallStarted:
    return e.CallStarted(**vars(old), characters=0, token_limit=None)


def call_finished(old: v2.CallFinished) -> e.CallFinished:
    return e.CallFinished(**vars(old), hindrance="cut" if old.is_cut else None, surcharges=[])


def analysed(old: v2.Analysed) -> e.Analysed:
    return e.Analysed(findings=Findings.model_validate(old.findings.model_dump()))


UPCASTS: dict[type[e.EventData], Callable[[Any], e.EventData]] = {
    **to_v2.UPCASTS,
    v2.Preregistered: preregistered,
    v2.Amended: amended,
    v2.RehearsalStarted: rehearsal_started,
    v2.DataRecorded: data_recorded,
    v2.Frozen: frozen,
    v2.RunStarted: run_started,
    v2.CallStarted: call_started,
    v2.CallFinished: call_finished,
    v2.Analysed: analysed,
}
