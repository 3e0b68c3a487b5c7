"""Analysis after the fact: what fairer generalists would have cost, from the pilots' recorded token ids.

Usage: python -m benchmarks.pilots    (needs no model)
"""

from collections.abc import Iterator
from pathlib import Path

from ledger_core import paired_interval
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.hindsight import as_one_agent
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.terminal import say, table

LEDGER = Path(__file__).parents[1] / "events" / "reference"
RATES = (1, 0.1, 4)
"""For input, cached and output tokens."""


def price(pilot: ExperimentView, arm: str) -> float:
    totals = pilot.arms[arm].totals
    counts = (totals.prompt_tokens - totals.cached_tokens, totals.cached_tokens, totals.completion_tokens)
    return sum(count * rate for count, rate in zip(counts, RATES, strict=True))


def two_file_interval(pilot: ExperimentView, arm: str, baseline: str) -> tuple[float, float]:
    asked = {
        number
        for number, each in enumerate(pilot.data.questions if pilot.data else (), 1)
        if len(each.files) == 2
    }
    ours, theirs = (
        {answer.question for answer in pilot.arms[name].answers if answer.correct} & asked
        for name in (arm, baseline)
    )
    return paired_interval(*map(len, (ours & theirs, ours - theirs, theirs - ours, asked - ours - theirs)))


def report(first: ExperimentView, second: ExperimentView) -> Iterator[str]:
    rows = [["Pilot", "Through one shared cache", "Processed tokens", "S, as recorded", "Ratio"]]
    for pilot, arm in ((first, "G"), (first, "S"), (second, "G-whole"), (second, "G"), (second, "S")):
        cost, recorded = as_one_agent(pilot, arm), pilot.arms["S"].totals.processed_tokens
        rows.append([pilot.name, f"{arm}'s prompts", f"{cost:,}", f"{recorded:,}", f"{recorded / cost:.2f}"])
    yield from table(rows, str.rjust)
    yield ""
    yield f"{second.name}'s G-whole, as recorded: {second.arms['G-whole'].totals.processed_tokens:,}."
    yield f"S over G-whole by price: {price(second, 'S') / price(second, 'G-whole'):.2f}."
    low, high = two_file_interval(second, "S", "G-whole")
    yield f"S less G-whole on two-file questions: {100 * low:+.1f} to {100 * high:+.1f} points (90%)."


def main() -> None:
    with LedgerSet(LEDGER) as ledgers:
        ledgers.refresh()
        say(*report(ledgers.find("pilot-010"), ledgers.find("pilot-011")))


if __name__ == "__main__":
    main()
