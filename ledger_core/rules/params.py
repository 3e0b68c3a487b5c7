"""The parameters of the calls that a plan itself describes, for the recorder and the audit alike."""

import json
from typing import Any

from ledger_core.schema.plan import Arm, Plan, Wire
from ledger_core.wire.registry import PROVIDERS

Params = dict[str, Any]


def params_of_arm(plan: Plan, arm: Arm) -> Params:
    return _limited(plan, plan.server.wire, arm.model or plan.model.name, arm.params)


def params_of_judge(plan: Plan) -> list[Params]:
    """The second, if any, is for a model that refuses the first."""
    judge = plan.judge
    assert judge is not None
    params = _limited(plan, judge.wire or plan.server.wire, judge.model, judge.params)
    is_chosen = '"temperature"' in (judge.params or "")  # At any depth.
    return [params] if is_chosen or plan.grader == "judge/1" else [{**params, "temperature": 0}, params]


def _limited(plan: Plan, wire: Wire, model: str, written: str | None) -> Params:
    params, most = dict(json.loads(written or "{}")), plan.run.max_tokens
    return params if most is None else PROVIDERS[wire].limited_params(model, params, most)
