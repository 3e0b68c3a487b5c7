"""To sign the events of version 1 is no way round today's rule."""

import pytest

from ledger_core import Ledger
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.writer import Writer
from tests.released.fixtures import restored
from tests.support.ledgers import MODEL, reply, sums


@pytest.mark.parametrize("raises", [False, True])
def test_an_old_label_stands_and_todays_is_told_beside_it(tmp_path, own_home, command, raises):
    folder = restored(tmp_path, own_home)
    with Ledger(folder) as ledger:
        experiment = ledger.experiment("preregistered")
        experiment.freeze(sums(20, start=200), code=())
        questions = experiment.data.questions
    with Writer(folder, Lifecycle) as writer:

        def sign(kind, **data):
            return writer.append(f"{kind}/1", "preregistered", data, checkpoint=False).seq

        identity = writer.event(writer.state().experiments["preregistered"].freeze_seq).data["identity"]
        sign("run.started", identity=identity)
        for arm, tokens in (("base", 100), ("lean", 100 if raises else 40)):
            for number, question in enumerate(questions, 1):
                is_raised = raises and (arm, number) == ("lean", 1)
                text, calls = "wrong" if raises and (arm, number) == ("base", 1) else question.expected, []
                if not is_raised:
                    calls = [
                        sign(
                            "call.started",
                            arm=arm,
                            slot=0,
                            question=number,
                            purpose="question",
                            model=MODEL,
                            salt_sha256=None,
                            request=["{}"],
                        )
                    ]
                    cost = tokens * (100 if raises and number == 1 else 1)
                    counts = {
                        "prompt_tokens": cost,
                        "cached_tokens": 0,
                        "completion_tokens": 5,
                        "expected_cached_tokens": None,
                    }
                    sign(
                        "call.finished",
                        call=calls[0],
                        reply=[reply(text, cost)],
                        model=MODEL,
                        counted_by="reply",
                        microseconds=1,
                        **counts,
                    )
                correct = text == question.expected and not is_raised
                sign(
                    "answer.recorded",
                    arm=arm,
                    question=number,
                    answer=[text],
                    raised=is_raised,
                    correct=correct,
                    calls=calls,
                )
        sign("run.ended", fault=None, identity=identity)
    with Ledger(folder) as ledger:
        assert ledger.experiment("preregistered").analyse().rule_version == 1
    audit = command("audit", "preregistered", folder, "--json", "--require", "SUPPORTED")
    cautions = {each["kind"]: each["text"] for each in audit.json()["cautions"]}
    assert (audit.json()["label"], audit.json()["disagreements"], audit.status) == (
        "SUPPORTED",
        [],
        int(raises),
    )
    assert cautions.get("rule-version", "").endswith("it would be UNINFORMATIVE.") == raises
