"""Refuses questions that a plan could not ask, or could not grade."""

from collections.abc import Iterator

from ledger_core import designs
from ledger_core.errors import BadInput
from ledger_core.inputs.questions import require_one_answer
from ledger_core.rules import templates
from ledger_core.rules.comparison import places_by_tag
from ledger_core.rules.data import Dataset, Question
from ledger_core.rules.graders import grade
from ledger_core.schema.plan import Plan

_MOST_TAGS = 100


def require_usable(plan: Plan, data: Dataset) -> None:
    wanted = {
        key: arm.name for arm in plan.arms if arm.template for key in templates.columns_in(arm.template)
    }
    for number, question in enumerate(data.questions, 1):
        for flaw in (*_for_the_grader(plan, question), *_for_the_arms(plan, question, wanted)):
            raise BadInput(f"question {number}: {flaw}")
    require_one_answer(((f"question {n}", each) for n, each in enumerate(data.questions, 1)), plan.grader)


def require_tags(plan: Plan, data: Dataset) -> None:
    """Of the run's own questions. A trial's, or a rehearsal's, need none."""
    count = len(places_by_tag([question.tags for question in data.questions]))
    if plan.rule.tags and not 1 <= count <= _MOST_TAGS:
        raise BadInput(
            f"rule.quality.each_tag: needs 1 to {_MOST_TAGS} tags, and the questions have {count:,}. "
            "Give each question's category in a column named tags, or name yours in data.columns"
        )


def _for_the_grader(plan: Plan, question: Question) -> Iterator[str]:
    if plan.is_graded_by_the_author or plan.judge:
        return
    if not all(grade(plan.grader, target, target) for target in question.targets):
        yield f"the grader {plan.grader} could never match its expected answer"
    if plan.grader.startswith("contains/") and dict(question.cells).get(templates.CHOICES):
        yield 'it has choices, and "contains" would find a letter in any list of them. Say grader = "choice"'


def _for_the_arms(plan: Plan, question: Question, wanted: dict[str, str]) -> Iterator[str]:
    """`wanted` has an arm for each column that the arms' templates name."""
    known = dict(question.cells) or {templates.QUESTION: question.text}
    for key in wanted.keys() - known.keys():
        yield f"it has no cell {{{key}}}, which the template of {wanted[key]} names"
    if question.id and "\0" in question.id and designs.commands_of(plan):
        yield "its id holds a NUL, which no command can be given"
    if bool(plan.inspect_task) != bool(question.source):
        yield "Inspect's arms take the questions of their task, from questions_of, and no other arm does"
    if plan.is_one_stream and (question.composed or question.also_right):
        yield "the runner's arms take only a plain text with one expected answer"
    if question.folder and not plan.script and (blind := [a.name for a in plan.arms if a.kind == "prompt"]):
        yield f"it brings files, which the prompt arm {blind[0]} would never see. Put their text in a column"
