"""What an author began with release cf55275 goes on after the upgrade."""

import re

import pytest
import tomli_w

from ledger_core import Ledger, read_plan
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema.v2 import events as v2
from ledger_core.store.writer import Writer
from tests.released.fixtures import FORMAT_2, restored_2
from tests.support.agents import Model, status
from tests.support.ledgers import plan_values, rule_values, sums
from tests.support.providers import SimulatedProviders

QUALITY = {"arm": "lean", "baseline": "base", "margin": 0.15}
PROMPTS = {
    "arms": [{"name": name, "kind": "prompt", "system": name} for name in ("base", "lean")],
    "server": {"kind": "other", "cache_report": False},
    "data": {"questions_file": "questions.csv"},
}
KEYS_THAT_ARE_GONE = {
    "rule": rule_values(quality={**QUALITY, "method": "tango"}),
    "faults": {"timeouts": 2, "worst_case": {"prompt_tokens": 200, "completion_tokens": 10}},
}


def plan_file(folder, **changes):
    """It names the bare grader `numbers` and no measure, both of which meant something else then."""
    rule = rule_values(quality=QUALITY)
    del rule["no_isolation_check"]
    (file := folder / "plan.toml").write_text(tomli_w.dumps(plan_values(**{"rule": rule, **changes})))
    return file


def preregister_in_version_2(folder, **changes):
    Ledger(folder).close()
    with Writer(folder, Lifecycle) as writer:
        writer.append(
            v2.Preregistered.TYPE, "trial", v2.Preregistered(plan=plan_values(**changes)).model_dump()
        )


def view_of(folder, name):
    view = LedgerSet(folder).refresh().find(name)
    assert view.disagreements == []
    return view


@pytest.mark.parametrize(
    ("keys", "questions", "label"),
    [
        # Six runs in its ledger tried the same arms and rule, so it needs 45 questions.
        ({"name": "overdue", "report_by": "2020-01-01"}, sums(45, start=1000), "SUPPORTED"),
        ({"name": "frozen"}, None, "UNINFORMATIVE"),  # It has two questions.
    ],
    ids=["preregistered", "frozen"],
)
@pytest.mark.slow
def test_its_plan_file_still_matches_and_runs_under_rule_3(tmp_path, own_home, keys, questions, label):
    folder = restored_2("mishaps", tmp_path, own_home)
    with Ledger(folder) as ledger:
        experiment = ledger.experiment(keys["name"])
        assert experiment.matches(plan_file(tmp_path, **keys))
        for change in ({"grader": "exact"}, {"samples": 2}, {"run": {"max_tokens": 9}}):
            assert not experiment.matches(plan_file(tmp_path, **keys, **change))
        if questions:
            experiment.freeze(questions, code=())
        Model().compare(experiment.run(code=()))
        experiment.conclude()
    view = view_of(folder, keys["name"])
    assert (view.label, view.findings.rule_version, view.findings.attempt) == (label, 3, 7)
    assert (view.plan.grader, view.plan.rule.cost[0].measure) == ("numbers/2", "processed_tokens")
    cost, quality, _ = view.findings.checks
    assert (cost.figure, cost.interval.units, quality.paired) == ("2/5", view.questions, None)


@pytest.mark.slow
def test_the_command_runs_such_a_file_once_the_keys_that_are_gone_are_deleted(command, tmp_path):
    preregister_in_version_2(tmp_path / "lab", **PROMPTS, **KEYS_THAT_ARE_GONE)
    rows = "".join(f"{text},{expected}\n" for text, expected in sums(20))
    (tmp_path / "questions.csv").write_text(f"question,answer\n{rows}")
    with SimulatedProviders(answer=lambda _, user: str(2 * int(re.search(r"\d+", user)[0]))) as server:

        def run(**keys):
            file = plan_file(tmp_path, **PROMPTS, **keys)
            return command("run", file, "--ledger", tmp_path / "lab", "--server", f"{server.url}/v1")

        refused = run(**KEYS_THAT_ARE_GONE)
        assert (refused.status, server.requests) == (2, [])
        assert "method: leave it out" in refused.err and "worst_case: leave it out" in refused.err
        done = run(rule=rule_values(quality=QUALITY), faults={"timeouts": 2})
    assert done.status == 0, done.err
    view = view_of(tmp_path / "lab", "trial")
    assert (view.findings.rule_version, len(view.history), view.plan.grader) == (3, 1, "numbers/2")
    quality = view.findings.checks[1]
    assert (quality.paired, quality.interval.lower) == (None, "-0.1392")  # It is 0.05 ** (1 / 20) - 1.


@pytest.mark.parametrize("fails", [False, True])
def test_a_run_that_it_paused_goes_on_under_rule_2_where_a_502_is_a_lost_call(tmp_path, own_home, fails):
    folder = restored_2("mishaps", tmp_path, own_home)
    model = Model(lambda *asked: status(502) if fails and asked == ("lean", 122) else None)
    with Ledger(folder) as ledger:
        model.compare((experiment := ledger.experiment("paused")).resume(code=()))
        experiment.conclude()
    findings = view_of(folder, "paused").findings
    assert (findings.rule_version, findings.label) == (2, "UNINFORMATIVE")
    assert len(model.asked) == len(set(model.asked)) == 5
    lean, (cost, quality, _) = findings.arms[1], findings.checks
    assert (lean.lost_calls, lean.failed_calls, quality.paired.only_baseline) == (fails, 0, fails)
    # The bare ratio decides, and a lost call costs as much as the dearest of any arm.
    assert (cost.figure, cost.outcome) == ("3/5" if fails else "2/5", "pass")


def test_a_repeat_of_a_plan_with_a_worst_case_reads(command, tmp_path):
    assert command("repeat", "upgraded/amended", FORMAT_2 / "events", "--into", tmp_path).status == 0
    plan = read_plan(tmp_path / "amended-repeat.toml")
    assert (plan.faults.timeouts, plan.faults.worst_case, plan.grader) == (1, None, "numbers/1")


def test_and_so_does_one_of_a_plan_with_a_method(command, tmp_path):
    preregister_in_version_2(tmp_path / "lab", **KEYS_THAT_ARE_GONE)
    assert view_of(tmp_path / "lab", "trial").plan.rule.quality[0].method == "tango/1"
    assert command("repeat", "lab/trial", tmp_path, "--into", tmp_path).status == 0
    plan = read_plan(tmp_path / "trial-repeat.toml")
    assert (plan.rule.quality[0].method, plan.rule.quality[0].margin) == (None, "0.15")
    assert (plan.grader, plan.rule.cost[0].measure) == ("numbers/2", "processed_tokens")
