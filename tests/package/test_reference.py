"""The sealed ledger that ships with the project. Every release must read it just as it was signed."""

from pathlib import Path

import pytest

from ledger_core import FileSize, estimate, find_calibration, read_experiment, read_plan
from ledger_core.projections.library import Library
from runner.specialists.generator import generate

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "events" / "reference"
PILOTS = ("pilot-010", "pilot-011")
ROOT_HASH = "tgUc3+85IrDF+gc6CtsRdyKzQ7qNOQlqjkCF67ubPp0="


@pytest.fixture(scope="module")
def library():
    return Library(REFERENCE).refresh()


def test_it_is_sealed_unchanged_and_the_readme_has_its_key(library):
    verification = library.ledgers[0].verification
    assert verification.sealed and verification.checkpoint.split()[2] == ROOT_HASH
    assert verification.owner in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PILOTS)
def test_the_manual_gives_the_ledgers_figures(library, name):
    view = library.find(name)
    assert not view.disagreements and view.recorded_label is None
    for page in ("README.md", "docs/pilots.md"):
        text = (ROOT / page).read_text(encoding="utf-8")
        assert view.label in text
        assert all(f"{arm.totals.processed_tokens:,}" in text for arm in view.arms.values())


@pytest.mark.parametrize("name", PILOTS)
def test_its_plan_and_data_can_still_be_made_again(name):
    published, plan = read_experiment(name, REFERENCE), read_plan(ROOT / "experiments" / f"{name}.toml")
    assert plan.model_dump(exclude={"extends"}) == published.plan.model_dump(exclude={"extends"})
    assert generate(plan.corpus, len) == published.data


@pytest.mark.parametrize("name", PILOTS)
def test_the_estimator_is_within_two_percent_on_a_real_runs_own_shape(library, name):
    view = library.find(name)
    sizes = [FileSize(file.rows, file.bytes) for file in view.data.files]
    arms = estimate(find_calibration(REFERENCE, name), sizes, [q.files for q in view.data.questions]).arms
    for arm, measured in view.arms.items():
        assert arms[arm].processed_tokens == pytest.approx(measured.totals.processed_tokens, rel=0.02)


def test_it_can_be_repeated_from_anywhere(tmp_path):
    assert read_experiment("reference/pilot-010", tmp_path / "events").plan.corpus.seed == 10
