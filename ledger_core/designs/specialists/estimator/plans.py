"""The plan that puts an estimate to the test: its arms, the standard rule, and the estimate predicted."""

import math
from dataclasses import asdict
from typing import Any

from ledger_core.designs.specialists.estimator.arms import ESTIMATED_ARMS, Prices
from ledger_core.designs.specialists.estimator.estimate import Estimate, row_scale
from ledger_core.schema.plan import Plan

PREDICTED_WITHIN_PERCENT = 10

QUESTION = (
    "On these files, do persistent specialists {} than one retrieving agent, at the same quality, "
    "with their loading charged?"
)
FEWER_TOKENS = "process fewer tokens"
_ARMS = {arm.name: arm.model_dump(include={"name", "kind", "cache"}) for arm in ESTIMATED_ARMS}
ARMS = [_ARMS[name] for name in ("G-whole", "G-rows", "S", "S0")]
_BASELINES = ("G-whole", "G-rows")
"""The single agents that a user would really run. To beat one that is held to a slot would show little."""


def standard_rule(measure: str = "processed_tokens") -> dict[str, Any]:
    saving = {"measure": measure, "pass_at_most": "0.8", "fail_above": "1"}
    return {
        "cost": [{"arm": "S", "baseline": each, **saving} for each in _BASELINES],
        "quality": [{"arm": "S", "baseline": each, "margin": "0.15"} for each in _BASELINES],
        "floor": [{"arm": each, "at_least": "0.5"} for each in _BASELINES],
        "isolation": {"arm": "S0", "baseline": "G-whole", "at_least": "0.95"},
    }


def predictions(estimate: Estimate) -> list[dict[str, Any]]:
    note = f"The estimator's, calibrated on {estimate.calibration.source}."

    def of(arm: str) -> dict[str, Any]:
        tokens = estimate.arms[arm].processed_tokens
        margin = tokens * PREDICTED_WITHIN_PERCENT // 100
        span = {"estimate": tokens, "low": tokens - margin, "high": tokens + margin}
        return {"figure": "cost", "arm": arm, **span, "note": note}

    return [of(arm["name"]) for arm in ARMS]


def ready_plan(
    estimate: Estimate, like: Plan, name: str, seed: int, own_files: str | None, prices: Prices | None
) -> dict[str, Any]:
    """The values of a plan file, on the model and kind of server of `like`. Its window fits the files.

    With no path in `own_files`, it generates files of the estimate's shape from `seed`.
    """
    calibration, files = estimate.calibration, estimate.files
    asked = {
        "questions": estimate.questions,
        "two_file_share": round(estimate.two_file_questions / estimate.questions, 6),
    }
    reply = calibration.reply_tokens * (math.ceil(row_scale(calibration, files)) if own_files else 1)
    # A prompt may hold one reply, as a record, and must leave room for another.
    needed = estimate.window_needed + 2 * (reply - calibration.reply_tokens)
    values: dict[str, Any] = {
        "name": name,
        "question": QUESTION.format("cost less" if prices else FEWER_TOKENS),
        "grader": "contains" if own_files else "numbers",
        "model": like.model.model_dump(exclude_defaults=True),
        "server": {"kind": like.server.kind},
        "agents": {"window": max(estimate.window, needed), "reply_tokens": reply},
        "arms": ARMS,
        "rule": standard_rule("price" if prices else "processed_tokens"),
        "predictions": predictions(estimate),
    }
    if own_files:
        values["data"] = {"files": own_files, **asked}
    else:
        values["corpus"] = {"seed": seed, "files": len(files), "rows": files[0].rows, **asked}
    if prices:
        values["prices"] = [asdict(prices)]
    return values
