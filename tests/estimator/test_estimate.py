from dataclasses import replace

import pytest

from ledger_core import BadInput, Corpus, FileSize, Prices, estimate
from ledger_core.designs.specialists.estimator.arms import drawn_streams
from ledger_core.designs.specialists.estimator.costs import whole_blocks
from ledger_core.designs.specialists.generator import generate
from ledger_core.reading.calibration import calibration_of
from tests.support.simulated_vllm import token_ids


@pytest.fixture(scope="module")
def calibration(pilot):
    return calibration_of(pilot)


def sizes(view):
    return [FileSize(file.rows, file.bytes) for file in view.data.files]


def counted(view):
    contents = (view.texts.read(file.content) for file in view.data.files)
    return [
        replace(size, tokens=len(token_ids(text))) for size, text in zip(sizes(view), contents, strict=True)
    ]


def stream(view):
    return [tuple(question.files) for question in view.data.questions]


def measured(view, figure=lambda arm: arm.totals.processed_tokens):
    return {name: figure(arm) for name, arm in view.arms.items()}


def estimated(result, view, figure="processed_tokens"):
    return {name: getattr(result.arms[name], figure) for name in view.arms}


@pytest.mark.parametrize("name", ["pilot-010", "pilot-011"])
@pytest.mark.slow
def test_a_runs_own_shape_and_stream_give_its_figures_within_two_percent(library, name):
    view = library.find(name)
    result = estimate(calibration_of(view), sizes(view), stream(view))
    assert estimated(result, view) == pytest.approx(measured(view), rel=0.02)
    assert estimated(result, view, "held_tokens") == pytest.approx(
        measured(view, lambda arm: arm.held_tokens), rel=0.02
    )
    assert estimated(result, view, "loading_tokens") == measured(view, lambda arm: arm.totals.loading_tokens)
    assert result.break_even["G"] == pytest.approx(view.crossing("S", "G"), abs=1)


def test_a_runs_own_files_and_count_are_given_its_own_stream(pilot, calibration):
    files = sizes(pilot)
    assert (
        estimate(calibration, files, 40).arms
        == estimate(calibration, files, stream(pilot)).arms
        == estimate(calibration, sizes(pilot), stream(pilot)).arms
    )


@pytest.mark.parametrize("files", [sizes, counted])
@pytest.mark.slow
def test_equal_files_predict_uneven_ones_within_five_percent(library, calibration, files):
    other = library.find("pilot-011")
    result = estimate(calibration, files(other), stream(other))
    assert set(other.arms) == set(result.arms)
    assert estimated(result, other) == pytest.approx(measured(other), rel=0.05)


def test_the_frame_is_told_from_the_files_though_they_are_of_one_size(pilot, calibration):
    expected = [file.tokens for file in counted(pilot)]
    assert [file.tokens for file in calibration.files] == pytest.approx(expected, abs=1)


@pytest.mark.slow
def test_a_shape_gives_the_same_figures_every_time_and_the_mean_of_the_runners_streams(calibration):
    files = [calibration.usual_file(rows) for rows in (20, 40, 60)]
    result = estimate(calibration, files, 30, two_file_share=0.3)
    assert result == estimate(calibration, files, 30, two_file_share=0.3)
    drawn = (
        generate(Corpus(seed=seed, files=3, rows=[2], questions=30, two_file_share="0.3"), len)
        for seed in range(100, 250)
    )
    each = [estimate(calibration, files, [asked.files for asked in data.questions]) for data in drawn]
    for name, arm in result.arms.items():
        mean = sum(one.arms[name].processed_tokens for one in each) / len(each)
        assert arm.processed_tokens == pytest.approx(mean, rel=0.03)


@pytest.mark.parametrize(
    ("files", "questions", "share", "pairs"), [(3, 10, 0.25, 3), (2, 7, 1, 7), (1, 9, 0.5, 0)]
)
def test_drawn_streams_hold_the_exact_share(files, questions, share, pairs):
    for drawn in drawn_streams(files, questions, share):
        assert sum(len(set(asked)) == 2 for asked in drawn) == pairs


def test_a_load_shares_nothing_past_its_file(calibration):
    costs = calibration.prompt_costs
    one_short_of_a_block = FileSize(40, 700, 20 * costs.block - 1 - costs.before_files)
    first, second = (
        estimate(calibration, [one_short_of_a_block], [(0,)] * count).arms["S"].cached_tokens
        for count in (1, 2)
    )
    assert (first, second - first) == (19 * costs.block, 20 * costs.block)


def test_reuse_comes_in_whole_blocks():
    assert [whole_blocks(tokens, 0, 32) for tokens in (31, 32, 95)] == [0, 32, 64]
    assert whole_blocks(63.5, 3, 32) == pytest.approx(48)
    assert whole_blocks(80, 2, 32) == pytest.approx(64)


def test_prices_weigh_each_kind_of_token(calibration):
    for arm in estimate(
        calibration, [FileSize(30, 500)] * 3, [(0,), (1, 2)], prices=Prices(2, 0.5, 10)
    ).arms.values():
        fresh = arm.prompt_tokens - arm.cached_tokens
        assert arm.price * 1e6 == pytest.approx(
            2 * fresh + arm.cached_tokens / 2 + 10 * arm.completion_tokens, abs=15
        )


def test_it_does_not_say_that_specialists_save_where_a_simpler_agent_saves_more(pilot, calibration):
    assert "G-rows" not in pilot.arms
    result = estimate(calibration, [calibration.usual_file(40)] * 8, 40)
    assert result.break_even["G"] and result.break_even["G-rows"] is None
    assert result.as_json()["cheapest_generalist"] == "G-rows"
    said = result.lines()
    assert said[said.index(result.verdicts()[0]) - 1].startswith("Specialists save no tokens here: a simpler")
    assert "one mean row in place of each file" in said[1]


def test_it_says_so_where_specialists_beat_every_generalist(calibration):
    costs = replace(calibration.prompt_costs, contract=calibration.prompt_costs.block * 3 + 31)
    files = [calibration.usual_file(400)] * 8
    result = estimate(replace(calibration, prompt_costs=costs), files, 4000, two_file_share=0.02)
    assert all(result.break_even.values())
    assert result.conclusion().startswith("Specialists process fewer tokens here than even the cheapest")
    assert "31 tokens of instructions past the last whole cache block" in result.conclusion()


def test_it_says_when_specialists_never_pay_off(calibration):
    result = estimate(calibration, [calibration.usual_file(40)] * 20, [(0,), (0,), (1,)])
    assert result.break_even == {"G": None, "G-whole": None, "G-rows": None}
    assert all("never pay off within 3 questions" in verdict for verdict in result.verdicts())


@pytest.mark.parametrize(
    ("rows", "row_bytes", "window", "says"),
    [
        ([40] * 8, 18, 2048, []),
        ([40, 150, 40], 18, 1024, ["File 2 does not fit the window of 1,024 tokens"]),
        ([60, 60], 18, 1024, ["The two largest files together do not fit"]),
        ([40, 40], 18, 4096, ["Everything fits the window"]),
        ([40] * 8, 50, 2048, ["its rows average 50 bytes"]),
        ([400] * 8, 18, 16384, ["one file has 400 rows, against 40"]),
    ],
)
def test_warnings(calibration, rows, row_bytes, window, says):
    files = [FileSize(count, count * row_bytes) for count in rows]
    warnings = estimate(calibration, files, [(0, 1)], window=window).warnings
    assert len(warnings) == len(says)
    assert all(words in warning for words, warning in zip(says, warnings, strict=True))


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"files": []}, "files"),
        ({"files": [FileSize(0, 0)]}, "file 1"),
        ({"questions": 0}, "questions"),
        ({"questions": 40_001}, "questions"),
        ({"questions": [(0,), (2,)]}, "question 2"),
        ({"questions": [(1, 1)]}, "question 1"),
        ({"two_file_share": 25}, "write 25% as 0.25"),
        ({"two_file_share": float("nan")}, "two-file share"),
        ({"window": 0}, "window"),
        ({"prices": Prices(1, -1, 1)}, "prices"),
    ],
)
def test_bad_input_is_named(calibration, changes, says):
    with pytest.raises(BadInput, match=says):
        estimate(calibration, **{"files": [FileSize(5, 90)] * 2, **changes})
