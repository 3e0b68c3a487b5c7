"""A marker in every text of a private plan and its data reaches nothing that a stranger is given."""

import base64
import io
import json
import random
import re
import sys
import zipfile
from pathlib import Path

import pytest

from tests.privacy.conftest import PAIR, RULE, everything_in, write_plan
from tests.support.providers import SimulatedProviders

pytestmark = pytest.mark.slow

AGENT = """
import json, os, sys, urllib.request
turns = [{"role": "system", "content": sys.argv[1]}, {"role": "user", "content": sys.stdin.read()}]
if "raise" in turns[1]["content"]:
    sys.exit(sys.argv[1])
body = json.dumps({"model": "m", "messages": turns, "max_tokens": 50}).encode()
with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
    print(json.load(reply)["choices"][0]["message"]["content"])
"""
MARKER = re.compile(r"zq_(\w+?)_[a-z]{8}")


class Markers:
    """Each names its field. What surrounds it is drawn, since its length decides how a text is recorded."""

    def __init__(self, seed):
        self.random, self.fields = random.Random(seed), set()

    def word(self, field):
        self.fields.add(field)
        return f"zq_{field}_{''.join(self.random.choices('abcdefgh', k=8))}"

    def text(self, field):
        pieces = ['"', "\n", "é", "\\", "{x}", "<b>", "word " * self.random.choice([1, 300])]
        return " ".join([self.word(field), *self.random.sample(pieces, 2), self.word(field)])


def write_study(mark):
    columns = {key: mark.word(f"{key}_column") for key in ("question", "answer", "id", "tags", "cluster")}
    clusters = [mark.word("cluster") for _ in range(4)]
    questions = [
        {
            columns["question"]: mark.text("question") + {2: " raise", 3: " refuse"}.get(number, ""),
            columns["answer"]: mark.text("expected"),
            columns["id"]: mark.word("id"),
            columns["tags"]: [mark.word("tag")],
            columns["cluster"]: clusters[number % 4],
        }
        for number in range(6)
    ]
    files = {
        key: f"{mark.word(key)}.{ending}"
        for key, ending in [("data", "jsonl"), ("prompt", "txt"), ("code", "py")]
    }
    Path(files["data"]).write_text("".join(json.dumps(each) + "\n" for each in questions))
    Path(files["prompt"]).write_text(mark.text("prompt_in_a_file"))
    Path(files["code"]).write_text(f"# {mark.word('source')}\n{AGENT}")
    params = {mark.word("params_key"): [mark.text("params_value")], "service_tier": mark.word("tier")}
    arms = [
        {"name": "careful", "kind": "prompt", "system": mark.text("system"), "params": params},
        {"name": "terse", "kind": "prompt", "system_file": files["prompt"]},
        {
            "name": "agent",
            "kind": "command",
            "command": [sys.executable, "-S", files["code"], mark.text("argument")],
        },
    ]
    judge = {
        "model": "j",
        "rubric": mark.text("rubric"),
        "scale": 1,
        "params": {"user": mark.word("judge_params")},
    }
    return write_plan(
        background=mark.text("background"),
        grader="judge",
        judge=judge,
        data={"questions_file": files["data"], "columns": columns},
        run={"max_tokens": 50, "trial": mark.text("trial")},
        tool_hosts=[f"{mark.word('host')}.example"],
        arms=[arm | {"description": mark.text("description")} for arm in arms],
        rule=RULE,
        predictions={"figure": "ratio", **PAIR, "high": 1, "note": mark.text("note")},
    )


def fields_in(text):
    return set(MARKER.findall(text))


def unpacked(report):
    page = Path(report).read_text()
    packed = re.search(r'id="ledgers">([^<]*)</script>', page)[1]
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))) as archive:
        return "".join(
            [page, *archive.namelist(), *(archive.read(name).decode() for name in archive.namelist())]
        )


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
def test_no_marker_reaches_a_stranger(command, new_machine, own_home, monkeypatch, seed):
    mark = Markers(seed)

    def answer(_, user):
        return '{"score": 1}' if user.startswith("{") else mark.word("reply")

    def refuse(_, body):
        if body["model"] == "m" and "refuse" in body["messages"][-1]["content"]:
            error = {
                "message": mark.text("error"),
                "type": mark.word("error_type"),
                "code": mark.word("error_code"),
            }
            return 400, {"content-type": "application/json"}, json.dumps({"error": error}).encode()
        return None

    with SimulatedProviders(answer, refuse) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        done = command("run", write_study(mark), "--allow-commands")
    assert done.status == 0, done

    def read(*words):
        done = command(*words)
        assert done.status == 0, done
        return done.out + done.err

    def exports():
        tables = (["calls", "--texts"], ["answers"], ["experiments"])
        shown = [read(verb, "long", *form) for verb in ("show", "audit") for form in ([], ["--json"])]
        return "".join([*shown, *(read("export", *table, "--private") for table in tables)])

    read("report", "long", "--html", "report.html")
    assert fields_in(everything_in("events")) == set()
    assert fields_in(unpacked("report.html")) == {"tag"}
    in_no_event = {"data", "source", "cluster"}
    assert fields_in(exports()) >= mark.fields - in_no_event

    new_machine()
    assert fields_in(exports()) == set()

    new_machine(own_home)
    read("disclose", "long")
    never_opened = {"data", "source", "error", "error_type", "error_code"}
    assert fields_in(everything_in("events")) == mark.fields - never_opened


def test_nor_does_one_in_what_a_question_brings_or_in_its_grader(command, new_machine, monkeypatch):
    mark = Markers(0)
    columns = {key: mark.word(f"{key}_column") for key in ("image", "choices", "files")}
    context, script, image = (
        mark.word("context_column"),
        mark.word("script"),
        f"{mark.word('image_name')}.gif",
    )
    pixels = base64.b64encode(gif := b"GIF89a" + mark.word("pixels").encode()).decode()
    Path(image).write_bytes(gif)
    Path(script).write_text(f"echo {mark.word('graders_output')}")
    turns = [{"role": role, "content": mark.text(f"{role}_turn")} for role in ("system", "assistant", "user")]
    question = {
        "messages": turns,
        context: mark.text("cell"),
        columns["image"]: image,
        columns["choices"]: [mark.word("choice") for _ in "ABC"],
        columns["files"]: {mark.word("file_name"): mark.text("file")},
        "answer": ["A", "B"],
    }
    Path("q.jsonl").write_text(json.dumps(question))
    templates = {
        name: f"{{{context}}} {{question}} {mark.word(name)}" for name in ("careful", "terse", "data")
    }
    plan = write_plan(
        grader={"command": ["sh", script, mark.word("argument")]},
        data={"questions_file": "q.jsonl", "columns": columns, "template": templates.pop("data")},
        arms=[],
        grid={"template": templates},
    )
    with SimulatedProviders() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        done = command("run", plan, "--allow-commands")
    assert done.status == 0 and pixels in json.dumps(server.requests), done
    assert command("report", "long", "--html", "report.html").status == 0

    new_machine()
    shown = command("show", "long", "--json").out + command("export", "answers").out
    for text in (everything_in("events"), unpacked("report.html"), shown):
        assert fields_in(text) == set() and pixels not in text
