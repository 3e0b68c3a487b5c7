"""The ledgers that ship with the project. Every release must read them just as they were signed."""

from pathlib import Path

import pytest

from ledger_core import FileSize, estimate, read_experiment, read_plan
from ledger_core.designs.specialists.generator import generate
from ledger_core.reading.calibration import calibration_of
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.shipped import SHIPPED
from ledger_core.recording.plans import readings_of
from ledger_core.render.decision import decision
from ledger_core.render.screen import screen

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
EVENTS = ROOT / "events"
PILOTS = LABELS = {"pilot-010": "SUPPORTED", "pilot-011": "UNINFORMATIVE", "pilot-012": "NOT SUPPORTED"}
ROOT_HASHES = {
    "reference": "tgUc3+85IrDF+gc6CtsRdyKzQ7qNOQlqjkCF67ubPp0=",
    "reference-2": "PX/5rrkQcp2fviNBbDO5dRhGf64u1zhE2Q1HTTJJc44=",
    "reference-2-lost": "bHT91IuHeEFbQgnSRHgjxqlXMunGSD/oArqjfZpqKaU=",
    "study": "0PR1rZYgj51bV5owlwGixz5o+sIiyxMoAV07xmBR1CA=",
}
README, MANUAL = ((ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/pilots.md"))


@pytest.fixture(scope="module")
def library():
    return LedgerSet(EVENTS).refresh()


def section_of(name):
    (section,) = (part for part in MANUAL.split("\n## ") if part.startswith(f"Pilot {name[-3:]}"))
    return section


def estimated(library, name, calibration):
    """Each arm's estimated tokens over its measured ones, given the run's own files and questions."""
    view = library.find(name)
    sizes = [FileSize(file.rows, file.bytes) for file in view.data.files]
    stream = [question.files for question in view.data.questions]
    arms = estimate(calibration_of(library.find(calibration)), sizes, stream).arms
    return {arm: arms[arm].processed_tokens / real.totals.processed_tokens for arm, real in view.arms.items()}


@pytest.mark.parametrize("name", SHIPPED)
def test_it_is_unchanged_and_the_readme_has_its_length_and_key(library, name):
    (verification,) = (ledger.verification for ledger in library.ledgers if ledger.name == name)
    _, length, root_hash, *_ = verification.checkpoint.split()
    assert root_hash == ROOT_HASHES[name] and verification.size == int(length)
    assert verification.sealed == (name in ("reference", "study"))
    assert f"| `{name}` | {int(length):,} | `{verification.owner}` |" in README


def test_a_win_over_a_generalist_held_to_one_slot_is_not_given_as_advice(library):
    follows = decision(library.find("pilot-010"))["follows"]
    assert follows == "S passed every check, but only against a generalist held to one cache slot."


def test_the_manuals_screen_is_what_show_prints(library):
    shown = "\n".join(line.rstrip() for line in screen(decision(library.find("smaller-model"))))
    assert shown in (ROOT / "docs/decision.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PILOTS)
def test_the_manual_gives_the_ledgers_figures(library, name):
    view = library.find(name)
    assert not view.disagreements and view.recorded_label is None
    assert view.label == LABELS[name]
    (row,) = (line for line in README.split("\n") if line.startswith(f"| {name[-3:]} |"))
    section = section_of(name)
    assert row.endswith(f"| {view.label} |") and f"**{view.label}.**" in section
    for arm, figures in view.arms.items():
        tokens = f"{figures.totals.processed_tokens:,}"
        assert tokens in row and f"| {arm} | {tokens} |" in section


def test_the_manual_gives_pilot_012s_prices_estimates_and_scores(library):
    view = library.find("pilot-012")
    estimates = {each.arm: float(each.estimate) for each in view.plan.predictions if each.arm}
    for arm, figures in view.arms.items():
        price, right = float(figures.totals.price), figures.totals.correct
        error = estimates[arm] / price - 1
        cells = f"| {price:.4f} | {estimates[arm]:.4f} | {error:+.1%} | {right} of 300 |"
        assert cells in section_of("pilot-012")


def test_pilot_012s_reason_does_not_stop_at_the_weaker_generalist(library):
    assert library.find("pilot-012").reason.endswith(
        " Also failed: S took 2.09 times G-rows's price, for this stream of questions only; S got 223 of 300 "
        "right and G-rows 300, a difference between −30.0 and −21.7 points."
    )
    assert "Also" not in library.find("pilot-011").reason


def test_pilot_012_owns_up_to_its_lost_start(library):
    lost, view = library.find("reference-2-lost/pilot-012"), library.find("pilot-012")
    assert lost.label is None and lost.data == view.data
    assert lost.plan.model_dump(exclude={"background"}) == view.plan.model_dump(exclude={"background"})
    (caution,) = (caution for caution in view.cautions if caution.kind == "attempts")
    assert "attempt 2 of 2" in caution.text


@pytest.mark.parametrize("name", PILOTS)
def test_its_plan_and_data_can_still_be_made_again(library, name):
    published = read_experiment(name, EVENTS / library.find(name).ledger)
    plan = read_plan(ROOT / "experiments" / f"{name}.toml")
    *_, as_signed = readings_of(plan, published.plan, 2 if name == "pilot-012" else 1)
    assert as_signed.model_dump(exclude={"extends"}) == published.plan.model_dump(exclude={"extends"})
    assert generate(plan.corpus, len) == published.data


@pytest.mark.parametrize("name", ["pilot-010", "pilot-011"])
def test_the_estimator_is_within_two_percent_on_its_calibrations_own_shape(library, name):
    assert list(estimated(library, name, name).values()) == pytest.approx(
        [1] * len(library.find(name).arms), rel=0.02
    )


def test_the_estimator_is_as_far_off_on_another_contract_and_model_as_the_manual_says(library):
    errors = {arm: f"{ratio - 1:.0%}" for arm, ratio in estimated(library, "pilot-012", "pilot-010").items()}
    assert errors["S"] == errors["S0"]
    said = "{G-whole} too high for G-whole, {G-rows} for G-rows and {S} for S and S0".format_map(errors)
    assert said in (ROOT / "docs/specialists.md").read_text(encoding="utf-8")


def test_it_can_be_repeated_from_anywhere(tmp_path):
    assert read_experiment("reference/pilot-010", tmp_path / "events").plan.corpus.seed == 10
