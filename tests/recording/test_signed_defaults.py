"""A plan is signed with no default that does not apply, and earlier versions' plans keep theirs."""

import tomllib

import pytest
import tomli_w

from ledger_core import Ledger, plan_toml, read_experiment, read_plan
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema.v2 import events as v2
from ledger_core.store.writer import Writer
from tests.support import specialists
from tests.support.ledgers import plan_values

PROMPTS = [{"name": "base", "kind": "prompt"}, {"name": "lean", "kind": "prompt", "system": "Be brief."}]
PREDICTIONS = [{"figure": "label", "label": "SUPPORTED"}, {"figure": "cost", "arm": "lean", "high": 9}]


@pytest.fixture(autouse=True)
def beside_a_question_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "asked.csv").write_text("question,answer\n1 + 1?,2\n2 + 2?,4\n3 + 3?,6\n")


def signed(tmp_path, values):
    with Ledger(tmp_path / "lab") as ledger:
        assert ledger.preregister(values).matches(values)
    return specialists.events(tmp_path / "lab", "experiment.preregistered")[0]["data"]["plan"]


def prompts(**data):
    data = {"questions_file": "asked.csv", **data}
    return plan_values(arms=PROMPTS, server={"kind": "other"}, predictions=PREDICTIONS, data=data)


@pytest.mark.parametrize("written", [{}, {"questions": 7, "two_file_share": 0.5}])
def test_prompts_on_a_provider_sign_nothing_that_is_for_others(tmp_path, written):
    plan = signed(tmp_path, prompts(**written))
    assert plan["data"].keys() == {"columns"} and plan["faults"] == {"timeouts": None}
    assert ["cache" in arm for arm in plan["arms"]] == [False, False] and "shared" not in plan["server"]
    assert ["measure" in each for each in plan["predictions"]] == [False, True]

    recorded = read_experiment("trial", tmp_path / "lab", private=True).plan
    given_back = tomllib.loads(plan_toml(recorded))
    assert given_back["data"].keys() == {"columns"} and "shared" not in given_back["server"]
    assert ["measure" in each for each in given_back["predictions"]] == [False, True]
    assert read_plan(given_back) == recorded


def test_what_applies_is_signed(tmp_path):
    plan = signed(tmp_path, plan_values(server={"kind": "vllm"}))
    assert [arm["cache"] for arm in plan["arms"]] == ["everything"] * 2
    assert (plan["faults"]["retries"], plan["server"]["shared"]) == (2, False)


def test_an_arm_that_may_reuse_nothing_says_so_on_any_server(tmp_path):
    plan = signed(tmp_path, prompts() | {"arms": [PROMPTS[0], PROMPTS[1] | {"cache": "nothing"}]})
    assert [arm.get("cache") for arm in plan["arms"]] == [None, "nothing"]


@pytest.mark.parametrize(
    ("data", "drawn"),
    [({}, (40, "0.25")), ({"questions": 7}, (7, "0.25")), ({"questions_file": "asked.csv"}, (None, None))],
)
def test_only_drawn_questions_have_a_count_and_a_share(tmp_path, data, drawn):
    plan = signed(tmp_path, specialists.plan_values(data={"files": "files.txt", **data}))
    assert (plan["data"].get("questions"), plan["data"].get("two_file_share")) == drawn


@pytest.mark.parametrize("written", [{}, {"questions": 7}])
def test_a_plan_of_version_2_keeps_its_defaults_and_matches_its_file(tmp_path, written):
    values = prompts(**written) | {"publish_texts": True, "server": {"kind": "other", "cache_report": False}}
    Ledger(tmp_path / "lab").close()
    with Writer(tmp_path / "lab", Lifecycle) as writer:
        writer.append(v2.Preregistered.TYPE, "trial", v2.Preregistered(plan=values).model_dump())
    (file := tmp_path / "plan.toml").write_text(tomli_w.dumps(values))
    with Ledger(tmp_path / "lab") as ledger:
        experiment = ledger.experiment("trial")
        assert experiment.matches(file) and not experiment.matches(values | {"samples": 2})
        plan = experiment.plan.as_signed()
    assert (plan["data"]["questions"], plan["faults"]["retries"]) == (written.get("questions", 40), 2)
    assert plan["arms"][0]["cache"] == "everything"
