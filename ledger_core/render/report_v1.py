"""All that the templates of a format 1 report can reach: today's facts, under the names of release 0.2.0.

Frozen: what it gives them must never change. It shares `plot` and the number filters with today's code, and a
change to either fails tests/report/test_format_1.py: copy the old one here first.
"""

from collections import namedtuple
from collections.abc import Callable
from fractions import Fraction
from operator import itemgetter
from typing import Any

from ledger_core.inputs.plans import plan_toml
from ledger_core.render.markup import FILTERS as _TODAYS
from ledger_core.render.plot import plot
from ledger_core.schema.v2.plan import Plan

Facts = dict[str, Any]
Say = Callable[[str, Any], Any]
"""From the name of a sentence and today's words, to the words that the report has."""
_Pair = namedtuple("_Pair", "arm baseline")

FILTERS: dict[str, Callable[..., Any]] = {
    **{name: _TODAYS[name] for name in ("number", "counted", "hundredths", "money", "times", "percent")},
    **{name: _TODAYS[name] for name in ("moment", "shell")},
    "address": lambda *_: "#carried",
    "toml": str,
    "elapsed": str,  # This and the next are named only in macros that a report never calls.
    "folder": str,
}
GLOBALS: dict[str, Any] = {
    "checker": "the report command",
    "measures": {"processed_tokens": "processed tokens", "price": "price", "time": "time"},
    "fraction": Fraction,
    "plot": plot,
    "charts": itemgetter("charts"),
    "disagreeing": itemgetter("disagreeing"),
    "cost_checks": itemgetter("cost_checks"),
    "other_pilots": lambda view, _: view["other_pilots"],
    "arms_like": lambda plan, *design: [arm for arm in plan["arms"] if (arm["kind"], arm["cache"]) == design],
    "kind_of": lambda check: {"title": check["kind"].capitalize(), "thresholds": lambda: check["thresholds"]},
    "wording": {
        **{name: itemgetter(name) for name in ("rates", "rule_sentences", "corrections", "predicted")},
        "finding": lambda check, _: check["finding"],
        "outcome": lambda check, _: check["outcome_in_words"],
        "observed": lambda prediction, _: prediction["observed"],
    },
}
_DESIGN = {"describe": itemgetter("describe"), "in_a_word": itemgetter("in_a_word")}


class _Worded(dict[str, Any]):
    """A record with sentences. Format 1 kept each as it was read, so each is looked up only then."""

    def __init__(self, say: Say, values: Facts, *names: str) -> None:
        super().__init__({name: value for name, value in values.items() if name not in names})
        self._say, self._sentences = say, {name: values[name] for name in names}

    def __missing__(self, name: str) -> Any:
        return self._say(name, self._sentences[name])


def values(report: Facts, say: Say) -> Facts:
    ledgers = [
        {
            "name": ledger["name"],
            "verification": ledger | {"size": ledger["events"]},
            "experiments": tuple(
                _Worded(say, _listed(each, say), "caveats")
                for each in report["carried"]
                if each["ledger"] == ledger["name"]
            ),
        }
        for ledger in report["ledgers"]
    ]
    view = _listed(report["experiment"], say) | _results(report["experiment"], say)
    view |= _receipts(report["experiment"], say) | _questions(report)
    return {
        "view": _Worded(say, view, "reason", "caveats", "disagreements"),
        "ledgers": ledgers,
        "strokes": lambda _: view["strokes"],
    }


def _listed(facts: Facts, say: Say) -> Facts:
    return facts | {
        "name": facts["experiment"],
        "plan": {"question": facts["question"]},
        "is_overdue": lambda: False,
        "caveats": _caveats(facts),
        "cautions": [_Worded(say, each, "text") for each in _cautions(facts)],
    }


def _caveats(facts: Facts) -> list[str]:
    """That release missed an isolation check in every kind of plan."""
    others = [each for each in facts["caveats"] if not each.startswith("No isolation check")]
    why = facts["no_isolation_check"] or "nothing ties a difference to its supposed cause"
    return (
        others if facts["has_isolation_check"] else [*others, f"No isolation check: {why.removesuffix('.')}."]
    )


def _cautions(facts: Facts) -> list[Facts]:
    """To that release, today's rule was rule 2."""
    others = [
        each | {"text": each["text"].replace("(unfinished", "(running")}
        for each in facts["cautions"]
        if each["kind"] != "rule-version"
    ]
    if (label := facts["label_by_rule_2"]) is None:
        return others
    text = (
        "It was recorded under version 1 of the rule, and keeps that label. "
        f"By today's rule it would be {label}."
    )
    return [{"kind": "rule-version", "text": text}, *others]


def _toml(plan: Facts) -> str:
    """It left out whatever was a default in that release."""
    return plan_toml(Plan.model_validate(plan, extra="ignore"))  # type: ignore[arg-type]


def _results(facts: Facts, say: Say) -> Facts:
    arms = [
        _Worded(say, arm | design | {"describe": design["does"]}, "describe", "in_a_word")
        for arm, design in zip(facts["plan"]["arms"], facts["designs"], strict=True)
    ]
    plan = facts["plan"] | {key: facts[key] for key in ("models", "rates", "rule_sentences", "corrections")}
    plan |= {
        "arms": arms,
        "rule": plan["rule"] | {"checks": range(facts["check_count"])},
        "cost_checks": [{"measure": measure} for measure in facts["costs_checked"]],
    }
    charts = [(each, _Pair(each["arm"], each["baseline"])) for each in facts["charts"]]
    return {
        "plan": _Worded(say, plan, "rule_sentences", "corrections"),
        "designs": {arm["name"]: _DESIGN for arm in arms},
        "arms": {arm["name"]: arm | {"arm": arm, "totals": arm} for arm in facts["arms"]},
        "progress": (facts["answers"], facts["answers_due"]),
        "charts": [(chart["measure"], pair, chart["crossing"], chart["curves"]) for chart, pair in charts],
        "has_gaps": lambda *arms: any(chart["is_filled"] for chart, pair in charts if pair == arms),
        "evidence": [_Worded(say, line, "question", "answer") for line in facts["evidence"]],
        "checks": [
            {"check": _Worded(say, each, "finding", "thresholds"), "result": each} for each in facts["checks"]
        ],
        "predictions": [
            {
                "prediction": _Worded(say, each | each["prediction"], "predicted", "observed"),
                "result": None if each["met"] is None else each,
            }
            for each in facts["predictions"]
        ],
        "other_pilots": [_other_pilot(each, say) for each in facts["other_pilots"]],
    }


def _other_pilot(facts: Facts, say: Say) -> Facts:
    baselines = {cost["baseline"]: cost["baseline_in_a_word"] for cost in facts["costs"]}
    view = _listed(facts, say) | {
        "plan": {"rule": {"cost": facts["costs"]}},
        "checks": [{"check": cost, "result": cost} for cost in facts["costs"]],
        "designs": dict.fromkeys(baselines, _DESIGN),
        "arms": {
            name: {"arm": _Worded(say, {"name": name, "in_a_word": words}, "in_a_word")}
            for name, words in baselines.items()
        },
    }
    return _Worded(say, view, "caveats")


def _receipts(facts: Facts, say: Say) -> Facts:
    freeze = facts["freeze"]
    return {
        "history": [version | {"plan": _toml(version["plan"])} for version in facts["history"]],
        "rehearsals": facts["rehearsed"],
        "timestamp": freeze["timestamp"],
        "freeze": freeze
        | {"frozen": freeze, "data": {"files": range(freeze["files"])}, "value": lambda *_: freeze["device"]},
        "calls": range(facts["calls"]),
        "readings": range(facts["readings"]),
        "findings": _Worded(say, facts, "faults"),
        "report": _Worded(say, facts, "checked", "not_checked"),
    }


def _questions(report: Facts) -> Facts:
    def answer(arm: Facts, given: Facts) -> Facts:
        score = given["score"] and Fraction(given["score"])
        return given | {"arm": arm["name"], "score": score, "correct": score == 1, "seq": given["text"]}

    by_number = {
        each["number"]: each
        | {"answers": [answer(arm, one) for arm in each["arms"] for one in arm["answers"]]}
        for each in report["questions"]
    }
    # The templates use an answer's `seq` only to ask for its text, so the text stands in for it.
    return {"disagreeing": report["disagreeing"], "question": by_number.get, "text": lambda text, _: text}
