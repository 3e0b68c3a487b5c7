"""Parts of the data are withheld too, and the author hears of it before anything is spent."""

import json

import pandas
import pytest

from ledger_core import BadInput, Question
from tests.agents.projects import as_csv, go_on, plan_file, told, write
from tests.support.ledgers import sums

pytestmark = pytest.mark.slow

QUESTIONS = sums(40, start=100)
FAQ = "\n".join(f"{text}\nSee the manual." for text, _ in QUESTIONS)


def trial(ledger, server, plan, questions=QUESTIONS):
    ledger.trial(plan, questions, server=f"{server.url}/v1", allow_commands=True)


def test_parts_with_their_answers_are_withheld_and_named_once(ledger, server, caplog):
    text, answer = QUESTIONS[1]
    parts = {f"data/part{n}.csv": as_csv(QUESTIONS[10 * n : 10 * n + 10]) for n in range(4)}
    parts |= {
        "nested.json": json.dumps({"tasks": [{"input": {"text": text}, "gold": [int(answer)]}]}, indent=1),
        "keyed.json": json.dumps({text: f"It is {answer}."}),
        "one.jsonl": json.dumps({"q": text, "a": answer}) + "\n{}\n",
        "one.tsv": f"{text}\t{answer}\n",
    }
    kept = {"examples.csv": as_csv(sums(5, start=900)), "unanswered.csv": f"question\n{text}\n"}
    plan = plan_file(f"assert files() == {['agent.py', *kept]}, files()\ntell(None)")
    write(parts | kept | {"questions.csv": as_csv(QUESTIONS), "faq.txt": FAQ})
    pandas.DataFrame(QUESTIONS[1:2], columns=["q", "a"]).to_parquet("one.parquet")
    heard_by_then = []
    server.intercept = lambda *_: heard_by_then.append(len(caplog.records))
    trial(ledger, server, plan)
    ledger.preregister(plan).freeze()
    (warning,) = caplog.messages
    assert f"questions: {', '.join(sorted([*parts, 'faq.txt', 'one.parquet']))}. If the agent" in warning
    assert heard_by_then == [1, 1]


def test_a_short_question_in_a_table_by_chance_withholds_nothing(ledger, server, caplog):
    plan = plan_file("open('rates.csv')\ntell(None)")
    write({"rates.csv": "from,to\n7,14\n"})
    trial(ledger, server, plan, [Question(str(n), str(2 * n)) for n in range(5, 400, 2)])
    assert caplog.messages == []


@pytest.mark.parametrize("script", ["agent.py", "helper.py"])
def test_an_agent_that_needs_a_withheld_file_is_refused_and_the_advice_works(
    ledger, server, tmp_path, script
):
    uses = "import os\nHAS = os.path.exists({!r})\n"

    def plan_with(faq):
        plan = plan_file(
            f"from helper import *\n{uses.format(faq) * (script == 'agent.py')}tell(HAS)", count=1
        )
        write(
            {"helper.py": uses.format(faq) * (script == "helper.py"), faq: "What is 1 + 1?\nSee the manual."}
        )
        return plan

    with pytest.raises(BadInput, match=rf"{script} names faq\.txt, which holds .* by its full path"):
        trial(ledger, server, plan_with("faq.txt"), sums(1))
    assert server.requests == []
    moved = (tmp_path / "repository" / "project" / "faq.txt").rename(tmp_path / "faq.txt")
    (experiment := ledger.preregister(plan_with(str(moved)))).freeze()
    go_on(experiment, server)
    assert told(ledger) == [True]
