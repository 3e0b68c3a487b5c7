"""Conversations, images, choices, templates and several targets: sent, stored, audited and repeated."""

import json
import random
from base64 import b64encode
from pathlib import Path

import pytest
import tomli_w
from anthropic.types import MessageParam
from google.genai.types import Content
from openai.types.chat import ChatCompletionMessageParam
from pydantic import TypeAdapter

from ledger_core import BadInput, Ledger, Question, questions_of, read_experiment, read_plan
from tests.defaults.lab import BETTER, arm, plan_values
from tests.support.chains import contents
from tests.support.ledgers import recorded

PNG = b"\x89PNG\r\n\x1a\n"
PHOTOS = [PNG + bytes(300) + random.Random(seed).randbytes(9000) for seed in (1, 2)]
IN_BASE64 = [b64encode(photo).decode() for photo in PHOTOS]
TALK = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Yes?"},
    {"role": "user", "content": "What is in {this}?"},
]
URL = {"url": f"data:image/png;base64,{IN_BASE64[0]}"}
TEXT = {"type": "text", "text": "What is in {this}?"}
SYSTEM = "new\n\nBe kind."


def write_study(rows, **changes):
    for number, photo in enumerate(PHOTOS):
        Path(f"{number}.png").write_bytes(photo)
    Path("q.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    data = {"questions_file": "q.jsonl", **changes.pop("data", {})}
    plan = plan_values(**{"grader": "answer", "rule": BETTER, "data": data} | changes)
    Path("plan.toml").write_text(tomli_w.dumps(plan))


def talks():
    return [{"messages": TALK, "image": f"{number}.png", "answer": ["cat", "kitten"]} for number in (0, 1)]


def run(lab, reply="A kitten.", plan="plan.toml", url=None, name="study"):
    lab.server.intercept, lab.server.answer = None, lambda *_: reply
    done = lab.command("run", plan, "--server", url or lab.url, "--ledger", "events/mine")
    assert done.status == 0, done.err
    return lab.show(name)


def sent(lab):
    return [body for _, _, body in lab.server.requests]


@pytest.mark.parametrize(
    ("wire", "key", "turns", "by_its_sdk"),
    [
        (
            "openai",
            "messages",
            [
                {"role": "system", "content": SYSTEM},
                *TALK[1:3],
                {"role": "user", "content": [{"type": "image_url", "image_url": URL}, TEXT]},
            ],
            ChatCompletionMessageParam,
        ),
        (
            "anthropic",
            "messages",
            [
                *TALK[1:3],
                {
                    "role": "user",
                    "content": [
                        {
                            "type": "image",
                            "source": {"type": "base64", "media_type": "image/png", "data": IN_BASE64[0]},
                        },
                        TEXT,
                    ],
                },
            ],
            MessageParam,
        ),
        (
            "gemini",
            "contents",
            [
                {"role": "user", "parts": [{"text": "Hello."}]},
                {"role": "model", "parts": [{"text": "Yes?"}]},
                {
                    "role": "user",
                    "parts": [
                        {"inlineData": {"mimeType": "image/png", "data": IN_BASE64[0]}},
                        {"text": TEXT["text"]},
                    ],
                },
            ],
            Content,
        ),
        (
            "ollama",
            "messages",
            [{"role": "system", "content": SYSTEM}, *TALK[1:3], TALK[3] | {"images": IN_BASE64[:1]}],
            None,
        ),
    ],
    ids=["openai", "anthropic", "gemini", "ollama"],
)
@pytest.mark.slow
def test_a_conversation_with_an_image_is_sent_in_the_providers_own_form(lab, wire, key, turns, by_its_sdk):
    write_study(talks(), server={"kind": "other", "wire": wire})

    shown = run(lab, "Kitten.", url=lab.url if wire == "openai" else lab.server.url)

    assert any(body[key] == turns and json.dumps(SYSTEM) in json.dumps(body) for body in sent(lab))
    assert [each["correct"] for each in shown["arms"].values()] == [2, 2]
    assert shown["checks"][0]["interval"]["units"] == 2 and shown["evidence"][-1]["strength"] == "strong"
    if by_its_sdk:
        adapter = TypeAdapter(by_its_sdk)  # It checks the parts only as they are read.
        last = adapter.validate_json(json.dumps(turns[-1]))
        assert len(last.parts if wire == "gemini" else list(last["content"])) == 2


def test_an_image_is_stored_once_and_frozen_by_its_bytes(lab):
    write_study(talks(), samples=3)
    lab.server.intercept = None
    assert lab.command("freeze", "plan.toml", "--server", lab.url, "--ledger", "events/mine").status == 0
    Path("1.png").write_bytes(PHOTOS[1] + b"!")
    assert (
        "frozen with other data"
        in lab.command("run", "plan.toml", "--server", lab.url, "--ledger", "events/mine").err
    )
    Path("1.png").write_bytes(PHOTOS[1])

    run(lab)

    ledger = b"".join(contents(Path("events/mine")).values())
    assert [ledger.count(each[-200:].encode()) for each in IN_BASE64] == [1, 1]


def test_a_private_image_is_stored_once_too_and_is_audited_once_it_is_disclosed(
    lab, own_home, monkeypatch, tmp_path
):
    write_study(talks(), publish_texts=False, samples=2)
    run(lab)
    ledger = b"".join(contents(Path("events/mine")).values())
    assert not any(text.encode() in ledger for text in (IN_BASE64[0][-200:], "kitten", "Be kind"))

    assert lab.command("disclose", "study", "events/mine").status == 0
    monkeypatch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path / "stranger"))

    disclosed = [each["text"] for each in recorded(Path("events/mine"), "text.disclosed")]
    assert [sum(each[-200:] in text for text in disclosed) for each in IN_BASE64] == [1, 1]
    assert lab.show()["evidence"][-1]["strength"] == "strong"


def test_preregistering_finds_the_images_beside_the_plan(lab, monkeypatch):
    write_study(talks())
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert lab.command("preregister", "../plan.toml").status == 0
    assert read_experiment("study").data.blobs == PHOTOS


def test_a_budget_does_not_take_an_images_bytes_for_tokens(lab):
    write_study(talks(), run={"budget": 60_000, "max_tokens": 10}, publish_texts=False)
    Path("0.png").write_bytes(PNG + bytes(300_000))
    assert run(lab)["answers"] == 4


def test_the_audit_sees_a_request_that_left_out_the_image_or_the_history(lab, monkeypatch):
    write_study(talks())
    lab.server.intercept, whole = None, Question.turns
    with monkeypatch.context() as cheating, Ledger("events/mine") as ledger:
        cheating.setattr(Question, "turns", lambda *given: [whole(*given)[-1]._replace(images=())])
        (experiment := ledger.preregister("plan.toml")).freeze()
        with experiment.run(server=lab.url) as run:
            run.compare()
        experiment.analyse()
    (disagreement,) = lab.command("audit", "study", "--json").json()["disagreements"]
    assert "does not quote the frozen question as its design does" in disagreement


ROWS = [
    {
        "context": "Use {braces}.",
        "question": "Which swims?",
        "options": ["cow", "cod"],
        "answer": "cod",
        "id": "a",
    },
    {
        "context": "Think.",
        "question": "Which flies?",
        "options": ["rat", "bat\nor bee"],
        "answer": "bat\nor bee",
        "id": "b",
    },
]
TEMPLATES = {
    "data": {"template": "{context}\n\n{question}", "columns": {"choices": "options"}},
    "arms": [arm("old"), arm("new", template="{id}. {Question} {{sic}}\n{choices}")],
}


def test_templates_build_each_arms_prompt_and_choices_are_lettered(lab):
    write_study(ROWS, **TEMPLATES)
    shown = run(lab, "B")
    assert {body["messages"][-1]["content"] for body in sent(lab)} > {
        "Use {braces}.\n\nWhich swims?\n\nA. cow\nB. cod\n\nAnswer with the letter of your choice.",
        "a. Which swims? {sic}\nA. cow\nB. cod",
    }
    assert [each["correct"] for each in shown["arms"].values()] == [2, 2]


def test_another_template_makes_no_fresh_questions(lab):
    write_study(ROWS, **TEMPLATES)
    run(lab)
    data = TEMPLATES["data"] | {"template": "{question}\nGiven: {context}"}
    write_study(
        ROWS,
        name="again",
        data=data,
        arms=TEMPLATES["arms"],
        rule={"quality": BETTER["quality"] | {"margin": 0.1}},
    )
    assert run(lab, name="again")["attempt"] == 2


def test_the_judge_sees_the_whole_question(lab):
    write_study(talks(), grader="judge", judge={"model": "j", "rubric": "Hm.", "scale": 5})
    assert run(lab, "Score: 5")["arms"]["new"]["correct"] == 2
    image, text = sent(lab)[-1]["messages"][-1]["content"]
    assert image["image_url"]["url"].partition(",")[2] in IN_BASE64
    assert json.loads(text["text"]) == {
        "earlier_messages": TALK[:3],
        "question": TEXT["text"],
        "expected_answer_is_any_of": ["cat", "kitten"],
        "reply": "Score: 5",
    }


def test_an_agent_gets_messages_that_it_can_send_as_they_are():
    assert json.loads(Question(TALK, "cat").for_an_agent()) == TALK
    (turn,) = json.loads(Question(TEXT["text"], "cat", images=PHOTOS[:1]).for_an_agent())
    assert turn == {"role": "user", "content": [{"type": "image_url", "image_url": URL}, TEXT]}


@pytest.mark.parametrize("name", ["../up", "/etc/passwd", "a//b", "a\\..\\b", "C:b", ""])
def test_no_file_of_a_question_is_named_out_of_its_folder(name):
    with pytest.raises(BadInput, match="plain name inside its folder"):
        Question("Mend it.", "", folder={name: "x"})


@pytest.mark.parametrize("template", ["{question", '{"answer": 1} {question}', "{question!r}", "Hello."])
def test_a_template_that_would_not_be_sent_as_meant_is_refused(template):
    with pytest.raises(BadInput, match=r"arms\[2\].template: "):
        read_plan(plan_values(arms=[arm("old"), arm("new", template=template)]))


@pytest.mark.parametrize("is_public", [True, False])
@pytest.mark.parametrize(("rows", "changes"), [(talks(), {}), (ROWS, TEMPLATES)], ids=["talks", "templates"])
def test_a_repeat_has_the_same_questions_and_system_file_in_a_folder_of_its_own(
    lab, rows, changes, is_public
):
    Path("prompt.txt").write_text("First.\n\nSecond.\n")
    arms = [
        {"name": "old", "kind": "prompt", "system_file": "prompt.txt"},
        *changes.get("arms", [0, arm("new")])[1:],
    ]
    write_study(rows, **changes | {"arms": arms, "publish_texts": is_public})
    run(lab)
    first, original = sent(lab), read_experiment("study", private=True)

    assert lab.command("repeat", "mine/study", "--into", "far").status == 0
    Path("prompt.txt").unlink()
    lab.server.requests.clear()

    assert tuple(questions_of(read_plan("far/study-repeat.toml"), Path("far"))) == original.data.questions
    assert run(lab, plan="far/study-repeat.toml", name="study-repeat")["attempt"] == 2
    assert sorted(map(json.dumps, sent(lab))) == sorted(map(json.dumps, first))
