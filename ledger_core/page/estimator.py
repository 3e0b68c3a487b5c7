"""The estimator's section. Its widgets rerun this section alone, and keep their values in the address."""

import secrets
from typing import NamedTuple

import streamlit as st
import tomli_w

from ledger_core.designs.specialists.estimator.arms import ESTIMATED_ARMS, Prices
from ledger_core.designs.specialists.estimator.calibration import Calibration
from ledger_core.designs.specialists.estimator.estimate import Estimate, estimate
from ledger_core.designs.specialists.generator import MOST_ROWS
from ledger_core.designs.specialists.pasted import MOST_BYTES, MOST_FILES, FileSize
from ledger_core.errors import BadInput, LedgerError
from ledger_core.inputs import formats
from ledger_core.page.drawing import asset, draw
from ledger_core.page.widgets import IN_ADDRESS, hidden_unless
from ledger_core.reading.calibration import calibration_of, calibration_runs, why_no_calibration
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.shipped import ShownLedgers
from ledger_core.render.chart import spec, strokes
from ledger_core.render.estimator import (
    DEAREST,
    LARGEST_WINDOW,
    USUAL_FILES,
    USUAL_ROWS,
    USUAL_WINDOW,
    crossing_of,
    offered_plan,
)
from ledger_core.schema.plan import MOST_QUESTIONS, USUAL_QUESTIONS, USUAL_TWO_FILE_SHARE


class Shape(NamedTuple):
    files: list[FileSize]
    questions: int
    two_file_share: float
    window: int
    prices: Prices | None


def estimator_section(shown: ShownLedgers) -> None:
    with st.spinner("Checking the runs that the estimator takes its costs from"):
        runs = calibration_runs(shown)
    draw("estimator.opening", None if runs else why_no_calibration(shown))
    if runs:
        _estimator(shown, {view.id: view for view in runs})


@st.fragment
def _estimator(shown: ShownLedgers, runs: dict[str, ExperimentView]) -> None:
    with st.container():
        chosen = next(iter(runs))
        if len(runs) > 1:
            chosen = st.selectbox(
                "Take the costs from", list(runs), key="calibration", bind=IN_ADDRESS, width=320
            )
    try:
        view = runs[chosen]
        run = f"{view.id} {view.hash} {[arm.totals for arm in view.arms.values()]}"
        calibration = _calibration(run, view)
        pasted = _pasted_sizes()
        shape = _shape(calibration, pasted)
        if pasted is None:
            raise BadInput("Mend the mistake that is named under the pasted text, or empty the box.")
        result = _estimate(run, calibration, shape)
    except LedgerError as error:
        draw("parts.notice", "Nothing can be estimated", error)
        return
    with st.container(key="estimate"):
        st.vega_lite_chart(
            spec(ESTIMATED_ARMS, result.curves, result.questions, crossing_of(result), result.measure),
            width="stretch",
        )
        draw("estimator.result", result, strokes(ESTIMATED_ARMS))
        _offer_plan(shown, result, shape.prices, is_pasted=bool(pasted))


@st.cache_resource(max_entries=20, show_spinner=False)
def _calibration(run: str, _view: ExperimentView) -> Calibration:
    return calibration_of(_view)


@st.cache_resource(max_entries=100, show_spinner=False)
def _estimate(run: str, _calibration: Calibration, shape: Shape) -> Estimate:
    return estimate(_calibration, **shape._asdict())


def _pasted_sizes() -> list[FileSize] | None:
    """None while the text has a mistake, which only the browser can name."""
    box = st.components.v2.component("pasted_files", html=asset("paste.html"), js=asset("paste.js"))
    limits = {"mostBytes": MOST_BYTES, "mostFiles": MOST_FILES, "mostLines": formats.MOST_ROWS}
    sizes = box(key="pasted", data=limits, default={"sizes": []}, on_sizes_change=lambda: None).get("sizes")
    draw("estimator.privacy", MOST_BYTES // 1_000_000, MOST_FILES)
    match sizes:
        case [*pairs] if all(
            isinstance(pair, list) and list(map(type, pair)) == [int, int] for pair in pairs
        ):
            return [FileSize(*pair) for pair in pairs]
    return None


def _shape(calibration: Calibration, pasted: list[FileSize] | None) -> Shape:
    cells = (cell for _ in range(3) for cell in st.columns(2, gap="medium"))

    def number(label: str, key: str, most: int, start: int, disabled: bool = False) -> int:
        return next(cells).number_input(label, 1, most, start, key=key, bind=IN_ADDRESS, disabled=disabled)

    files = number("Files", "files", MOST_FILES, USUAL_FILES, disabled=pasted != [])
    rows = number("Rows in a file", "rows", MOST_ROWS, USUAL_ROWS, disabled=pasted != [])
    questions = number("Questions", "questions", MOST_QUESTIONS, USUAL_QUESTIONS)
    window = number("Window, in tokens", "window", LARGEST_WINDOW, USUAL_WINDOW)
    share = next(cells).slider(
        "Questions on two files",
        0,
        100,
        round(100 * USUAL_TWO_FILE_SHARE),
        format="%d%%",
        key="two_files",
        bind=IN_ADDRESS,
    )
    with st.container():
        prices = _prices()
    return Shape(pasted or [calibration.usual_file(rows)] * files, questions, share / 100, window, prices)


def _prices() -> Prices | None:
    is_wanted = st.toggle("Add prices, for a million tokens", key="prices", bind=IN_ADDRESS)
    labels = {"input": "Input", "cached_input": "Cached input", "output": "Output"}
    columns = hidden_unless(is_wanted, "prices").columns(3)
    fresh, cached, output = (
        column.number_input(label, 0.0, DEAREST, None, step=0.01, format="%g", key=key, bind=IN_ADDRESS)
        for column, (key, label) in zip(columns, labels.items(), strict=True)
    )
    if not is_wanted:
        return None
    if fresh is None or cached is None or output is None:
        st.caption("Give all three prices. Where cached input is free, write 0.")
        return None
    return Prices(fresh, cached, output)


def _offer_plan(shown: ShownLedgers, result: Estimate, prices: Prices | None, *, is_pasted: bool) -> None:
    plan = offered_plan(result, {view.name for view in shown.experiments}, prices, is_pasted=is_pasted)
    if plan is None:
        draw("estimator.too_large", MOST_ROWS)
        return
    text = tomli_w.dumps(plan)
    draw("estimator.plan", plan, text, result.window)
    _download_button("The plan (TOML)", f"{plan['name']}.toml", text)
    draw("estimator.command", plan, shown.place_for_a_run())


def _download_button(label: str, name: str, text: str) -> None:
    """Streamlit's own gives the file that it was drawn with, and so misses a number that was just typed."""
    if st.button(label):
        st.session_state["plan_to_save"] = {"click": secrets.token_hex(8), "name": name, "text": text}
    save = st.components.v2.component("save_file", js=asset("save.js"))
    save(key="hidden_save", data=st.session_state.get("plan_to_save"))
