"""What the page's estimator and a site's share."""

from collections.abc import Collection
from itertools import count
from typing import Any

from ledger_core.designs.specialists.estimator.arms import Prices
from ledger_core.designs.specialists.estimator.estimate import Estimate
from ledger_core.designs.specialists.estimator.plans import ready_plan
from ledger_core.designs.specialists.generator import MOST_ROWS
from ledger_core.render.chart import Crossing

LARGEST_WINDOW = 100_000_000
DEAREST = 1e6
USUAL_FILES, USUAL_ROWS, USUAL_WINDOW = 8, 40, 2048
"""The address leaves out a value that is its widget's default, so no default may follow the calibration."""
OWN_FILES = "my-files.txt"
FIRST_SEED = 1000
"""Clear of the small seeds that people choose, so that a ready plan repeats no experiment by chance."""


def crossing_of(result: Estimate) -> Crossing | None:
    question = result.pays_off_from(result.rival)
    return ("S", result.rival, question) if question else None


def offered_plan(
    result: Estimate, taken: Collection[str], prices: Prices | None, *, is_pasted: bool
) -> dict[str, Any] | None:
    """Under a name that is not `taken`. None if it would have to generate too many rows."""
    if not is_pasted and sum(file.rows for file in result.files) > MOST_ROWS:
        return None
    number = next(number for number in count(1) if f"estimate-{number}" not in taken)
    return ready_plan(
        result, f"estimate-{number}", FIRST_SEED + number, OWN_FILES if is_pasted else None, prices
    )
