"""An arm that is an Inspect task, with a model, its parameters and the task's arguments."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ledger_core.designs.base import Agent, ArmContext, Design, at_its_ref
from ledger_core.errors import BadInput
from ledger_core.schema.plan import Arm, Plan

_FROM_METADATA = {"question", "tags", "cluster"}
_OF_A_QUESTION_FILE = ("questions_file", "template", "ignore")


class InspectTask(Design):
    kinds = ("inspect",)
    keys = ("model", "params", "task_args", "git_ref")

    def describe(self, arm: Arm) -> str:
        return f"The author’s Inspect task{f' on {arm.model}' if arm.model else ''}{at_its_ref(arm)}."

    def mistakes(self, plan: Plan, arm: Arm) -> Iterator[str]:
        yield from super().mistakes(plan, arm)
        if plan.data is None or not (task := plan.inspect_task):
            yield 'data: arms of kind = "inspect" need their task, as data = { inspect_task = "task.py" }'
            return
        for key in filter(partial(getattr, plan.data), _OF_A_QUESTION_FILE):
            yield f"data.{key}: does not apply to an Inspect task, whose dataset gives the questions"
        for role in plan.data.columns.model_dump(exclude_none=True).keys() - _FROM_METADATA:
            yield f"data.columns.{role}: the sample gives that. Only question, tags and cluster name metadata"
        if all(each.git_ref for each in plan.arms):
            yield "arms: one must have no git_ref, since the questions and the scorers are the checkout's"
        if arm.git_ref and (_package_of(task) or Path(task).is_absolute()):
            yield f"arms: {arm.name}: git_ref needs data.inspect_task to be a path from the plan's folder"

    def command(self, plan: Plan, arm: Arm) -> list[str]:
        return [(plan.inspect_task or "").partition("@")[0]]

    def installed(self, plan: Plan) -> dict[str, Callable[[], str]]:
        packages = filter(None, ("inspect_ai", _package_of(plan.inspect_task or "")))
        names = ("Inspect's version", "version of the task's package")
        return {name: partial(_version, package) for name, package in zip(names, packages, strict=False)}

    def agent(self, arm: Arm, context: ArmContext) -> Agent:
        return context.inspect_agent()


def _package_of(task: str) -> str | None:
    """Inspect knows an installed package's task as `package/name`, and any other by its file."""
    is_a_file = Path(task.partition("@")[0]).suffix in (".py", ".ipynb")
    return None if is_a_file or "/" not in task else task.partition("/")[0]


def _version(package: str) -> str:
    try:
        return version(package)
    except (PackageNotFoundError, ValueError):
        raise BadInput(f"the task needs the package {package}, which is not installed") from None


DESIGN = InspectTask()
