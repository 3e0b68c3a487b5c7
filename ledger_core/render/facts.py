"""What the page and a report show, as plain JSON values recomputed from the events.

A report's templates read these and nothing else, so a released key keeps its name and meaning. The facts
extend what `show --json` prints. An exact figure is a string, such as "2/3".
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from fractions import Fraction
from typing import Any

from ledger_core import designs, wording
from ledger_core.inputs.plans import plan_toml
from ledger_core.reading import summary
from ledger_core.reading.bill import total_in_words
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.figures import ArmView, cost_checks
from ledger_core.reading.ledger import LedgerView
from ledger_core.render.advice import what_follows
from ledger_core.render.chart import strokes
from ledger_core.render.choices import disagreeing, other_pilots
from ledger_core.render.contents import contents
from ledger_core.render.decision import decision
from ledger_core.rules.costs import UNITS
from ledger_core.rules.versions import TODAY
from ledger_core.schema.plan import Arm
from ledger_core.schema.rule import CostCheck, Measure
from ledger_core.wording.figures import priced_in

VERSION = 2
"""It is also the format of the reports that are drawn from them."""
WORDING = 1
"""Raise it when a released sentence is reworded. Until then, a sent report must match to the letter."""
MOST_QUESTIONS = 200

Facts = dict[str, Any]


def report(view: ExperimentView, ledgers: Sequence[LedgerView], texts: Collection[str] = ()) -> Facts:
    """They follow from what the file carries alone: the ledgers, and the private texts with these digests."""
    carried = [each for ledger in ledgers for each in ledger.experiments]
    numbers = disagreeing(view)
    return {
        "version": VERSION,
        "experiment": experiment(view, carried),
        "disagreeing": numbers,
        "questions": [question(view, number) for number in numbers[:MOST_QUESTIONS]],
        "ledgers": [_ledger(each) for each in ledgers],
        "contents": contents(view, ledgers, texts),
        "carried": [listed(each) for each in carried],
    }


def listed(view: ExperimentView, now: datetime | None = None) -> Facts:
    """Enough for a row of a list. Without `now`, nothing is overdue or silent."""
    silence = view.silent_for(now) if now else None
    return summary.brief(view) | {
        "id": view.id,
        "models": view.plan.models,
        "state": view.state(now),
        "follows": what_follows(view),
        "has_isolation_check": bool(view.plan.rule.isolation),
        "no_isolation_check": view.plan.rule.no_isolation_check,
        "cost": total_in_words(view.plan, view.bill),
        "bill": {"calls": view.bill.calls, "uncounted": view.bill.uncounted},
        "links": [asdict(link) for link in view.links],
        "request": view.request and asdict(view.request),
        "withdrawn_for": view.withdrawal and view.withdrawal.data.reason,
        "pauses": list(view.pauses),
        "ended": view.ended,
        "last_time": view.last_time,
        "overdue": now is not None and view.is_overdue(now.date()),
        "label_by_rule_2": _label_by_rule_2(view),
        "silent_seconds": silence.total_seconds() if silence else 0,
    }


def experiment(view: ExperimentView, others: Sequence[ExperimentView], now: datetime | None = None) -> Facts:
    plan, shown = view.plan, summary.full(view) | listed(view, now)
    for told, (check, result) in zip(shown["checks"], view.checks, strict=True):
        kind = view.wording.of(check)
        told["finding"], told["thresholds"] = kind.finding(result), kind.thresholds()
        told["outcome_in_words"] = kind.outcome(result)
    for told, (prediction, seen) in zip(shown["predictions"], view.predictions, strict=True):
        told["predicted"] = wording.predicted(prediction, plan.currency)
        told["observed"] = (
            wording.observed(prediction, seen) if seen and prediction.figure != "label" else None
        )
    for version, recorded in zip(shown["history"], view.history, strict=True):
        version["toml"] = plan_toml(recorded.plan)
    if view.freeze:
        shown["freeze"]["plan_sha256"] = view.freeze.frozen.plan_sha256
        shown["freeze"]["device"] = view.freeze.value("server", "device")
        shown["freeze"]["files"] = len(view.freeze.data.files)
    return shown | {
        "decision": decision(view, "all"),
        "questions": view.questions,
        "designs": [_design(view, arm) for arm in plan.arms],
        "strokes": {name: stroke._asdict() for name, stroke in strokes(plan.arms).items()},
        "arms": [shown["arms"][name] | _arm(arm) for name, arm in view.arms.items()],
        "charts": list(_charts(view)),
        "costs_checked": [check.measure for check in cost_checks(plan)],
        "check_count": len(plan.rule.checks),
        "rule_sentences": view.wording.sentences(),
        "corrections": view.wording.corrections(),
        "rates": list(wording.rates(plan)),
        "uncounted_calls": list(wording.uncounted_calls(arm.totals for arm in view.arms.values())),
        "price_heading": priced_in(plan.currency),
        "has_only_own_rates": not any(price.source for price in plan.prices),
        "has_tag_check": bool(plan.rule.tags),
        "rehearsed": [
            {
                "time": each.time,
                "questions": each.start.questions,
                "fault": each.fault,
                "is_a_trial": each.start.is_a_trial,
            }
            for each in view.rehearsals
        ],
        "started": view.started,
        "calls": len(view.calls),
        "readings": view.readings,
        "analysed_label": view.analysed_label,
        "checked": view.report.checked if view.report else [],
        "not_checked": view.report.not_checked if view.report else [],
        "other_pilots": [listed(each, now) | {"costs": _costs(each)} for each in other_pilots(view, others)],
    }


def question(view: ExperimentView, number: int) -> Facts:
    """A text is None where it is private. An arm's mean is None until all its samples are scored or due."""
    assert view.data is not None
    samples, arms = view.plan.samples, []
    for arm in view.plan.arms:
        given = view.arms[arm.name].answers_by_question.get(number, []) if view.arms else []
        scores = [each.score for each in given if each.score is not None]
        is_settled = scores and (view.ended or len(scores) == samples)
        answers = [
            {
                "sample": each.sample,
                "score": None if each.score is None else str(each.score),
                "raised": each.raised,
                "text": view.text(each.seq, "answer"),
            }
            for each in given
        ]
        mean = str(Fraction(sum(scores), samples)) if is_settled else None
        arms.append({"name": arm.name, "mean": mean, "answers": answers})
    return {
        "number": number,
        "id": view.asked.ids[number - 1],
        "tags": view.data.tags[number - 1] if view.data.tags else [],
        "text": view.asked.text(number),
        "expected": view.asked.expected(number),
        "arms": arms,
    }


def _label_by_rule_2(view: ExperimentView) -> str | None:
    """If it is not the recorded one. A report of format 1 names it, as the label by the rule of its day."""
    label = view.run.label_by(2) if view.run and view.rule_version < TODAY else None
    return label if view.findings and label != view.findings.label else None


def _ledger(ledger: LedgerView) -> Facts:
    verified = ledger.verification
    assert verified is not None
    return {
        "name": ledger.name,
        "events": verified.size,
        "covered": verified.covered,
        "sealed": verified.sealed,
        "owner": verified.owner,
        "checkpoint": verified.checkpoint,
        "hashed": verified.hashed,
        "withheld": [{"experiment": name, **asdict(each)} for name, each in ledger.withheld.items()],
    }


def _design(view: ExperimentView, arm: Arm) -> Facts:
    design = designs.of(view.plan)[arm.name]
    return {
        "name": arm.name,
        "description": arm.description,
        "does": design.describe(arm),
        "in_a_word": design.in_a_word(arm),
    }


def _arm(arm: ArmView) -> Facts:
    return {
        "name": arm.totals.name,
        "tokens": arm.totals.tokens,
        "reading_tokens": arm.reading_tokens,
        "generated_tokens": arm.generated_tokens,
        "by_tag": {
            tag: asdict(each) | {"mean_score": str(each.mean_score)} for tag, each in arm.by_tag.items()
        },
    }


def _charts(view: ExperimentView) -> Iterator[Facts]:
    """One for each measure of cost that the rule checks. If it checks none, one of tokens."""
    checks, pairs = cost_checks(view.plan), dict[Measure, tuple[str, str]]()
    for check in checks:
        pairs.setdefault(check.measure, (check.arm, check.baseline))
    for quality in () if checks else view.plan.rule.quality[:1]:
        pairs[view.wording.token_measure] = quality.arm, quality.baseline
    for measure, (arm, baseline) in pairs.items():
        unit = UNITS[measure]
        curves = {name: [cost / unit for cost in each.curves[measure]] for name, each in view.arms.items()}
        if any(curve[-1] for curve in curves.values()):
            # Where the rule fills in what is missing, it may not agree with the curves.
            totals = (view.arms[name].totals for name in (arm, baseline))
            is_filled = bool(view.ended) and any(
                each.unanswered or each.lost_calls or each.failed_calls for each in totals
            )
            yield {
                "measure": measure,
                "currency": view.plan.currency if measure == "price" else None,
                "arm": arm,
                "baseline": baseline,
                "curves": curves,
                "is_filled": is_filled,
                "crossing": view.crossing(arm, baseline, measure) if checks and not is_filled else None,
            }


def _costs(view: ExperimentView) -> list[Facts]:
    """The ratios that its cost checks found."""
    in_a_word = {arm.name: _design(view, arm)["in_a_word"] for arm in view.plan.arms}
    return [
        check.model_dump(include={"arm", "baseline", "measure"})
        | {"figure": result.figure, "baseline_in_a_word": in_a_word[check.baseline]}
        for check, result in view.checks
        if isinstance(check, CostCheck) and result.figure is not None
    ]
