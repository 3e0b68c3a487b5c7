"""Small experiments on own-agent arms, with made-up replies journalled explicitly."""

import json

from ledger_core import Ledger, read_plan
from ledger_core.designs.base import CallDetails
from ledger_core.recording.turn import Turn
from ledger_core.wire.documents import json_object

MODEL = "test-model"
ENOUGH = 12
"""Questions on which the cost check passes, at the 45 tokens against 105 of `answer_everything`."""


def plan_values(**changes):
    return {
        "name": "trial",
        "question": "Is lean cheaper than base?",
        "grader": "numbers",
        "publish_texts": True,
        "model": {"name": MODEL},
        "server": {"kind": "other"},
        "arms": [{"name": "base", "cache": "everything"}, {"name": "lean", "cache": "everything"}],
        "rule": rule_values(),
        **changes,
    }


def rule_values(**changes):
    return {
        "cost": {"arm": "lean", "baseline": "base", "pass_at_most": 0.8, "fail_above": 1},
        "quality": {"arm": "lean", "baseline": "base", "margin": 0.5},
        "floor": {"arm": "base", "at_least": 0.5},
        "no_isolation_check": "The arms differ in one way.",
        **changes,
    }


def small_plan(**changes):
    return read_plan(plan_values(**changes))


def sums(count=4, start=1):
    return [(f"What is {n} + {n}?", str(2 * n)) for n in range(start, start + count)]


def reply(text, prompt=100, cached=0, completion=5, model=MODEL):
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "prompt_tokens_details": None if cached is None else {"cached_tokens": cached},
    }
    return json.dumps({"model": model, "choices": [{"message": {"content": text}}], "usage": usage})


def _turn(run, arm, question):
    """The open one, or the next. It stays open, as if its agent were still at work."""
    session = run._session
    for turn in list(session._turns):
        if (turn.arm, turn.question) == (arm, question):
            return turn
    return session.begin_next(arm, question) if question else Turn(session, (arm, None, 1), "load")


def start_call(run, arm, request, *, question, model=None, purpose=None):
    """What `run.call` does inside an agent, for any text."""
    turn, body = _turn(run, arm, question), json_object(request) or {}
    body.pop("cache_salt", None)  # A request that a test made beforehand has no salt of this run's.
    return run._session.start_call(turn, turn.intent(body, request, model, details=CallDetails(purpose)))


def record_answer(run, arm, question, answer):
    def agent(_):
        if isinstance(answer, Exception):
            raise answer
        return answer

    return run._answer(_turn(run, arm, question), agent)


def answer_with_one_call(run, arm, number, *, right=True, **counts):
    question = run.questions[number - 1]
    request = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": question.text}]})
    text = question.expected if right else "no idea"
    start_call(run, arm, request, question=number).finish(reply(text, **counts))
    return record_answer(run, arm, number, text)


def answer_everything(run, prompts=None, wrong=()):
    """`prompts` is each arm's prompt tokens for a call; `wrong` holds (arm, question) pairs."""
    for arm, prompt in (prompts or {"base": 100, "lean": 40}).items():
        for number in range(1, len(run.questions) + 1):
            answer_with_one_call(run, arm, number, right=(arm, number) not in wrong, prompt=prompt)


def finished_experiment(folder, plan=None, questions=None, *, prompts=None, wrong=(), audit=True):
    """Returns the analysis's findings. The audit costs a process, so skip it where it does not matter."""
    with Ledger(folder) as ledger:
        experiment = ledger.preregister(plan or small_plan())
        experiment.freeze(questions or sums())
        with experiment.run() as run:
            answer_everything(run, prompts, wrong)
        findings = experiment.analyse()
        if audit:
            experiment.audit()
        return findings


def published(folder):
    """Everything that a reader of the folder can see."""
    return b"".join(file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file()).decode()


def recorded(folder, event_type):
    """The data of each published event of one type."""
    lines = b"".join(file.read_bytes() for file in sorted(folder.glob("*.jsonl"))).split(b"\n")[:-1]
    bodies = (json.loads(line)["body"] for line in lines)
    return [body["data"] for body in bodies if body["type"].partition("/")[0] == event_type]
