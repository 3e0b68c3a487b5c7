import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.ledgers import published
from tests.support.real_vllm import MODEL
from tests.support.simulated_vllm import SimulatedVllm

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).parents[2] / "examples" / "two_prompts.py"


def run_example(url, folder):
    environment = {**os.environ, "PYTHONPATH": str(EXAMPLE.parents[1])}
    done = subprocess.run(
        [sys.executable, EXAMPLE, url], cwd=folder, capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_reaches_a_label_and_keeps_its_texts_private(tmp_path):
    def add(messages):
        return str(sum(map(int, re.findall(r"\d+", messages[-1]["content"]))))

    with SimulatedVllm(answer=add, model=MODEL) as vllm:
        assert run_example(vllm.url, tmp_path).startswith("SUPPORTED: ")
    assert "careful calculator" not in published(tmp_path / "events")


def test_importing_the_library_loads_no_page_frames_or_model():
    script = (
        "import sys, ledger_core; ledger_core.Ledger, ledger_core.estimate;"
        "print(*{'streamlit', 'pandas', 'altair', 'torch'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
