"""Plans and journals drawn by chance, with outages, pauses and mishaps."""

import copy
from itertools import product

from ledger_core.chain.texts import sha256_hex
from ledger_core.rules.graders import judge
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from ledger_core.wire.registry import PROVIDERS
from tests.support.author import MODEL

JUDGE = "judging/model"
_RARE_EVENTS = (e.Frozen, e.RunStarted, e.RunResumed, e.RunEnded, e.CountersRead)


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
                "timeouts": chance.choice((1, 2, None)),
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


def rivals(chance, *, is_public):
    """Two arms against a baseline, of which one need pass, scored by a judge or by the author."""
    is_judged, samples = chance.random() < 0.6, chance.choice((1, 1, 2))
    methods = (None, "dirichlet") if is_judged or samples > 1 else (None, "dirichlet", "tango")
    judge = {"model": JUDGE, "rubric": "Is it right?", "scale": 4, "wire": chance.choice((None, "openai"))}

    def quality(arm):
        claim = chance.choice(("non-inferior", "non-inferior", "better", "equivalent"))
        margin = 0 if claim == "better" else chance.choice((0.2, 0.9, 0.9))
        keys = {"claim": claim, "margin": margin, "confidence": chance.choice((0.5, 0.9))}
        return {"arm": arm, "baseline": "base", "method": chance.choice(methods), **keys}

    def cost(arm):
        cap = chance.choice((None, None, 60))
        return {"arm": arm, "baseline": "base", "pass_at_most": 0.9, "fail_above": 1, "cap": cap}

    return Plan.model_validate(
        {
            "name": "rivals",
            "question": "Will either do?",
            "publish_texts": is_public,
            "grader": "judge" if is_judged else "own",
            "judge": judge if is_judged else None,
            "samples": samples,
            "model": {"name": MODEL},
            "server": {"kind": "vllm"},
            "arms": [{"name": name} for name in ("base", "A", "B")],
            "rule": {
                "cost": [cost(arm) for arm in "AB"],
                "quality": [quality(arm) for arm in "AB"],
                "floor": [{"arm": "base", "at_least": 0.1}, {"arm": "A", "at_least": 0.5}],
                "any_of": ["A", "B"] if chance.random() < 0.8 else [],
            },
        }
    )


def run_rivals(author, chance):
    plan, numbers = author.plan, range(1, chance.randint(4, 9))
    is_tango = any(check.method == "tango/1" for check in plan.rule.quality)
    clusters = [] if is_tango or chance.random() < 0.7 else [n - (n % 3 == 0) for n in numbers]
    author.freeze([], [(f"Question {number}", "yes", []) for number in numbers], clusters)
    author.start()
    author.read_counters()
    marks = (0, 1, 2, 3) if plan.judge or chance.random() < 0.3 else (0,)
    for arm in plan.arms:
        skill = chance.choice((0.1, 0.9, 1))
        tokens = 50 if arm.name == "base" else chance.choice((5, 5, 44, 99))
        for number, sample in product(numbers, range(1, plan.samples + 1)):
            call = author.start_call(arm.name, number, {}, sample=sample)
            author.finish(call, tokens - chance.randint(0, 3), 0, 2)
            mark, raised = 4 if chance.random() < skill else chance.choice(marks), chance.random() < 0.02
            score = "0" if raised else None if plan.judge else f"{mark / 4:g}"
            answer = {"arm": arm.name, "question": number, "sample": sample}
            author.sign(e.AnswerRecorded, **answer, answer="yes", raised=raised, score=score, calls=[call])
            if plan.judge and not raised:
                _judge(author, chance, answer, mark)
    author.read_counters()


def _judge(author, chance, answer, mark):
    system, user = judge.prompt(author.plan.judge, f"Question {answer['question']}", "yes", "yes")
    request = PROVIDERS["openai"].chat(JUDGE, system, user, {})[2]

    def ask():
        return author.start_call(**answer, request=request, purpose="judge", model=JUDGE)

    luck, counted = chance.random(), dict(author.counters)
    if luck < 0.1:
        author.fail(ask(), "refused", 429)
    elif luck < 0.105:
        author.finish(ask(), 30, 0, 3, model=JUDGE)  # It is asked again, for a better mark.
    if luck > 0.98:
        ask()
        author.pause()
        author.resume()
        author.read_counters()
    elif luck > 0.96:
        author.fail(ask(), "lost")
        author.sign(e.AnswerJudged, **answer, score=None)
    else:
        said, score = ("Hard to say.", None) if luck > 0.94 else (f"Score: {mark}", f"{mark / 4:g}")
        author.finish(ask(), 30, 0, 3, model=JUDGE, choices=[{"message": {"content": said}}])
        author.sign(e.AnswerJudged, **answer, score=score)
    if author.plan.judge.wire:  # It is on another server.
        author.counters = counted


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
        e.RunResumed: [other_identity],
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
            lambda d: d.update(salt_sha256=sha256_hex("A")),
            lambda d: d.update(purpose="warm", question=None, repeats=chance.randint(5, 30)),
        ],
        e.CallFinished: [
            lambda d: d.update(model="swapped"),
            lambda d: d.update(expected_cached_tokens=None),
            lambda d: d.update(expected_cached_tokens=1),
            lambda d: d.update(expected_cached_tokens=0),
        ],
        e.AnswerRecorded: [
            lambda d: False,
            lambda d: d.update(calls=[]),
            lambda d: d.update(calls=[call - 3 for call in d["calls"]]),
            lambda d: d.update(question=1),
        ],
        e.AnswerJudged: [lambda d: d.update(question=1), lambda d: d.update(arm="B", score="1")],
    }

    def edit(model, data):
        often = rate * (8 if model in _RARE_EVENTS else 1)
        return chance.choice(kinds[model])(data) if model in kinds and chance.random() < often else None

    return edit
