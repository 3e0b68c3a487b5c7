import subprocess
import sys

from tests.support.ledgers import recorded


def command(*words, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "ledger_core", *map(str, words)], capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def test_a_plan_from_template_to_withdrawal(tmp_path):
    plan, folder = tmp_path / "plan.toml", tmp_path / "events" / "lab"
    command("template", plan)
    assert "exists" in command("template", plan, status=1)
    assert "81% if they disagree on 10%" in command("check", plan, "--questions", 40)
    assert "Preregistered lab/terse-prompt" in command("preregister", plan, "--ledger", folder)
    plan.write_text(plan.read_text().replace("0.15 ", "0.2 "))
    command("amend", plan, "--reason", "More power", "--ledger", folder)
    command("annotate", "lab/terse-prompt", folder.parent, "--note", "No GPU yet")
    assert "is preregistered" in command("analyse", "terse-prompt", folder, status=1)
    command("withdraw", "terse-prompt", folder, "--reason", "No GPU")
    assert recorded(folder, "experiment.amended")[0]["plan"]["rule"]["quality"][0]["margin"] == "0.2"
    assert recorded(folder, "experiment.withdrawn") == [{"reason": "No GPU"}]


def test_an_unreadable_plan_exits_2_and_cannot_redraw_the_terminal(tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text('"\\u001b[2J" = 1')
    assert "\\x1b[2J: unknown key" in command("preregister", plan, "--ledger", tmp_path / "lab", status=2)
    assert not (tmp_path / "lab").exists()
