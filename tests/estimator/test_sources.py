import json
import shutil

import pytest
from typer.testing import CliRunner

from ledger_core import Refused, estimate, find_calibration, read_files
from tests.support.commands import app
from tests.support.forgery import LIES, forge
from tests.support.ledgers import finished_experiment


def test_pilot_010_is_the_default_and_another_run_can_be_named(shipped):
    assert find_calibration(shipped).source == "reference/pilot-010"
    assert find_calibration(shipped, "pilot-011").source == "reference/pilot-011"


@pytest.mark.slow
def test_without_the_pilot_the_newest_sound_run_is_taken(tmp_path):
    forge(tmp_path / "lab", name="older")
    forge(tmp_path / "lab", name="newer")
    forge(tmp_path / "lab", LIES["wrong total"], name="forged")
    forge(tmp_path / "lab", name="unaudited", audit=False)
    assert find_calibration(tmp_path).source == "lab/newer"
    for name, why in (("forged", "NOT EVALUABLE"), ("unaudited", "not audited")):
        with pytest.raises(Refused, match=why):
            find_calibration(tmp_path, name)


def test_a_private_run_calibrates_from_its_public_counts(tmp_path):
    forge(tmp_path / "open")
    forge(tmp_path / "private", publish_texts=False)
    one, other = (find_calibration(tmp_path / name) for name in ("open", "private"))
    assert (one.prompt_costs, one.file_costs) == (other.prompt_costs, other.file_costs)


def test_with_no_run_it_estimates_nothing_and_says_why(tmp_path):
    finished_experiment(tmp_path / "lab", audit=False)
    with pytest.raises(Refused, match="no audited run of a generalist against persistent specialists"):
        find_calibration(tmp_path)


def test_the_shipped_ledger_stands_in_for_a_missing_path(tmp_path, shipped):
    assert find_calibration(tmp_path / "nowhere").source == "reference/pilot-010"


@pytest.mark.slow
def test_the_shipped_pilot_stays_the_default_beside_a_run_of_ones_own(tmp_path, shipped):
    forge(tmp_path / "lab", name="own")
    assert find_calibration(tmp_path).source == "reference/pilot-010"
    assert find_calibration(tmp_path, "own").source == "lab/own"


def test_the_shipped_ledger_does_not_hide_a_broken_copy_of_it(tmp_path, shipped):
    lines = shutil.copytree(shipped, tmp_path / "reference") / "000000.jsonl"
    lines.write_bytes(lines.read_bytes().replace(b"save tokens", b"lose tokens", 1))
    with pytest.raises(Refused, match="reference fails verification"):
        find_calibration(tmp_path)


@pytest.mark.slow
def test_the_command_gives_the_librarys_figures(shipped, tmp_path):
    file = tmp_path / "my files.txt"
    file.write_text("fruit\nred apple, 12\nripe pear, 7\n\ntools\nclaw hammer, 310\n")
    expected = estimate(find_calibration(shipped), [each.size for each in read_files(file)], 500)
    arguments = ["estimate", str(file), str(shipped), "--questions", "500"]

    document = json.loads(CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout)
    assert [(each["rows"], each["bytes"]) for each in document["files"]] == [(2, 26), (1, 16)]
    assert {name: arm["processed_tokens"] for name, arm in document["arms"].items()} == {
        name: arm.processed_tokens for name, arm in expected.arms.items()
    }

    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert printed.startswith("This is an estimate, not a run.")
    assert f"{expected.arms['S0'].processed_tokens:,}" in printed
    assert '  fruit: 2 rows; no header; the first is "red apple" = "12"' in document["read"]
    assert "\n".join(document["read"]) in printed
    assert f"science-engine submit '{file}' --questions 500" in printed
