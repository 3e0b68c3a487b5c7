import pytest

from tests.support.ledgers import recorded


@pytest.fixture
def said(command):
    def run(*words, status=0):
        done = command(*words)
        assert done.status == status, done.err
        assert "Traceback" not in done.err
        return done.out + done.err

    return run


def test_a_plan_from_template_to_withdrawal(said, tmp_path):
    plan, folder = tmp_path / "plan.toml", tmp_path / "events" / "lab"
    said("template", plan)
    assert "exists" in said("template", plan, status=1)
    assert "75% if they disagree on 10%" in said("check", plan, "--questions", 40)
    assert "Preregistered lab/terse-prompt" in said("preregister", plan, "--ledger", folder)
    plan.write_text(plan.read_text().replace("0.15 ", "0.2 "))
    said("amend", plan, "--reason", "More power", "--ledger", folder)
    said("annotate", "lab/terse-prompt", folder.parent, "--note", "No GPU yet")
    assert "is preregistered" in said("analyse", "terse-prompt", folder, status=1)
    said("withdraw", "terse-prompt", folder, "--reason", "No GPU")
    assert recorded(folder, "experiment.amended")[0]["plan"]["rule"]["quality"][0]["margin"] == "0.2"
    assert recorded(folder, "experiment.withdrawn") == [{"reason": "No GPU"}]


def test_an_unreadable_plan_exits_2_and_cannot_redraw_the_terminal(said, tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text('"\\u001b[2J" = 1')
    assert "\\x1b[2J: unknown key" in said("preregister", plan, "--ledger", tmp_path / "lab", status=2)
    assert not (tmp_path / "lab").exists()
