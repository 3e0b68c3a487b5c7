"""The experiments of format-3/, as their author would run them. Every reply is made up."""

import json
import re
from contextlib import chdir
from pathlib import Path

import tomli_w

from ledger_core import Ledger
from tests.defaults.lab import Call
from tests.inspecting import tasks
from tests.support.git import commit, git
from tests.support.ledgers import plan_values, small_plan
from tests.support.providers import SimulatedProviders

ARMS = [{"name": name, "kind": "prompt", "system": f"Be {name}."} for name in ("careful", "brief")]
RULE = {"baseline": "careful", "quality": {"margin": 0.5}, "floor": {"at_least": 0.1}}
PRICES = [
    {"model": "big", "input": 10, "output": 30, "tiers": [{"above": 150, "input": 20, "output": 45}]},
    {"model": "small", "input": 1, "output": 3, "tiers": [{"service": "flex", "input": 0.5, "output": 2}]},
]
GRADED = {
    "answer": [
        ("15", "7 + 8 = 15", "<think>15</think>Answer: 16"),
        ("Paris", "The answer is **Paris**.", "It is not Paris."),
        (["New York", "NYC"], "Answer: NYC", "Answer: York"),
    ],
    "numbers": [("1200", "１２００", "1200 or 1300"), ("-5", "Answer: −5", "5")],
    "contains": [("東京", "首都は東京です。", "京都です。"), ("New York", "In new  york.", "New Yorker")],
    "choice": [("B", "答案是B", "Either A or B"), ("C", "The answer is (C).", "A")],
}
"""For each new grader: what is expected, and the two arms' replies."""
AGENT = """
import json, os, sys, urllib.request
from pathlib import Path
turns = [{"role": "system", "content": sys.argv[1]}, {"role": "user", "content": Path("n.txt").read_text()}]
body = json.dumps({"model": "big", "messages": turns}).encode()
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
reply = urllib.request.urlopen(urllib.request.Request(url, body, {"content-type": "application/json"}))
Path("n.txt").write_text(json.load(reply)["choices"][0]["message"]["content"])
"""
CHECK = """
case $SCIENCE_ENGINE_QUESTION_ID in partial) echo 3/4; exit 0;; broken) exit 7;; esac
test "$(cat n.txt)" = 802
"""


class Author:
    """`bend(call)` may change each reply. Unbent, every arm is right, and a careful one reads more."""

    def __init__(self, command, server):
        self.command, self.url, self.bend = command, f"{server.url}/v1", None
        server.intercept = self._reply

    def do(self, line, status=0):
        done = self.command(*line.split())
        assert done.status == status, f"{line}\n{done.out}{done.err}"

    def run(self, ledger, bend=None, flags="", status=0):
        self.bend = bend
        where = f"--ledger {ledger}" if ledger else ""
        self.do(f"run plan.toml --server {self.url} {where} {flags}", status)

    def _reply(self, _path, body):
        system, user = (json.dumps(body["messages"][end]["content"]) for end in (0, -1))
        number, is_careful = int(re.search(r"\d+", user)[0]), "careful" in system
        arm = "careful" if is_careful else "brief"
        call = Call(arm, number, body, str(2 * number), body["model"], prompt=195 if is_careful else 95)
        if "You grade" in system:
            call.text = "Fine.\n**Score:** 4/5"
        elif self.bend and not call.is_trial:
            self.bend(call)
        status, headers, content = call.response()
        total = f'"usage": {{"total_tokens": {call.prompt + call.completion}, '  # Inspect needs it.
        return status, headers, content.replace(b'"usage": {', total.encode())


def write(name, rows, **changes):
    """A plan, less the keys that are changed to None, and its questions."""
    values = {
        "name": name,
        "question": "Is a brief prompt as good?",
        "grader": "answer",
        "publish_texts": True,
        "model": {"name": "big"},
        "data": {"questions_file": "questions.jsonl"},
        "arms": ARMS,
        "rule": RULE,
    } | changes
    Path("plan.toml").write_text(
        tomli_w.dumps({key: each for key, each in values.items() if each is not None})
    )
    write_rows("questions.jsonl", rows)


def write_rows(file, rows):
    Path(file).write_text("".join(json.dumps(row) + "\n" for row in rows))


def sums(first, count):
    return [
        {"question": f"What is {n} + {n}?", "answer": str(2 * n), "tags": ["even", "odd"][n % 2]}
        for n in range(first, first + count)
    ]


def apart(floor):
    """Runs with the same rule are attempts at one claim, and a report would carry all their ledgers."""
    return RULE | {"floor": {"at_least": floor}}


def grid(author, ledger):
    def plan(question):
        limits = [
            {"measure": "time", "percentile": 50, "at_most": 30},
            {"measure": "price", "at_most": 0.01, "cap": 0.02},
        ]
        rule = {
            "baseline": "big-careful",
            "quality": {"margin": 0.4, "each_tag": 0.7},
            "floor": {"at_least": 0.5},
            "cost": {"pass_at_most": 0.8, "fail_above": 1},
            "limit": limits,
        }
        write(
            "migrate",
            sums(100, 10),
            question=question,
            model=None,
            arms=None,
            rule=rule,
            grid={"model": ["big", "small"], "system": {"careful": "Be careful.", "brief": "Be brief."}},
            prices=[PRICES[0], PRICES[1] | {"fees": {"call": 0.00001}}],
            currency="EUR",
            run={"max_tokens": 20, "budget": 0.06, "concurrency": 1},
        )

    failed = []

    def bend(call):
        if call.model == "small" and call.arm == "brief":
            call.text = "0" if call.number % 2 else call.text
            call.finish = "length" if call.number == 101 else "stop"
        elif call.model == "small":
            call.added = {"service_tier": "flex"}
        elif call.arm == "brief" and call.number == 102 and not failed:
            call.status = 500
            failed.append(call)

    plan("Will a small model do?")
    author.do(f"preregister plan.toml --ledger {ledger}")
    plan("Can we leave the big model?")
    author.do(f"amend plan.toml --ledger {ledger} --reason Reworded.")
    write_rows("others.jsonl", sums(150, 2))
    author.run(ledger, flags="--rehearse --questions others.jsonl")
    author.run(ledger, bend, status=1)  # It pauses at its budget.
    author.do(f"resume migrate --ledger {ledger} --server {author.url} --budget 1")


def graders(author, ledger):
    for place, (grader, cases) in enumerate(GRADED.items()):
        first = 200 + 10 * place

        def bend(call, cases=cases, first=first):
            call.text = cases[call.number - first][1 if call.arm == "careful" else 2]

        rows = [{"question": f"Case {n}?", "answer": case[0]} for n, case in enumerate(cases, first)]
        write(grader, rows, grader=grader)
        author.run(ledger, bend)

    write("judged", sums(250, 2), grader="judge", judge={"model": "big", "rubric": "5: right.", "scale": 5})
    author.run(ledger)
    Path("dot.png").write_bytes(tasks.PNG)
    turns = [("user", "Hello."), ("assistant", "Yes?"), ("user", "What is 260 + 260?")]
    rows = [
        {"question": [{"role": role, "content": text} for role, text in turns], "answer": "520"},
        {"question": "What is 261 + 261?", "answer": "522", "image": "dot.png"},
    ]
    write("composed", rows, arms=[ARMS[0], ARMS[1] | {"template": "{question} Quickly."}])
    author.run(ledger)


def private(author, ledger):
    def wrong(call):
        call.text = "no idea" if call.arm == "brief" else call.text

    hidden = {"publish_texts": False, "background": "A background that is private.", "rule": apart(0.2)}
    write("disclosed", sums(300, 1), **hidden)
    author.run(ledger)
    author.do(f"disclose disclosed {ledger}")
    second = hidden | {"arms": [ARMS[0], ARMS[1] | {"params": {"temperature": 0}}]}
    write("second", sums(310, 4), **second)
    author.do(f"freeze plan.toml --server {author.url} --ledger {ledger}")
    write("first", sums(310, 2), **hidden)  # An attempt between the other's freeze and its run.
    author.run(ledger, wrong)
    write("second", sums(310, 4), **second)
    author.run(ledger)
    asked = []

    def unpaid(call):
        asked.append(call)
        call.status = 402 if len(asked) > 2 else 200

    write("paused", sums(320, 3), **hidden, run={"concurrency": 1})
    author.run(ledger, unpaid, status=1)


def script(author, ledger):
    Path("agent.py").write_text(AGENT)
    Path("check.sh").write_text(CHECK)
    rows = []
    for number, name in enumerate(("right", "wrong", "partial", "broken"), 401):
        Path("tasks", name).mkdir(parents=True)
        Path("tasks", name, "n.txt").write_text(str(number))
        rows.append({"id": name, "question": "Double the number in n.txt.", "files": f"tasks/{name}"})
    arms = [
        {"name": name, "kind": "command", "command": ["python3", "-S", "agent.py", name]}
        for name in ("careful", "brief")
    ]
    write("script", rows, arms=arms, grader={"command": ["sh", "check.sh"]}, rule=apart(0.3))
    author.run(ledger, flags="--allow-commands")


def inspect_task(author, ledger):
    tasks.write_task(Path(), solver="[system_message(manner), generate()]")
    arms = [
        {"name": "careful", "model": "big", "task_args": {"manner": "Be careful."}},
        {"name": "brief", "model": "small", "task_args": {"manner": "Be brief."}},
    ]
    write("inspect", [], arms=arms, grader=None, model=None, data={"inspect_task": "task.py"})
    author.run(ledger, flags="--allow-commands")


def searches(_, ledger):
    """An agent of the library's, whose provider charges for each search."""
    prices = [{"input": 1, "output": 4, "fees": {"web_search": 0.01}}]
    with Ledger(ledger) as opened:
        experiment = opened.preregister(small_plan(name="searches", prices=prices))
        experiment.freeze([("Who searched?", "2")], code=())
        with experiment.run() as run:

            def agent(question):
                said = {"type": "message", "content": [{"type": "output_text", "text": "2"}]}
                searched = {"type": "web_search_call", "status": "completed", "action": {"type": "search"}}
                reply = {"object": "response", "status": "completed", "output": [searched, searched, said]}
                model = plan_values()["model"]["name"]
                call = run.call({"model": model, "input": question, "tools": [{"type": "web_search"}]})
                usage = {"input_tokens": 50, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 0}}
                call.finish(json.dumps(reply | {"model": model, "usage": usage}))
                return "2"

            run.compare({"base": agent, "lean": agent})
        experiment.conclude()


def series(author):
    """A failure and then a pass, against a commit's prompt, at list prices."""

    def zero(call):
        call.text = "0" if "Say 0" in json.dumps(call.body) else call.text

    arms = [
        {"name": "careful", "kind": "prompt", "system_file": "prompt.txt", "git_ref": "main"},
        {"name": "brief", "kind": "prompt", "system_file": "prompt.txt"},
    ]
    write("gate", sums(500, 6), series=True, arms=arms, model={"name": "gpt-4o-mini"}, rule=apart(0.4))
    Path("prompt.txt").write_text("Be careful.")
    git(".", "init")
    commit(".")
    for prompt, status in (("Say 0.", 1), ("Be brief.", 0)):
        Path("prompt.txt").write_text(prompt)
        author.run(None, zero, "--require SUPPORTED", status)


def record(command, scratch):
    """Gives the folder of each ledger."""
    events = scratch / "events"
    with SimulatedProviders() as server:
        author = Author(command, server)
        for study, ledger in LEDGERS.items():
            (folder := scratch / study.__name__).mkdir()
            with chdir(folder):
                study(author, events / ledger)
        (folder := scratch / "series").mkdir()
        with chdir(folder):
            series(author)
    return [*events.iterdir(), *(folder / "events").iterdir()]


LEDGERS = {
    grid: "grid",
    graders: "graders",
    private: "private",
    script: "agents",
    inspect_task: "agents",
    searches: "agents",
}
