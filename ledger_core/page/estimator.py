"""The estimator's section. Its widgets rerun this section alone."""

import streamlit as st

from ledger_core.errors import LedgerError
from ledger_core.estimator.arms import ARMS, Prices
from ledger_core.estimator.calibration import Calibration
from ledger_core.estimator.estimate import Estimate, estimate
from ledger_core.estimator.pasted import MOST_BYTES, MOST_FILES, FileSize
from ledger_core.estimator.sources import Shelf, calibration_of
from ledger_core.page.chart import draw_chart, strokes
from ledger_core.page.markup import asset, draw
from ledger_core.projections.experiment import ExperimentView

FILE_STEPS = (*range(1, 17), 20, 24, 32, 48, 64, 100, 200, 500, 1000)
ROW_STEPS = (1, 2, 5, *range(10, 101, 5), 120, 150, 200, 300, 500, 1000, 2000, 5000)
QUESTION_STEPS = (*range(1, 11), *range(15, 51, 5), *range(60, 201, 10), 300, 500, 1000, 2000, 5000, 10_000)
WINDOW_STEPS = tuple(2**power for power in range(8, 21))


def estimator_section(shelf: Shelf) -> None:
    runs = shelf.calibration_runs()
    draw("estimator.opening", None if runs else shelf.why_no_calibration())
    if runs:
        _estimator({view.id: view for view in runs})


@st.fragment
def _estimator(runs: dict[str, ExperimentView]) -> None:
    with st.container():
        chosen = next(iter(runs))
        if len(runs) > 1:
            chosen = st.selectbox("Take the costs from", list(runs), key="calibration", width=320)
    try:
        run = _identity(runs[chosen])
        calibration = _calibration(run, runs[chosen])
        files, questions, share, window = _shape(calibration, _pasted_sizes())
        result = _estimate(run, calibration, files, questions, share, window, _prices())
    except LedgerError as error:
        draw("parts.notice", "Nothing can be estimated", error)
        return
    question = result.break_even["G"]
    curves = {name: arm.cumulative for name, arm in result.arms.items()}
    draw_chart(ARMS, curves, result.questions, ("S", "G", question) if question else None)
    draw("estimator.result", result, strokes(ARMS))


def _identity(view: ExperimentView) -> str:
    return f"{view.id} {view.hash} {[arm.totals for arm in view.arms.values()]}"


@st.cache_resource(max_entries=20, show_spinner=False)
def _calibration(run: str, _view: ExperimentView) -> Calibration:
    return calibration_of(_view)


@st.cache_resource(max_entries=100, show_spinner=False)
def _estimate(
    run: str,
    _calibration: Calibration,
    files: list[FileSize],
    questions: int,
    share: float,
    window: int,
    prices: Prices | None,
) -> Estimate:
    return estimate(_calibration, files, questions, two_file_share=share, window=window, prices=prices)


def _pasted_sizes() -> list[FileSize]:
    box = st.components.v2.component("pasted_files", html=asset("paste.html"), js=asset("paste.js"))
    limits = {"mostBytes": MOST_BYTES, "mostFiles": MOST_FILES}
    sizes = box(key="pasted", data=limits, default={"sizes": []}, on_sizes_change=lambda: None).get("sizes")
    draw("estimator.privacy", MOST_BYTES // 1_000_000, MOST_FILES)
    match sizes:
        case [*pairs] if all(
            isinstance(pair, list) and list(map(type, pair)) == [int, int] for pair in pairs
        ):
            return [FileSize(*pair) for pair in pairs]
    return []


def _shape(calibration: Calibration, pasted: list[FileSize]) -> tuple[list[FileSize], int, float, int]:
    def slider(label: str, steps: tuple[int, ...], start: int, disabled: bool = False) -> int:
        options = sorted({*steps, start})
        return st.select_slider(
            label, options, start, format_func="{:,}".format, key=label, disabled=disabled
        )

    cells = [cell for _ in range(3) for cell in st.columns(2, gap="medium")]
    with cells[0]:
        count = slider("Files", FILE_STEPS, len(calibration.files), bool(pasted))
    with cells[1]:
        rows = slider("Rows in a file", ROW_STEPS, calibration.usual_rows, bool(pasted))
    with cells[2]:
        questions = slider("Questions", QUESTION_STEPS, 40)
    share = cells[3].slider("Questions on two files", 0, 100, 25, format="%d%%", key="two-file share")
    with cells[4]:
        window = slider("Window, in tokens", WINDOW_STEPS, calibration.window)
    return pasted or [calibration.usual_file(rows)] * count, questions, share / 100, window


def _prices() -> Prices | None:
    if not st.toggle("Add prices, for a million tokens"):
        return None
    fresh, cached, output = (
        column.number_input(label, 0.0, 1e6, None, step=0.01, format="%.4f")
        for column, label in zip(st.columns(3), ("Input", "Cached input", "Output"), strict=True)
    )
    if fresh is None or cached is None or output is None:
        st.caption("Give all three prices. Where cached input is free, write 0.")
        return None
    return Prices(fresh, cached, output)
