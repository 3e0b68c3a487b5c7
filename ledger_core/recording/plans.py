"""Reads a plan and its questions, as its arms' designs require."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ledger_core import designs
from ledger_core.errors import BadInput
from ledger_core.inputs.credentials import credentials_in
from ledger_core.inputs.plans import out_of_range, read_toml
from ledger_core.inputs.prices import with_known_prices, with_recorded_prices
from ledger_core.inputs.questions import placed_questions, require_one_answer
from ledger_core.inputs.shorthand import as_written, written_out
from ledger_core.rules.data import Question
from ledger_core.rules.templates import columns_in
from ledger_core.rules.versions import TODAY
from ledger_core.schema.mistakes import mistakes
from ledger_core.schema.plan import Plan, Server
from ledger_core.schema.privacy import stand_ins

PlanSource = Plan | Mapping[str, Any] | Path | str
_FOUND_AT_THE_TRIAL = {"shared", "counters", "cache_report"}


def read_plan(source: PlanSource) -> Plan:
    """Reads and checks a plan: the path of a TOML file, or a mapping of the same shape.

    Raises:
        BadInput: The plan is wrong. The message names each key at fault.

    Example:
        from ledger_core import read_plan

        plan = read_plan("plan.toml")
        print(plan.name, [arm.name for arm in plan.arms])
    """
    where, values = (
        (source, read_toml(Path(source))) if isinstance(source, Path | str) else ("the plan", source)
    )
    try:
        plan = Plan.model_validate(
            values if isinstance(values, Plan) else with_known_prices(written_out(dict(values)))
        )
        found = list(credentials_in(plan, folder_of(source) or Path()))
        found = (
            found
            or designs.mistakes(plan)
            or [*out_of_range(plan), *_not_for_rule_3(plan), *_cannot_run(plan)]
        )
    except ValidationError as error:
        found = mistakes(Plan, error)
    except BadInput as error:
        found = [str(error)]
    if found := as_written(found, {} if isinstance(values, Plan) else dict(values)):
        raise BadInput("\n".join(f"{where}: {mistake}" for mistake in found))
    # Few know whether their provider reports cached tokens. Reuse that it does not report is charged in full.
    return _with_unstated(plan, cache_report=False) if plan.server.kind == "other" else plan


def _with_unstated(plan: Plan, **settings: Any) -> Plan:
    """Under [server], where its author gave none. They still count as not given."""
    stated = plan.server.model_fields_set
    values: dict[str, Any] = dict(plan.server)
    values |= {key: value for key, value in settings.items() if key not in stated}
    return plan.model_copy(update={"server": Server.model_construct(stated, **values)})


def readings_of(written: Plan, recorded: Plan, version: int) -> Iterator[Plan]:
    """What the same file may have been recorded as.

    List prices move, the trial finds out what the server lacks, and earlier defaults were others.
    """
    written = _with_unstated(written, **recorded.server.model_dump(include=_FOUND_AT_THE_TRIAL))
    yield (priced := with_recorded_prices(written, recorded))
    values = priced.model_dump()
    rule, usual = values["rule"], recorded.usual_measure if version == TODAY else "processed_tokens"
    for part in (*rule["cost"], *rule["crossing"], *rule["isolation"], *values["predictions"]):
        if part["measure"] == written.usual_measure:
            part["measure"] = usual
    if version < TODAY:
        if written.grader.partition("/")[0] == recorded.grader.partition("/")[0]:
            values["grader"] = recorded.grader
        for check, then in zip(rule["quality"], recorded.rule.quality, strict=False):
            check["method"] = then.method
        values["faults"]["worst_case"] = recorded.faults.worst_case
        if written.data and recorded.data:
            values["data"] = (
                recorded.data.model_dump(include={"questions", "two_file_share"}) | values["data"]
            )
    if version == 1:
        values["faults"]["timeouts"] = written.faults.timeouts or 0
    with suppress(ValidationError):
        yield Plan.model_validate(values)


def _cannot_run(plan: Plan) -> Iterator[str]:
    templates = {f"arms[{number}]": arm.template for number, arm in enumerate(plan.arms, 1)}
    for place, template in (templates | {"data": plan.data and plan.data.template}).items():
        try:
            if template and not columns_in(template):
                yield f"{place}.template: names no column, so every question would be the same"
        except ValueError as error:
            yield f"{place}.template: {error}"
    if any(each.cap and Decimal(each.cap) <= Decimal(each.at_most) for each in plan.rule.limit):
        yield "rule.limit: cap must be above at_most, or it would assume what the limit is to test"
    of_commits = {arm.name for arm in plan.arms if arm.git_ref}
    if (
        plan.series
        and of_commits
        and of_commits >= {*plan.rule.candidates}
        and len(of_commits) < len(plan.arms)
    ):
        yield "rule: tests only arms with a git_ref, so a worse checkout would pass. Make one the baseline"
    if plan.script and any("\0" in word for word in plan.script.command):
        yield "grader.command: holds a NUL, which no command can be given"
    if plan.run.budget and plan.prices and plan.judge_model and not plan.price_of(plan.judge_model):
        yield f"prices: none for the judge's {plan.judge_model}, so the budget could not count its calls"


def _not_for_rule_3(plan: Plan) -> Iterator[str]:
    """What a recorded plan may hold, and a new one may not."""
    if plan.private:
        yield "private: is not a key of a plan. Texts are private unless publish_texts = true"
    for key in stand_ins(plan):
        yield f"{key}: only stands in for a text that its author keeps private. Write your own"
    if any(check.method for check in plan.rule.quality):
        yield "rule.quality.method: leave it out, since one interval now serves every score"
    if plan.faults.worst_case:
        yield "faults.worst_case: leave it out, and set max_tokens under [run]: a lost call costs its limit"
    if plan.rule.measures("time") and designs.in_turn(plan):
        yield "rule: these arms run in turn, so their times cannot be compared. Take another measure"


def folder_of(source: PlanSource) -> Path | None:
    """Where the plan's paths start, if it came from a file."""
    return Path(source).resolve().parent if isinstance(source, Path | str) else None


def questions_of(
    plan: Plan, folder: Path, *, allow_commands: bool = False, instead: Path | None = None
) -> list[Question] | None:
    """The questions in a plan's `questions_file` or Inspect task, or None if it names neither.

    Args:
        folder: The plan's folder, where its paths start.
        allow_commands: Needed for an Inspect task, since its code must run. Without it, None.
        instead: Another file of the same form to read, as for a rehearsal.
    """
    if plan.inspect_task:
        from ledger_core.recording.inspecting.questions import questions_in_the_task  # Slow to import.

        task = os.path.relpath(instead, folder) if instead else plan.inspect_task
        return questions_in_the_task(plan, folder, task) if allow_commands else None
    makes_its_data = any(design.makes_its_data for design in designs.of(plan).values())
    if plan.data is None or plan.data.questions_file is None or makes_its_data:
        return None
    path, columns = (
        instead or folder / Path(plan.data.questions_file).expanduser(),
        plan.data.columns.model_dump(exclude_none=True),
    )
    placed = placed_questions(
        path,
        columns,
        ignore=plan.data.ignore,
        answers_required=not (plan.judge or plan.script),
        template=plan.data.template,
        arm_templates=[arm.template for arm in plan.arms if arm.template],
        folder=folder,
    )
    require_one_answer(placed, plan.grader)
    return [question for _, question in placed]
