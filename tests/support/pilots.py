"""The real runner on a simulated vLLM whose model looks every quoted name up."""

import os
import re
import zlib

import pytest
import tomli_w
from filelock import FileLock

from ledger_core.reading.ledgers import LedgerSet
from runner.cli.run import run
from tests.support.forgery import forge
from tests.support.simulated_vllm import MODEL, SimulatedVllm
from tests.support.specialists import LOOKUP

ONE_SLOT = {"name": "G", "kind": "generalist", "cache": "previous"}
WHOLE_CACHE = {"name": "G-whole", "kind": "generalist", "cache": "everything"}
SPECIALISTS = [
    {"name": "S", "kind": "specialists", "cache": "everything"},
    {"name": "S0", "kind": "specialists", "cache": "nothing"},
]


def look_up(messages):
    """Wrong for about one name in sixteen."""
    prompt = messages[-1]["content"]
    names = re.findall(r'"(.*?)"', prompt.rpartition("Question:")[2])
    rows = [re.search(f"^{name}, .*", prompt, re.MULTILINE) for name in names]
    said = [row[0] if zlib.crc32(row[0].encode()) % 16 else row[0][:-3] + "000" for row in rows if row]
    return "\n".join(said) or "ok"


def pilot_plan(name, *, whole_cache=False, extends=(), **corpus):
    baseline = WHOLE_CACHE if whole_cache else ONE_SLOT
    pair = {"arm": "S", "baseline": baseline["name"]}
    return {
        "name": name,
        "question": "Do persistent specialists process fewer tokens than one retrieving generalist"
        + (
            " that keeps the whole cache?"
            if whole_cache
            else ", at the same quality and with loading charged?"
        ),
        "grader": "numbers",
        "extends": list(extends),
        "model": {"name": MODEL, "revision": "r1"},
        "server": {"kind": "vllm"},
        "agents": {"window": 2048},
        "corpus": {"seed": 3, "files": 8, "rows": 40, "questions": 40, "two_file_share": 0.25, **corpus},
        "arms": [ONE_SLOT, *SPECIALISTS, *[WHOLE_CACHE, LOOKUP] * whole_cache],
        "rule": {
            "cost": {**pair, "pass_at_most": 0.5, "fail_above": 0.9},
            "quality": {**pair, "margin": 0.15},
            "floor": {"arm": baseline["name"], "at_least": 0.5},
            "isolation": {"arm": "S0", "baseline": baseline["name"], "at_least": 0.9},
        },
        "predictions": [{"figure": "ratio", **pair, "high": 0.45}, {"figure": "label", "label": "SUPPORTED"}],
    }


def run_pilot(folder, plan, answer=look_up):
    plan_file = folder.parent / f"{plan['name']}.toml"
    plan_file.parent.mkdir(parents=True, exist_ok=True)
    plan_file.write_text(tomli_w.dumps(plan), encoding="utf-8")
    with SimulatedVllm(answer=answer, block_size=32) as vllm:
        run(plan_file, folder, [vllm.url])


def run_first_pilot(folder):
    """Eight equal files and 40 questions."""
    run_pilot(folder, pilot_plan("pilot-010"))


def run_two_pilots(folder):
    """The second has five uneven files, 130 questions, and two stronger generalists."""
    run_first_pilot(folder)
    shape = {"seed": 4, "files": 5, "rows": [18, 29, 41, 52, 66], "questions": 130}
    run_pilot(folder, pilot_plan("pilot-011", whole_cache=True, extends=["pilot-010"], **shape))


def _built_once(tmp_path_factory, build):
    """The first worker that needs these ledgers builds them, for all."""
    base = tmp_path_factory.getbasetemp()
    events = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / build.__name__
    with FileLock(events.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
        if not events.exists():
            patch.setenv("SCIENCE_ENGINE_HOME", str(tmp_path_factory.mktemp("pilots-home")))
            for name in ("SCIENCE_ENGINE_STORE", "SCIENCE_ENGINE_TSA_URL"):
                patch.delenv(name, raising=False)
            build(events / "reference")
    return events


@pytest.fixture(scope="session")
def pilots(tmp_path_factory):
    """A folder of ledgers whose `reference` holds the two pilots. Copy it before changing it."""
    return _built_once(tmp_path_factory, run_two_pilots)


@pytest.fixture(scope="session")
def pilot(tmp_path_factory):
    """The first pilot alone, which takes a fifth of the time."""
    return LedgerSet(_built_once(tmp_path_factory, run_first_pilot)).refresh().find("pilot-010")


@pytest.fixture(scope="session")
def library(pilots):
    return LedgerSet(pilots).refresh()


@pytest.fixture
def shipped(tmp_path_factory, monkeypatch, nothing_shipped):
    """A small stand-in for the ledger that comes with the package."""
    folder = tmp_path_factory.mktemp("package") / "reference"
    for name in ("pilot-010", "pilot-011"):
        forge(folder, name=name, questions=4)
    monkeypatch.setattr("ledger_core.reading.shipped.HOMES", (folder / "absent", folder.parent))
    return folder


@pytest.fixture(autouse=True)
def nothing_shipped(monkeypatch):
    """Hides the project's own ledger, which the estimator and the page would fall back to."""
    monkeypatch.setattr("ledger_core.reading.shipped.HOMES", ())
