"""A run's events are validated once, on a short path. It must refuse and keep all that the long one does."""

import json
import sqlite3
from contextlib import closing

import pytest

from ledger_core import BadInput, Paused
from ledger_core.chain.canonical import MAX_INTEGER
from ledger_core.designs.base import CallDetails
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.recording.log import FREQUENT
from tests.support.ledgers import answer_everything, record_answer, reply, small_plan, start_call, sums


def schemas_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        yield from schemas_in(child)


@pytest.mark.parametrize("model", FREQUENT)
def test_the_journals_models_have_no_room_for_what_the_format_excludes(model):
    schemas = list(schemas_in(model.model_json_schema()))
    assert {schema.get("type") for schema in schemas} <= {
        None,
        *("object", "array", "string", "integer", "boolean", "null"),
    }
    assert {} not in schemas
    for schema in schemas:
        if schema.get("type") == "object":
            assert schema["additionalProperties"] is False
        if schema.get("type") == "integer":
            assert 0 <= schema["minimum"] <= schema["maximum"] <= MAX_INTEGER


@pytest.mark.parametrize("value", [1.0, True, "1", (1,), -1, 2**53])
def test_a_wrong_value_is_refused_and_the_run_goes_on(ledger, value):
    experiment = ledger.preregister(small_plan())
    experiment.freeze(sums())
    with experiment.run() as run:
        turn = run._session.begin_next("base", 1)

        def start(**details):
            return run._session.start_call(turn, turn.intent({}, "{}", None, details=CallDetails(**details)))

        with pytest.raises(ValueError, match="slot"):
            start(slot=value)
        call = start(expected_reuse=lambda ids: value)
        with pytest.raises(ValueError, match="expected_cached_tokens"):
            call.finish(json.dumps({**json.loads(reply("2")), "prompt_token_ids": [1]}))
        call.finish(reply("2"))
        answer_everything(run)
    assert experiment.analyse().faults == []
    assert LedgerSet(ledger.folder).refresh().find("trial").report.disagreements == []


def test_half_a_character_in_a_cause_is_named_and_never_signed(ledger):
    experiment = ledger.preregister(small_plan())
    experiment.freeze(sums())
    with (
        pytest.raises(Paused),
        experiment.run() as run,
        pytest.raises(BadInput, match="cause: a lone surrogate"),
    ):
        start_call(run, "base", "{}", question=1).fail("half \ud83d")
    assert experiment.abandon().label == "NOT EVALUABLE"
    assert LedgerSet(ledger.folder).refresh().failures == []


@pytest.mark.parametrize("public", [True, False])
def test_each_event_is_committed_before_its_step_returns(ledger, own_home, public):
    def last_stored():
        (store,) = own_home.rglob("lines-*.db")
        with closing(sqlite3.connect(store)) as other:
            query = "SELECT state FROM stored_events WHERE topic = 'line' ORDER BY originator_version DESC"
            return json.loads(other.execute(query).fetchone()[0])["body"]["type"]

    experiment = ledger.preregister(small_plan(publish_texts=public))
    experiment.freeze(sums())
    with experiment.run() as run:
        call = start_call(run, "base", "{}", question=1)
        assert last_stored() == "call.started/3"
        call.finish(reply("2"))
        assert last_stored() == "call.finished/3"
        record_answer(run, "base", 1, "2")
        assert last_stored() == "answer.recorded/2"
