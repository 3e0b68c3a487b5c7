"""The product and the oracle, which signs the analysis here, must reach the same findings on any journal."""

import json
import random
import re
from collections import Counter
from itertools import product
from typing import get_args

import pytest

from ledger_core import Ledger, designs
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.rules.labels import LABELS, bearing_on, passing_arms, worst_of
from ledger_core.rules.run import RunFold
from ledger_core.schema.codec import parse
from ledger_core.schema.findings import Doubt
from ledger_core.schema.rule import LimitCheck, TagCheck
from ledger_core.wording.faults import to_author
from tests.audit.memory import MemoryLedger
from tests.audit.random_runs import (
    TaggingAuthor,
    limits,
    mishaps,
    own_agents,
    rivals,
    run_limits,
    run_own_agents,
    run_rivals,
    run_savings,
    savings,
)
from tests.oracle.analysis import Analysis
from tests.oracle.decision import own_labels
from tests.support.forgery import QUESTIONS, Author, run_three_arms, three_arms
from tests.support.ledgers import MODEL as OWN_MODEL
from tests.support.ledgers import answer_everything, small_plan, start_call, sums

pytestmark = pytest.mark.slow

FAULTS = {
    "stopped": "Interrupted",
    "abandoned": "was abandoned after a pause",
    "unanswered": r"questions unanswered|answered \d+ of the",
    "not the plan's": "is not the plan's\\.|but the plan says",
    "unhashed": "requires a hashed",
    "changed at the start": "at the start",
    "changed on resuming": "on resuming",
    "changed at the end": "at the end",
    "no cache report": "expects a cache report|never reported cached",
    "too many lost": "more than the plan allows|its cost is unknown",
    "unread counters": "No reading of the counters|counters were (not|first) read",
    "restart": "The server restarted|restarted during",
    "preemption": "preempt",
    "miscount": "the server (had )?counted",
    "swap": "names another model|was swapped",
    "one for two": "under its own name|another of the plan.s models",
    "judge": "not the plan's judge",
    "verdict": "no call of the judge",
    "warm": "repeats no earlier|did more than",
    "asked again": "again after a pause",
    "model": "the plan does not name",
    "no salt": "has no salt|had no cache salt",
    "second salt": "used a second",
    "shared salt": "used a salt of|shared a cache",
    "no expectation": "no expected reuse|could not be predicted",
    "eviction": "evict",
    "too much reuse": "may not have|cache policy allows|ignores cache_salt",
    "answered twice": "more than once|given twice|came after a pause",
    "uncited": "cites no call|no journalled call",
    "foreign call": "not its own",
    "method": "neither right nor wrong",
}
"""How each is told, by the audit and by the oracle."""
_OF_RIVALS = {"judge", "verdict", "method"}
_OF_THE_RUNNER = {"no salt", "second salt", "no expectation", "eviction", "uncited", "swap"}
_AUDIT_ADDS = {
    "stopped": {"changed at the end", "no cache report", "unread counters"},
    "abandoned": {"unanswered"},
    "restart": {"preemption", "miscount"},
}
"""After these the oracle looks no further."""
_ORACLE_ADDS = {
    "shared salt": {"second salt"},
    "no salt": {"eviction", "too much reuse", "no expectation"},
}


def _kinds(faults):
    return [next(kind for kind, words in FAULTS.items() if re.search(words, fault)) for fault in faults]


def _allowed(found, adds):
    return found.union(*(adds.get(kind, ()) for kind in found))


def _compare(ledger, seed):
    """Returns the label and the kinds of fault."""
    ours, theirs = ledger.audit.run().findings, ledger.audit.analysis
    assert ours.model_dump(exclude={"faults"}) == theirs.model_dump(exclude={"faults"}), seed
    if ours.checks:
        labels = own_labels(theirs.rule, theirs.checks)
        assert {arm: LABELS[worst_of(bearing_on(arm, ours))] for arm in labels} == labels, seed
        assert passing_arms(ours) == [arm for arm in labels if labels[arm] == "SUPPORTED"], seed
    found, expected = set(_kinds(ours.faults)), set(_kinds(theirs.faults))
    context = (seed, ours.faults, theirs.faults)
    assert bool(found) == bool(expected), context
    assert expected - {"abandoned", "unanswered"} <= _allowed(found, _ORACLE_ADDS), context
    assert found <= _allowed(expected, _AUDIT_ADDS) or len(theirs.faults) >= 20, context
    told = ledger.audit.run().fold.findings(to_author).faults
    # The first is the one that stops a run. The oracle misses a first reading only at the next one.
    first, its_first = (
        [each for each in said if "first read" not in each][:1] for said in (told, theirs.faults)
    )
    assert first in (its_first, []), (seed, told, theirs.faults)
    assert bool(told) == bool(theirs.faults), (seed, told, theirs.faults)
    assert set(told) <= set(theirs.faults) or len(theirs.faults) >= 20, (seed, told, theirs.faults)
    return [ours.label, *(found & expected)]


def _labels(seen):
    return [seen[each] for each in ("SUPPORTED", "NOT SUPPORTED", "UNINFORMATIVE", "NOT EVALUABLE")]


@pytest.mark.parametrize("version", [2, 3])
def test_on_random_runs_of_own_agents(version):
    seen = Counter()
    for seed in range(100, 300):
        chance, ledger, honest = random.Random(seed), MemoryLedger(), seed % 2
        questions = chance.randint(1, 6)
        plan, edit = own_agents(chance, questions, version), mishaps(chance, 0 if honest else 0.02)
        author = Author(ledger.append, plan, edit, rule_version=version)
        run_own_agents(author, chance, questions)
        author.conclude()
        seen.update(_compare(ledger, seed))
        if honest:
            assert ledger.audit.report().disagreements == [], seed
    assert min(_labels(seen)) >= 5, seen
    assert seen.keys() >= FAULTS.keys() - _OF_RIVALS - _OF_THE_RUNNER - {"unanswered", "one for two"}, seen


def _what_rule_3_met(ledger):
    findings = ledger.audit.analysis
    yield f"attempt {findings.attempt}"
    for check, result in zip(findings.rule.checks, findings.checks, strict=False):
        if measure := getattr(check, "measure", None):
            yield from (result.doubt, (measure, result.outcome), (type(check).__name__, bool(result.doubt)))
            yield (measure, "warmed") if result.was_warmed else None
    for arm in findings.arms if findings.checks else ():
        yield from (name for name in ("failed_calls", "lost_calls", "unanswered") if getattr(arm, name))


def _compare_runs(seeds, author_type, make_plan, run, what_it_met):
    seen = Counter()
    for seed in seeds:
        chance, ledger = random.Random(seed), MemoryLedger()
        author = author_type(ledger.append, make_plan(chance))
        run(author, chance)
        author.conclude()
        seen.update(_compare(ledger, seed))
        assert ledger.audit.report().disagreements == [], seed
        seen.update(set(what_it_met(ledger)))
    return seen


def test_on_random_runs_that_meet_each_doubt():
    seen = _compare_runs(range(300), Author, savings, run_savings, _what_rule_3_met)
    wanted = [
        *get_args(Doubt),
        *product(("tokens", "processed_tokens", "price", "time"), ("pass", "between", "fail")),
        *product(("processed_tokens", "price"), ["warmed"]),
        *product(("CostCheck", "CrossingCheck", "IsolationCheck"), [True]),
        *("attempt 2", "attempt 3", "attempt 4", "failed_calls", "lost_calls", "unanswered"),
        *("swap", "one for two"),
    ]
    assert [each for each in wanted if seen[each] < 2] == [], seen
    assert min(_labels(seen)) >= 5, seen


def _what_limits_and_tags_met(ledger):
    findings = ledger.audit.analysis
    for check, result in zip(findings.rule.checks, findings.checks, strict=False):
        if isinstance(check, LimitCheck):
            kind = "percentile" if check.percentile else "capped" if check.cap else "mean"
            yield from product((kind, check.measure), [result.doubt or result.outcome])
            yield from (("limit", each) for each in ("was_warmed", "best") if getattr(result, each))
        elif isinstance(check, TagCheck):
            yield "tags", result.outcome if result.tags else "none"
            yield "tags", "differ" if len({tag.outcome for tag in result.tags}) > 1 else "agree"
    if findings.checks:
        yield f"attempt {findings.attempt}"
        if len(set(own_labels(findings.rule, findings.checks).values())) > 1:
            yield "labels differ", bool(findings.rule.any_of)
        for event in ledger.events:
            yield from (event.type, *event.data.get("surcharges", ()))
            yield (
                "uses" if "uses" in event.data else "unscored" if event.data.get("score", 0) is None else None
            )


def _compare_limits(seeds):
    return _compare_runs(seeds, TaggingAuthor, limits, run_limits, _what_limits_and_tags_met)


def test_on_a_few_random_runs_with_limits_and_tags():
    seen = _compare_limits(range(300, 340))
    assert seen.keys() >= {*product(("mean", "percentile", "tags"), ("pass", "between")), ("mean", "fail")}, (
        seen
    )


def test_on_random_runs_with_limits_and_tags():
    seen, kinds = _compare_limits(range(270)), ("mean", "capped", "percentile")
    wanted = [
        *product(
            (*kinds, *("tokens", "processed_tokens", "price", "time"), "tags"), ("pass", "between", "fail")
        ),
        *product(kinds, ("unrecorded", "unpriced", "cached")),
        *product(["tags"], ("none", "differ")),
        *product(["limit"], ("was_warmed", "best")),
        *product(["labels differ"], (False, True)),
        *product(("mean", "time"), ["unbounded"]),
        *("attempt 2", "attempt 3", "run.paused/2", "unscored", "uses"),
        *("flex tier", "priority tier", "web search", "file search", "server tool", "audio output"),
    ]
    assert [each for each in wanted if seen[each] < 2] == [], seen
    assert min(_labels(seen)[:3]) >= 5, seen


def test_on_random_runs_under_the_first_rule():
    """Nothing signs such runs any more, so both folds take version 2's events as if they were of one."""
    seen = Counter()
    for seed in range(300, 500):
        chance, ledger = random.Random(seed), MemoryLedger()
        questions = chance.randint(1, 6)
        plan = own_agents(chance, questions, 1)
        author = Author(ledger.append, plan, rule_version=2)
        run_own_agents(author, chance, questions)
        author.conclude()
        if any(event.type == "run.paused/2" for event in ledger.events):
            continue
        given = (plan, designs.of(plan), questions, ledger.audit.freeze.frozen)
        fold, oracle = RunFold(*given, rule_version=1), Analysis(*given, rule_version=1)
        for event in ledger.events:
            fold.apply(event.seq, parse(event))
            oracle.add(event.seq, parse(event))
        findings = fold.findings(to_author)
        assert findings.model_dump() == oracle.findings().model_dump(), seed
        seen[findings.label] += 1
        seen["worst case"] += any(check.rests_on_worst_case for check in findings.checks)
        seen["retries"] += "retried past" in " ".join(findings.faults)
    assert all(_labels(seen)) and seen["worst case"] and seen["retries"], seen


@pytest.mark.parametrize("version", [2, 3])
def test_on_random_runs_of_rivals_and_judges(version):
    seen = Counter()
    for seed in range(100, 220):
        chance, ledger, honest = random.Random(seed), MemoryLedger(), seed % 3
        plan = rivals(chance, is_public=honest == 1, rule_version=version)
        author = Author(ledger.append, plan, mishaps(chance, 0 if honest else 0.02), rule_version=version)
        run_rivals(author, chance)
        author.conclude()
        seen.update(_compare(ledger, seed))
        if honest:
            assert ledger.audit.report().disagreements == [], seed
    assert min(_labels(seen)) >= 5, seen
    assert seen.keys() >= _OF_RIVALS - ({"method"} if version == 3 else set()), seen


@pytest.mark.parametrize("version", [2, 3])
def test_on_random_runs_of_the_runners_arms(version):
    seen = Counter()
    for seed in range(100, 140):
        chance, ledger = random.Random(seed), MemoryLedger()
        plan = three_arms(publish_texts=False, grader=f"numbers/{version}")
        author = Author(ledger.append, plan, mishaps(chance, 0.02 * (seed % 2)), rule_version=version)
        wrong = [
            (chance.choice("GSSS"), chance.randint(1, QUESTIONS)) for _ in range(chance.choice((0, 2, 30)))
        ]
        run_three_arms(author, wrong=wrong)
        author.conclude()
        seen.update(_compare(ledger, seed))
    assert all(_labels(seen)), seen
    assert seen.keys() >= _OF_THE_RUNNER, seen


def odd_reply(chance):
    def count():
        return chance.choice((*[7] * 12, 0, 3, None, -1, 2.0, "7", True))

    def document():
        read, written = chance.choice((("prompt", "completion"), ("input", "output")))
        usage = {
            f"{read}_tokens": count(),
            f"{written}_tokens": count(),
            "total_tokens": count(),
            f"{read}_tokens_details": chance.choice((None, [], {}, *[{"cached_tokens": count()}] * 3)),
        }
        usage = {key: value for key, value in usage.items() if chance.random() < 0.9}
        body = {
            "usage": chance.choice((usage, usage, usage, None, {})),
            "model": chance.choice((OWN_MODEL, OWN_MODEL, None, 5)),
        }
        return json.dumps({"response": body} if chance.random() < 0.2 else body)

    if chance.random() < 0.5:
        return chance.choice(("", "", " \n", "\ufeff")) + document()
    ending, field = chance.choice(("\n\n", "\r\n\r\n", "\r\r")), chance.choice(("data: ", "data:"))
    return "".join(field + chance.choice((document(), document(), "[DONE]", "{")) + ending for _ in range(3))


def test_on_what_the_recorder_makes_of_odd_replies(tmp_path):
    chance = random.Random(3)
    faults = {"retries": 9999, "timeouts": 9999}
    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.preregister(small_plan(faults=faults))
        experiment.freeze(sums())
        with experiment.run() as run:
            for _ in range(250):
                status = chance.choice((200, 200, 200, 429, 500, 503, 504))
                start_call(run, "base", "{}", question=1).finish(odd_reply(chance), status=status)
            answer_everything(run)
        experiment.analyse()
    view = LedgerSet(tmp_path).refresh().find("trial")
    assert (view.report.disagreements, view.findings.faults) == ([], [])
    outcomes = Counter(call.outcome for call in view.calls)
    assert min(outcomes[each] for each in ("finished", "refused", "failed", "lost")) > 15, outcomes
