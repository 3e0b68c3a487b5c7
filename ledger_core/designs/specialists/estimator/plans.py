"""The plan that puts an estimate to the test: its arms, the standard rule, and the estimate predicted."""

import math
from dataclasses import asdict
from typing import Any

from ledger_core.designs.specialists.contract import DEFAULT
from ledger_core.designs.specialists.estimator.arms import ESTIMATED_ARMS, Prices
from ledger_core.designs.specialists.estimator.estimate import Estimate, row_scale
from ledger_core.designs.specialists.prompts import agents_of
from ledger_core.schema.privacy import PRIVATE

PREDICTED_WITHIN_PERCENT = 10
_MOST_TOKENS_IN_THE_DEFAULT_CONTRACT = len(DEFAULT) // 2

_QUESTION = (
    "On these files, do persistent specialists {} than one retrieving agent, at the same quality, "
    "with their loading charged?"
)
_ARMS = {arm.name: arm.model_dump(include={"name", "kind", "cache"}) for arm in ESTIMATED_ARMS}


def standard_plan(
    estimate: Estimate | None, server_kind: str, prices: Prices | None, window: int, reply_tokens: int
) -> dict[str, Any]:
    """The values of a plan file, less its name, grader, model and data."""
    # To beat an agent that is held to a slot shows little, but the embedded server can keep no more.
    generalist = "G" if server_kind == "embedded" else "G-whole"
    baselines = (generalist, "G-rows")
    arms = (*baselines, "S", "S0")
    saving = {"measure": "price" if prices else "processed_tokens", "pass_at_most": "0.8", "fail_above": "1"}
    values: dict[str, Any] = {
        "question": _QUESTION.format("cost less" if prices else "process fewer tokens"),
        "server": {"kind": server_kind},
        "agents": {"window": window, "reply_tokens": reply_tokens},
        "arms": [_ARMS[name] for name in arms],
        "rule": {
            "cost": [{"arm": "S", "baseline": each, **saving} for each in baselines],
            "quality": [{"arm": "S", "baseline": each, "margin": "0.15"} for each in baselines],
            "floor": [{"arm": each, "at_least": "0.5"} for each in baselines],
            "isolation": {"arm": "S0", "baseline": generalist, "at_least": "0.95"},
        },
    }
    if estimate:
        values["predictions"] = [_prediction(estimate, arm) for arm in arms]
        if (contract := _contract(estimate)) not in (None, PRIVATE):
            values["agents"]["contract"] = contract
    if prices:
        values["prices"] = [asdict(prices)]
    return values


def ready_plan(
    estimate: Estimate, name: str, seed: int, own_files: str | None, prices: Prices | None
) -> dict[str, Any]:
    """The values of a plan file, on the calibration's model and kind of server. Its window fits the files.

    With no path in `own_files`, it generates files of the estimate's shape from `seed`.
    """
    calibration, files = estimate.calibration, estimate.files
    asked = {
        "questions": estimate.questions,
        "two_file_share": round(estimate.two_file_questions / estimate.questions, 6),
    }
    reply = calibration.reply_tokens * (math.ceil(row_scale(calibration, files)) if own_files else 1)
    window = window_to_run(estimate, reply)
    values: dict[str, Any] = {
        "name": name,
        "grader": "contains" if own_files else "numbers",
        "model": calibration.plan.model.model_dump(exclude_defaults=True),
        **standard_plan(estimate, calibration.plan.server.kind, prices, window, reply),
    }
    if own_files:
        values["data"] = {"files": own_files, **asked}
    else:
        values["corpus"] = {"seed": seed, "files": len(files), "rows": files[0].rows, **asked}
    return values


def window_to_run(estimate: Estimate, reply_tokens: int) -> int:
    """The estimate's own, unless the standard plan needs more."""
    # A prompt may hold one reply, as a record, and must leave room for another.
    needed = estimate.window_needed + 2 * (reply_tokens - estimate.calibration.reply_tokens)
    if _contract(estimate) == PRIVATE:
        needed += _MOST_TOKENS_IN_THE_DEFAULT_CONTRACT
    return max(estimate.window, needed)


def _contract(estimate: Estimate) -> str | None:
    """The one whose costs it counted."""
    return agents_of(estimate.calibration.plan).contract


def _prediction(estimate: Estimate, arm: str) -> dict[str, Any]:
    tokens = estimate.arms[arm].processed_tokens
    margin = tokens * PREDICTED_WITHIN_PERCENT // 100
    span = {"estimate": tokens, "low": tokens - margin, "high": tokens + margin}
    note = f"The estimator's, calibrated on {estimate.calibration.source}."
    return {"figure": "cost", "arm": arm, **span, "note": note}
