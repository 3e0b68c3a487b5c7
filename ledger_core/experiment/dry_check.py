"""What a plan commits its author to, and whether it can pass."""

from collections.abc import Iterator
from decimal import Decimal

from ledger_core.experiment import wording
from ledger_core.experiment.models.plan import Plan
from ledger_core.experiment.models.rule import QualityCheck
from ledger_core.experiment.statistics import chance_of_passing

_DISAGREEMENTS = (0.05, 0.1, 0.2)
_TYPICAL_DISAGREEMENT = 0.1
_USUAL_SIZES = (40, 130, 500)


def dry_check(plan: Plan, questions: int | None) -> list[str]:
    shape = plan.corpus or (plan.data if plan.data and not plan.data.questions_file else None)
    questions = questions or (shape.questions if shape else None)
    sizes = (questions,) if questions else _USUAL_SIZES
    texts = "published" if plan.publish_texts else "private"
    sections = {
        "Arms": [f"{arm.name}: {arm.kind}, may reuse {arm.cache}. {arm.description}" for arm in plan.arms],
        "SUPPORTED only if every check passes": wording.rule_sentences(plan),
        "Shown with the label": wording.caveats(plan),
        "Weaker evidence": wording.evidence_notes(plan),
        "Predictions": [wording.prediction_sentence(prediction) for prediction in plan.predictions],
        "Power: the chance that quality passes if the arms are truly equal": [
            _power(check, size) for check in plan.rule.quality for size in sizes
        ],
    }
    lines = [f"{plan.name}: {plan.question}", f"Graded by {plan.grader}. Texts are {texts}."]
    for title, sentences in sections.items():
        if sentences:
            lines += ["", title, *(f"  {sentence.rstrip()}" for sentence in sentences)]
    if plan.rule.quality and not questions:
        lines += ["", "Give --questions N for the power at your own number of questions."]
    if warnings := [f"Warning: {warning}" for warning in _warnings(plan, questions)]:
        lines += ["", *warnings]
    return lines


def _chance(check: QualityCheck, questions: int, disagreement: float) -> float:
    return chance_of_passing(questions, disagreement, float(check.margin), float(check.confidence))


def _power(check: QualityCheck, questions: int) -> str:
    chances = (
        f"{_chance(check, questions, rate):.0%} if they disagree on {rate:.0%}" for rate in _DISAGREEMENTS
    )
    return f"{check.arm} against {check.baseline}, {questions:,} questions: {', '.join(chances)}."


def _warnings(plan: Plan, questions: int | None) -> Iterator[str]:
    for cost in plan.rule.cost:
        if Decimal(cost.pass_at_most) == 0:
            yield f"the cost check can hardly pass: {cost.arm} would have to cost nothing."
    for floor in plan.rule.floor:
        if Decimal(floor.at_least) == 0:
            yield f"the floor on {floor.arm} is 0, so it can never be missed."
        elif Decimal(floor.at_least) == 1:
            yield f"the floor can hardly pass: one wrong answer by {floor.arm} misses it."
    for check in plan.rule.quality:
        if questions and (chance := _chance(check, questions, _TYPICAL_DISAGREEMENT)) < 0.5:
            yield (
                f"the quality check can hardly pass ({chance:.0%} for equal arms that disagree on "
                f"{_TYPICAL_DISAGREEMENT:.0%}). Ask more questions, or widen the margin."
            )
