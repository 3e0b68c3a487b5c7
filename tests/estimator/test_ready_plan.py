import pytest

from ledger_core import Prices, estimate, read_plan
from ledger_core.designs.specialists.estimator.plans import ready_plan
from ledger_core.designs.specialists.generator import generate
from ledger_core.reading.calibration import calibration_of
from runner.servers.opening import open_server
from runner.specialists.dry_run import dry_run
from tests.support.simulated_vllm import SimulatedVllm

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("files", "rows", "share"), [(3, 200, 0.25), (3, 90, 1), (2, 250, 0), (1, 150, 0.5)])
def test_the_window_that_it_asks_for_is_enough_and_not_much_more(pilot, files, rows, share):
    calibration = calibration_of(pilot)
    shape = calibration, [calibration.usual_file(rows)] * files, 12
    result = estimate(*shape, two_file_share=share, window=512)
    assert f"It would need about {result.window_needed:,}." in result.warnings[0]
    again = estimate(*shape, two_file_share=share, window=result.window_needed)
    assert not [warning for warning in again.warnings if "not fit" in warning]

    plan = read_plan(ready_plan(result, "trial", 7, None, None))
    data = generate(plan.corpus, len)
    assert [file.rows for file in data.files] == [rows] * files
    assert sum(len(question.files) == 2 for question in data.questions) == result.two_file_questions
    with SimulatedVllm(block_size=32) as vllm, open_server(plan, vllm.url, None) as server:
        used = dry_run(plan, data, server).longest_prompt + plan.agents.reply_tokens
    assert used <= plan.agents.window == result.window_needed <= 1.2 * used


def test_with_prices_the_verdict_and_the_plan_are_about_money(pilot):
    calibration, prices = calibration_of(pilot), Prices(1, 1, 1)
    files = [calibration.usual_file(40)] * 8
    tokens, priced = estimate(calibration, files), estimate(calibration, files, prices=prices)
    assert f"pay off from question {tokens.break_even['G']}, in processed tokens" in tokens.verdicts()[0]
    assert priced.arms["S"].price > priced.arms["G"].price
    assert "never pay off within 40 questions, at these prices" in priced.verdicts()[0]
    assert priced.curves["S"][-1] == priced.arms["S"].price
    assert priced.as_json()["break_even_in_price"]["G"] is None
    assert priced.break_even == tokens.break_even

    free_cache = estimate(calibration, files, prices=Prices(1, 0, 1))
    assert free_cache.pays_off_from("G") == tokens.break_even["G"]
    plan = read_plan(ready_plan(priced, "trial", 7, None, Prices(1, 0.00001, 1)))
    assert (plan.rule.cost[0].measure, plan.prices[0].cached_input) == ("price", "0.00001")


def test_many_files_and_one_question_take_few_streams(pilot):
    calibration = calibration_of(pilot)
    assert estimate(calibration, [calibration.usual_file(40)] * 1000, 1).streams == 20
