"""All that a command can import or read is frozen, and it runs from what was frozen."""

import shutil
from pathlib import Path

import pytest

from ledger_core import Paused, Refused, read_experiment
from ledger_core.inputs.code import code_files, digest_of
from ledger_core.recording.agents.code import Code, Standing
from tests.agents.projects import PYTHON, frozen, go_on, told, write
from tests.support.doubling import audited
from tests.support.ledgers import published, recorded

pytestmark = pytest.mark.slow

IMPORTS = "import helper\ntell(helper.PROMPT)"


@pytest.fixture(autouse=True)
def helper(project):
    write({"helper.py": "PROMPT = 'frozen'"})
    return Path("helper.py")


def paused_after_one_question(experiment, server):
    server.intercept = lambda *_: len(server.requests) > 2 and (401, {}, b"{}")
    with pytest.raises(Paused, match="refused the key"):
        go_on(experiment, server)
    server.intercept = None


def cautions(ledger):
    return " ".join(each.text for each in read_experiment("trial", ledger.folder).cautions)


@pytest.mark.parametrize("is_paused", [False, True])
@pytest.mark.parametrize("how", ["has changed", "is gone"])
def test_an_edit_after_the_freeze_is_refused_by_name(ledger, server, helper, is_paused, how):
    experiment = frozen(ledger, IMPORTS)
    if is_paused:
        paused_after_one_question(experiment, server)
    before = published(ledger.folder)
    helper.write_text("PROMPT = 'edited'") if how == "has changed" else helper.unlink()
    with pytest.raises(Refused, match=rf"(?s)helper\.py {how}.*nothing is used up"):
        go_on(experiment, server)
    assert published(ledger.folder) == before
    helper.write_text("PROMPT = 'frozen'")
    go_on(experiment, server)
    assert told(ledger) == ["frozen"] * 2 and "helper" not in published(ledger.folder)


def test_an_edit_during_the_run_changes_nothing(ledger, server, helper):
    experiment = frozen(ledger, IMPORTS)
    server.intercept = lambda *_: write({"helper.py": "PROMPT = 'edited'", "agent.py": "broken"})
    go_on(experiment, server, threads=2)
    assert told(ledger) == ["frozen"] * 2 and audited(ledger, experiment).faults == []


def test_what_appears_later_blocks_nothing_and_cannot_be_imported(ledger, server):
    experiment = frozen(ledger, "tell(files())")
    write({"json.py": "broken", "out/answers.txt": "x"})
    paused_after_one_question(experiment, server)
    write({"notes.md": "x"})
    shutil.copy("plan.toml", "repeat.toml")
    go_on(experiment, server)
    assert told(ledger) == [["agent.py", "helper.py"]] * 2
    assert audited(ledger, experiment).faults == [] and "code was changed" not in cautions(ledger)


def test_nor_is_a_new_file_taken_for_a_mend_after_a_refused_key(ledger, server):
    experiment = frozen(ledger, "tell(files())")
    server.intercept = lambda path, body: len(body["messages"]) == 1 and (401, {}, b"{}")
    with pytest.raises(Paused, match="refused the key"):
        go_on(experiment, server)
    server.intercept = None
    write({"notes.md": "x"})
    go_on(experiment, server)
    assert told(ledger) == [["agent.py", "helper.py"]] * 2


def test_a_machine_with_no_note_runs_the_unchanged_folder_alone(ledger, server, helper, own_home):
    frozen(ledger, "tell(files())")
    for notes in ("listings", "plans"):
        shutil.rmtree(own_home / notes)
    helper.write_text("PROMPT = 'edited'")
    with pytest.raises(Refused, match="code folder of the commands was frozen as"):
        go_on(ledger.experiment("trial"), server)
    helper.write_text("PROMPT = 'frozen'")
    go_on(ledger.experiment("trial"), server)
    assert told(ledger) == [["agent.py", "helper.py"]] * 2


@pytest.mark.parametrize("mend", [{"lacking.py": "X = 1"}, {"helper.py": "PROMPT = 'frozen'"}])
def test_a_failed_set_up_can_be_mended_by_an_edit_or_a_new_file(ledger, server, helper, mend):
    helper.write_text("import lacking\nPROMPT = 'frozen'")
    experiment = frozen(ledger, IMPORTS, count=4)
    with pytest.raises(Paused, match="No module named 'lacking'"):
        go_on(experiment, server)
    write(mend)
    with pytest.raises(Paused), experiment.resume(server=server.url, allow_commands=True) as run:
        run.pause("a break")
    write({"notes.md": "x"})
    go_on(experiment, server)
    assert told(ledger) == ["frozen"] * 4 and audited(ledger, experiment).faults == []
    assert "code was changed after the freeze" in cautions(ledger)


def test_a_named_file_outside_the_folder_is_frozen_and_watched(ledger, server, tmp_path):
    write({(style := tmp_path / "elsewhere" / "style.txt"): "one"})
    experiment = frozen(ledger, "tell(open(sys.argv[1]).read())", [*PYTHON, str(style)])
    server.intercept = lambda _, body: len(body["messages"]) > 1 and write({style: "two"})
    with pytest.raises(Paused, match=r"style\.txt was written to"):
        go_on(experiment, server)
    server.intercept = None
    with pytest.raises(Refused, match="not as it was frozen"):
        go_on(experiment, server)
    write({style: "one"})
    go_on(experiment, server)
    assert told(ledger) == ["one"] * 2


def test_what_the_last_release_froze_runs_and_resumes_where_it_is(ledger, server, monkeypatch, project):
    with monkeypatch.context() as patch:
        patch.setattr("ledger_core.recording.freezing.RELEASE", "0.2.0")
        patch.setattr(
            "ledger_core.recording.config.Code", lambda *given: Code(*given[:-1], Standing("0.2.0", []))
        )
        experiment = frozen(ledger, "tell(os.getcwd())", ["env", "python3", "agent.py"])
    identity = recorded(ledger.folder, "experiment.frozen")[0]["identity"]
    code = {item["name"]: item["value"] for item in identity if item["subject"] == "code"}
    assert code == {"file 1 of lean": digest_of(code_files([Path("agent.py")]))}
    paused_after_one_question(experiment, server)
    go_on(experiment, server)
    assert told(ledger) == [str(project)] * 2 and audited(ledger, experiment).faults == []
