"""vLLM can report as cached what one choice of a call reused of another."""

import json

import pytest

from ledger_core import read_experiment
from ledger_core.schema import events as e
from tests.support.forgery import forge


def with_a_second_choice(model, data):
    if model is e.CallFinished:
        reply = json.loads(data["reply"])
        reply["choices"] = [reply["choices"][0] | {"index": index} for index in range(2)]
        data.update(reply=json.dumps(reply), sequences=2)


@pytest.mark.parametrize(
    ("rule_version", "label", "is_cautioned"), [(2, "SUPPORTED", True), (3, "UNINFORMATIVE", False)]
)
def test_a_saving_that_may_come_from_several_choices(tmp_path, rule_version, label, is_cautioned):
    forge(tmp_path / "lab", edit=with_a_second_choice, rule_version=rule_version)
    result = read_experiment("pilot", tmp_path / "lab")
    assert result.label == label, result.reason
    assert ("choices" in [each.kind for each in result.cautions]) == is_cautioned
