"""A plan's folder with a command arm in it. Its agents tell what they find after their answer."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import tomli_w

from ledger_core import answers_frame
from tests.support.ledgers import MODEL, plan_values, sums

PYTHON = [sys.executable, "agent.py"]
ASK = f"""
import http.client, json, os, sys
question = sys.stdin.read()

def ask(url=os.environ["OPENAI_BASE_URL"]):
    host, _, root = url.removeprefix("http://").partition("/")
    body = json.dumps({{"model": "{MODEL}", "messages": [{{"role": "user", "content": question}}]}})
    connection = http.client.HTTPConnection(host)
    connection.request("POST", f"/{{root}}/chat/completions", body)
    return json.load(connection.getresponse())["choices"][0]["message"]["content"]

def tell(found):
    print(ask(), "|", json.dumps(found))

def files():
    found = (os.path.join(at, name)[2:] for at, _, names in os.walk(".") for name in names)
    return sorted(path for path in found if "__pycache__" not in path)
"""
ASK_IN_NODE = f"""
import {{ readFileSync }} from "node:fs";
const messages = [{{ role: "user", content: readFileSync(0, "utf8") }}];
async function ask(url = process.env.OPENAI_BASE_URL) {{
  const body = JSON.stringify({{ model: "{MODEL}", messages }});
  const reply = await fetch(url + "/chat/completions", {{ method: "POST", body }});
  return (await reply.json()).choices[0].message.content;
}}
const tell = async (found) => console.log(await ask(), "|", JSON.stringify(found));
"""
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def as_csv(questions):
    return "question,answer\n" + "".join(f"{text},{answer}\n" for text, answer in questions)


def plan_file(script="tell(None)", command=PYTHON, count=2, **changes):
    arms = [
        {"name": "base", "kind": "prompt", "system": "Work with very great care. " * 4},
        {"name": "lean", "kind": "command", "command": command},
    ]
    values = plan_values(**{"arms": arms, "data": {"questions_file": "questions.csv"}, **changes})
    write(
        {
            "agent.py": f"{ASK}\n{script}\n",
            "questions.csv": as_csv(sums(count)),
            "plan.toml": tomli_w.dumps(values),
        }
    )
    return Path("plan.toml")


def frozen(ledger, *script_and_command, **changes):
    experiment = ledger.preregister(plan_file(*script_and_command, **changes))
    experiment.freeze()
    return experiment


def go_on(experiment, server, **options):
    step = experiment.resume if experiment.stage == "paused" else experiment.run
    with step(server=f"{server.url}/v1", allow_commands=True) as run:
        run.compare(**options)


def told(ledger):
    answers = answers_frame(ledger.folder, private=True).query("arm == 'lean'").answer
    assert all("|" in answer for answer in answers), list(answers)
    return [json.loads(answer.partition("|")[2]) for answer in answers]


def found_by(ledger, server, *script_and_command, **changes):
    """What the agent tells at its one question."""
    go_on(frozen(ledger, *script_and_command, count=1, **changes), server)
    return told(ledger)[0]
