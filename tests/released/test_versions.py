"""Each version of the events stands beside the earlier ones, and none is mistaken for another."""

import hashlib
import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from ledger_core import Ledger, Refused
from ledger_core.release import RELEASE
from ledger_core.schema import codec
from ledger_core.schema.events import EventData
from ledger_core.schema.upcasts import UPCASTS
from tests.released.fixtures import AGENT, FORMAT_1
from tests.support.ledgers import answer_everything, finished_experiment, small_plan, sums
from tests.support.simulated_vllm import SimulatedVllm
from tests.support.specialists import perfect_reader, runner
from tests.support.witnesses import Cosigner

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("version", "digest"),
    [
        ("v1", "a9897451efca933e86f5ba2e45273a84df949f86448018634fab96e28596c352"),
        ("v2", "850f08ea8c3326f7b62757ffab6d8fdd03e0b486e14287c4b9871307f8e1d8b9"),
    ],
)
def test_a_released_version_is_never_edited(version, digest):
    files = sorted((ROOT / "ledger_core" / "schema" / version).glob("*.py"))
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    assert hashlib.sha256(text.encode()).hexdigest() == digest


def _descendants(model):
    return [each for child in model.__subclasses__() for each in (child, *_descendants(child))]


def test_each_type_has_its_own_model_and_an_old_one_has_a_lift():
    models = _descendants(EventData)
    assert {model.TYPE: model for model in models} == codec.TYPES and len(models) == len(codec.TYPES)
    for name, model in codec.TYPES.items():
        kind, version = name.split("/")
        assert (model in UPCASTS) == (f"{kind}/{int(version) + 1}" in codec.TYPES)


@pytest.mark.parametrize("novelty", ["experiment", "witness"])
@pytest.mark.slow
def test_the_released_reader_asks_for_a_newer_release(lab, tmp_path, command, novelty):
    archive = subprocess.run(["git", "archive", "219b0d1", "ledger_core"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history, so the released reader is not at hand")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "released", filter="data")
    # It would check a long batch with PyNaCl, which is no longer installed.
    start = (
        "import ledger_core.chain.line as l, ledger_core.__main__ as m; l._WORTH_A_THREAD = 10**9; m.main()"
    )

    def verify():
        command = [sys.executable, "-c", start, "verify", lab]
        return subprocess.run(command, cwd=tmp_path / "released", capture_output=True, text=True)

    text = (lab / "checkpoint").read_text(encoding="utf-8")
    (lab / "witnessed").mkdir()
    (lab / "witnessed" / "kept.cosigned").write_bytes((text + Cosigner().line(text)).encode())
    assert verify().returncode == 0
    if novelty == "witness":
        command("witness", "add", Cosigner().key, "http://127.0.0.1", lab)
    else:
        finished_experiment(lab, small_plan(name="new"), sums(start=100), audit=False)
    done = verify()
    assert done.returncode == 2 and "needs a newer release" in done.stderr


def test_an_experiment_frozen_before_the_upgrade_runs_after_it(lab, tmp_path):
    (tmp_path / "other.py").write_text("x = 1")
    with Ledger(lab) as ledger:
        experiment = ledger.experiment("frozen")
        with pytest.raises(Refused, match="not as it was frozen"), experiment.run(code=tmp_path / "other.py"):
            pass
        with experiment.run(code=AGENT) as run:
            answer_everything(run)
        verdict = experiment.conclude()
    # It runs under rule 3, by which four questions carry no margin under 1 - 0.05 ** (1 / 4), or 53 points.
    assert (verdict.label, verdict.disagreements) == ("UNINFORMATIVE", [])
    assert "lean scored 100.0% and base 100.0%" in verdict.reason
    assert any(f"Release 0.1.0 froze it and release {RELEASE} ran it" in each for each in verdict.checked)


@pytest.mark.slow
def test_so_do_the_specialists_but_not_on_another_server(lab, command):
    with SimulatedVllm(answer=perfect_reader, version="0.99") as vllm:
        words = ("run", FORMAT_1 / "specialists.toml", "--ledger", lab, "--server", vllm.url)
        with pytest.raises(Refused, match="server version was frozen as"):
            runner(*words)
        vllm.version = "0.32.0"
        runner(*words)
    shown = command("export", "experiments", lab, "--experiment", "specialists", "--json").out
    assert '"stage": "audited"' in shown and "NOT EVALUABLE" not in shown
