"""The audit and the analysis share no arithmetic, and must reach the same findings on any journal."""

import copy
import json
import random
from collections import Counter

from ledger_core import Ledger
from ledger_core.projections.library import Library
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from tests.audit.memory import MemoryLedger
from tests.support.forgery import MODEL, QUESTIONS, Author, run_three_arms, three_arms
from tests.support.ledgers import MODEL as OWN_MODEL
from tests.support.ledgers import answer_everything, small_plan, sums


def own_agents(chance, questions):
    def pair():
        return {"arm": "A", "baseline": "B", "measure": chance.choice(("processed_tokens", "price", "time"))}

    flags = {flag: chance.random() < 0.7 for flag in ("counters", "cache_report", "salts")}
    return Plan.model_validate(
        {
            "name": "own",
            "question": "Is A cheaper?",
            "publish_texts": chance.random() < 0.5,
            "grader": chance.choice(("exact", "own")),
            "require_hashed": ["model"] * (chance.random() < 0.03),
            "model": {"name": MODEL, "others": ["small"]},
            "server": {"kind": "vllm", "shared": chance.random() < 0.2, **flags},
            "arms": [{"name": "A", "cache": "everything"}, {"name": "B", "cache": "nothing"}],
            "faults": {
                "retries": 1,
                "timeouts": chance.choice((2, None)),
                "worst_case": {"prompt_tokens": 50, "completion_tokens": 9},
            },
            "prices": [
                {"input": 0.15, "cached_input": 0.075, "output": 0.6},
                {"model": "small", "input": 0, "cached_input": 0, "output": "0.000000000000000007"},
            ],
            "rule": {
                "cost": {
                    **pair(),
                    "pass_at_most": 1,
                    "fail_above": 1.5,
                    "cap": chance.choice((None, None, 60)),
                },
                "quality": {"arm": "A", "baseline": "B", "margin": chance.choice((0.1, 0.9))},
                "floor": {"arm": "B", "at_least": 0.5},
                "crossing": {**pair(), "pass_by": 2, "fail_after": chance.choice((None, 3))},
                "isolation": {**pair(), "at_least": 0.3},
            },
            "predictions": [
                {"figure": "label", "label": "SUPPORTED"},
                {"figure": "accuracy", "arm": "A", "low": 0.5, "high": 1},
                {"figure": "cost", "arm": "A", "measure": pair()["measure"], "high": 20 * questions},
                {"figure": "ratio", **pair(), "low": 0.8},
                {"figure": "crossing", **pair(), "low": 0, "high": 1},
            ],
        }
    )


def run_own_agents(author, chance, questions):
    author.freeze([], [(f"Question {number}", "yes", []) for number in range(questions)])
    author.start()
    author.read_counters()
    reports, lost = chance.random() < 0.9, 0
    work = [(arm, number) for arm in "AB" for number in range(1, questions + 1)]
    chance.shuffle(work)
    for arm, number in work:
        salt = arm if author.plan.server.salts else None
        if chance.random() < 0.1:
            author.finish(author.start_call(arm, None, {}, salt=salt), 5, 0 if reports else None, 1)
        if chance.random() < 0.06:
            in_flight = chance.choice((None, number))
            author.start_call(arm, in_flight, {}, salt=salt)
            author.pause()
            if chance.random() < 0.2:
                return
            author.resume()
            author.read_counters()
            if in_flight and chance.random() < 0.9:
                continue
        models = chance.choices((MODEL, "small"), (5, 1), k=chance.randint(1, 2))
        calls = [author.start_call(arm, number, {}, salt=salt, model=model) for model in models]
        for call, model in zip(calls, models, strict=True):
            luck = chance.random()
            if luck < 0.1:
                author.fail(call, "refused", chance.choice((None, 429, 503)))
                calls.append(author.start_call(arm, number, {}, salt=salt, model=model))
                models.append(model)
            elif luck < 0.14:
                author.fail(call, "lost")
                lost += 1
            else:
                cached = chance.choice((0, 0, 0, 4)) if arm == "A" else 0
                prompt = chance.randint(4, 30 if arm == "A" else 50)
                time = chance.choice((0, 500, 900))
                author.finish(call, prompt, cached if reports else None, 2, model=model, microseconds=time)
        raised, right = chance.random() < 0.05, chance.random() < 0.8
        author.answer(arm, number, "yes" if right else "no", right and not raised, calls, raised)
        if chance.random() < 0.3:
            for figure in author.counters if lost else ():
                author.counters[figure] += chance.choice((0, 0, 0, 0, 1, 1, 9, -1)) * (
                    author.counters[figure] > 0
                )
            author.read_counters()
    author.read_counters()


def mishaps(chance, rate):
    """Changes to single events, of the kinds that the documented faults name."""

    def other_identity(data):
        data["identity"] = copy.deepcopy(data["identity"])
        chance.choice(data["identity"][:2])["value"] = "other"

    def bump(figure):
        return lambda data: data["counters"].update({figure: data["counters"][figure] + 1})

    kinds = {
        e.Frozen: [other_identity],
        e.RunStarted: [other_identity],
        e.RunEnded: [
            other_identity,
            lambda d: d.update(identity=None),
            lambda d: d.update(fault="Interrupted."),
        ],
        e.CountersRead: [
            lambda d: False,
            lambda d: d["counters"].update(process_start="2"),
            *map(bump, ("prompt_tokens", "cached_tokens", "completion_tokens", "requests", "preemptions")),
        ],
        e.CallStarted: [
            lambda d: d.update(model="unplanned"),
            lambda d: d.update(salt_sha256=None),
            lambda d: d.update(salt_sha256="0" * 64),
        ],
        e.CallFinished: [
            lambda d: d.update(model="swapped"),
            lambda d: d.update(expected_cached_tokens=None),
            lambda d: d.update(expected_cached_tokens=1),
        ],
        e.AnswerRecorded: [
            lambda d: False,
            lambda d: d.update(calls=[]),
            lambda d: d.update(calls=[call - 3 for call in d["calls"]]),
            lambda d: d.update(question=1),
        ],
    }

    def edit(model, data):
        often = rate * (8 if model in (e.Frozen, e.RunStarted, e.RunEnded, e.CountersRead) else 1)
        return chance.choice(kinds[model])(data) if model in kinds and chance.random() < often else None

    return edit


def _compare(ledger, seed):
    ours, theirs = ledger.audit.run().findings, ledger.audit.analysis
    assert bool(ours.faults) == bool(theirs.faults), (seed, ours.faults, theirs.faults)
    assert ours.model_dump(exclude={"faults"}) == theirs.model_dump(exclude={"faults"}), seed
    return ours.label


def test_on_random_runs_of_own_agents():
    labels = Counter()
    for seed in range(100, 300):
        chance, ledger, honest = random.Random(seed), MemoryLedger(), seed % 2
        questions = chance.randint(1, 6)
        author = Author(ledger.append, own_agents(chance, questions), mishaps(chance, 0 if honest else 0.01))
        run_own_agents(author, chance, questions)
        author.conclude()
        labels[_compare(ledger, seed)] += 1
        if honest:
            assert ledger.audit.report().disagreements == [], seed
    assert len(labels) == 4 and min(labels.values()) >= 5, labels


def test_on_random_runs_of_the_runners_arms():
    labels = Counter()
    for seed in range(100, 140):
        chance, ledger = random.Random(seed), MemoryLedger()
        author = Author(ledger.append, three_arms(publish_texts=False), mishaps(chance, 0.005))
        wrong = [
            (chance.choice("GSSS"), chance.randint(1, QUESTIONS)) for _ in range(chance.choice((0, 2, 30)))
        ]
        run_three_arms(author, wrong=wrong)
        author.conclude()
        labels[_compare(ledger, seed)] += 1
    assert len(labels) == 4, labels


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
    faults = {"retries": 9999, "timeouts": 9999, "worst_case": {"prompt_tokens": 9, "completion_tokens": 9}}
    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.preregister(small_plan(faults=faults))
        experiment.freeze(sums())
        with experiment.run() as run:
            for _ in range(250):
                status = chance.choice((200, 200, 200, 429, 500, 503))
                run.start_call("base", "{}", question=1).finish(odd_reply(chance), status=status)
            answer_everything(run)
        experiment.analyse()
    view = Library(tmp_path).refresh().find("trial")
    assert (view.report.disagreements, view.findings.faults) == ([], [])
    assert (
        min(Counter(call.outcome for call in view.calls)[each] for each in ("finished", "refused", "lost"))
        > 20
    )
