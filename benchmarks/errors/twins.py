"""Two identical arms on one cache, so that whichever is second at a question gets its prompt nearly free."""

from collections.abc import Iterator, Sequence
from random import Random

from benchmarks.errors.simulated_run import ARM, ARMS, BASELINE, Reply, default_plan, is_supported
from benchmarks.intervals import RUNS, SIZES, percentages, verdict
from ledger_core.rules.order import shuffled

PLAN = default_plan(pass_at_most=1, has_prices=True)
VARIED_RUNS, VARIED_SIZE = 1000, 40
_PROMPT = 2000
Order = Sequence[tuple[str, int]]
"""Each answer's arm and question."""


def as_shuffled(seed: str, questions: int) -> Order:
    return [(arm, question or 0) for arm, question, _ in shuffled(PLAN, seed, ARMS, questions)]


def in_turn(questions: int) -> Order:
    return [(arm, question) for arm in (BASELINE, ARM) for question in range(1, questions + 1)]


def replies(order: Order, random: Random | None = None) -> list[Reply]:
    """With `random`, the lengths of prompts and replies vary."""
    run, prompts = [], dict[int, int]()
    for arm, question in order:
        cached = prompts.get(question, 0)
        prompts.setdefault(question, random.randint(_PROMPT // 2, _PROMPT * 2) if random else _PROMPT)
        run.append(Reply(arm, question, prompts[question], cached, random.randint(1, 100) if random else 0))
    return run


def luck(order: Order) -> int:
    """How often the arm went second. At the first question it gains nothing, since it pays for warming."""
    return [arm for arm, _ in order[3::2]].count(ARM)


def error_on_equal_prompts(questions: int, runs: int) -> float:
    """Here the label depends on the luck alone, so the rule is applied once for each amount of it."""
    verdicts, wrong = dict[int, bool](), 0
    for seed in map(str, range(runs)):
        order = as_shuffled(seed, questions)
        if luck(order) not in verdicts:
            verdicts[luck(order)] = is_supported(PLAN, replies(order), seed)
        wrong += verdicts[luck(order)]
    return wrong / runs


def error_on_varied_prompts(questions: int, runs: int, *, is_shuffled: bool) -> float:
    random, wrong = Random(questions), 0
    for seed in map(str, range(runs)):
        order = as_shuffled(seed, questions) if is_shuffled else in_turn(questions)
        wrong += is_supported(PLAN, replies(order, random), seed)
    return wrong / runs


def rows() -> Iterator[str]:
    yield "Twin arms on a shared cache: % of runs that show a saving in price"
    rates = [error_on_equal_prompts(questions, RUNS) for questions in SIZES]
    sizes = " / ".join(map(str, SIZES))
    yield f"Shuffled, equal prompts ({RUNS:,} runs, n = {sizes}): {percentages(rates)}{verdict(rates)}"
    for name, is_shuffled in (("Shuffled", True), ("In turn", False)):
        rates = [error_on_varied_prompts(VARIED_SIZE, VARIED_RUNS, is_shuffled=is_shuffled)]
        how = f"{VARIED_RUNS:,} runs, n = {VARIED_SIZE}"
        yield f"{name}, varied prompts ({how}): {percentages(rates)}{verdict(rates)}"
