"""Experiments whose scores and costs are given, taken through the public library to a label."""

import json

from ledger_core import Ledger, Question
from ledger_core.reading.ledgers import LedgerSet
from tests.support.ledgers import MODEL, plan_values, record_answer, reply, start_call


def score_in_the_answer(answer, expected):
    return float(answer)


def quality(arm="lean", **keys):
    return {"arm": arm, "baseline": "base", **keys}


def claim_plan(arms=("base", "lean"), samples=1, **rule):
    rule = {"floor": {"arm": "base", "at_least": 0}, **rule}
    if "quality" not in rule:
        rule["no_quality_check"] = "Only cost is at issue."
    return plan_values(grader="own", samples=samples, arms=[{"name": arm} for arm in arms], rule=rule)


def numbered(count, clusters=None):
    return [Question(f"Question {n}", "1", cluster=clusters and str(clusters[n])) for n in range(count)]


def call(run, arm, question, text="1", tokens=100, cached=0):
    request = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": "?"}]})
    started = start_call(run, arm, request, question=question, purpose="question" if question else "load")
    started.finish(reply(text, prompt=tokens + cached - 1, cached=cached, completion=1))


def answer(run, scores, costs=None, cached=0):
    """`scores` has, for each arm and question, a score or a list of them. None is an exception."""
    for arm, by_question in scores.items():
        for number, samples in enumerate(by_question, 1):
            for score in samples if isinstance(samples, list) else [samples]:
                call(run, arm, number, str(score), costs[arm][number - 1] if costs else 100, cached)
                record_answer(run, arm, number, ValueError() if score is None else str(score))


def concluded(folder, plan, scores, costs=None, *, questions=None, loading=None, cached=0):
    """The audit's view, once it is seen to agree with the analysis."""
    with Ledger(folder) as ledger:
        experiment = ledger.preregister(plan)
        experiment.freeze(questions or numbered(len(scores["base"])), grader=score_in_the_answer)
        with experiment.run() as run:
            for arm, tokens in (loading or {}).items():
                call(run, arm, None, tokens=tokens)
            answer(run, scores, costs, cached)
        findings = experiment.analyse()
    view = audited(folder)
    assert list(view.report.disagreements) == findings.faults == []
    assert (view.findings.label, view.findings.checks) == (findings.label, findings.checks)
    return view


def audited(folder):
    """In this process, which is many times faster than `Experiment.audit`."""
    return LedgerSet(folder).refresh().find("trial")


def by_rule_2(view):
    """The findings that the same calls and answers would have had under rule 2."""
    return view.run.fold.findings(lambda faults: [str(fault) for fault in faults], rule_version=2)
