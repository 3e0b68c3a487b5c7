"""Reads a plan and its questions, as its arms' designs require."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ledger_core import designs
from ledger_core.errors import BadInput
from ledger_core.inputs.plans import read_toml
from ledger_core.inputs.questions import read_questions
from ledger_core.rules.data import Question
from ledger_core.schema.mistakes import mistakes
from ledger_core.schema.plan import Plan

PlanSource = Plan | Mapping[str, Any] | Path | str


def read_plan(source: PlanSource) -> Plan:
    """From a TOML file, or a mapping of the same shape. BadInput names each key that is wrong."""
    where, values = (
        (source, read_toml(Path(source))) if isinstance(source, Path | str) else ("the plan", source)
    )
    try:
        plan = Plan.model_validate(values if isinstance(values, Plan) else dict(values))
        found = designs.mistakes(plan)
    except ValidationError as error:
        found = mistakes(Plan, error)
    if found:
        raise BadInput("\n".join(f"{where}: {mistake}" for mistake in found))
    is_silent = "cache_report" not in plan.server.model_fields_set and plan.server.kind == "other"
    if is_silent and not any(design.is_in_a_program for design in designs.of(plan).values()):
        # Someone with only a plan file cannot know this of their provider. Unreported reuse is charged in
        # full.
        return plan.model_copy(update={"server": plan.server.model_copy(update={"cache_report": False})})
    return plan


def folder_of(source: PlanSource) -> Path | None:
    """Where the plan's paths start, if it came from a file."""
    return Path(source).resolve().parent if isinstance(source, Path | str) else None


def questions_of(plan: Plan, folder: Path) -> list[Question] | None:
    """Those in its `questions_file`, unless its design makes its own data."""
    makes_its_data = any(design.makes_its_data for design in designs.of(plan).values())
    if plan.data is None or plan.data.questions_file is None or makes_its_data:
        return None
    path, columns = (
        folder / Path(plan.data.questions_file).expanduser(),
        plan.data.columns.model_dump(exclude_none=True),
    )
    return read_questions(path, columns, answers_required=plan.judge is None)
