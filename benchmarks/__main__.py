"""Usage: python -m benchmarks [NAME...]"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks import agents, appends, calls, checker, errors, inspect_task, intervals, page, reading

BENCHMARKS: dict[str, Callable[[Path], Iterable[object]]] = {
    "call": calls.rows,
    "inspect": inspect_task.rows,
    "append": appends.rows,
    "start": reading.start_rows,
    "scaling": reading.scaling_rows,
    "verify": reading.verify_rows,
    "open": appends.opening_rows,
    "show": reading.show_rows,
    "history": agents.history_rows,
    "timing": agents.timing_rows,
    "reply": agents.reply_rows,
    "page": page.rows,
    "checker": checker.rows,
    "interval": intervals.speed_rows,
    "errors": errors.rows,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"no benchmark is named {', '.join(sorted(unknown))}; there are {', '.join(BENCHMARKS)}")
    logging.getLogger("ledger_core.recording.own_ledger").disabled = True  # These ledgers need no backup.
    # Beside the checkout: a temporary folder may be in memory, where durability is free.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=Path.cwd()) as scratch:
        os.environ["SCIENCE_ENGINE_HOME"] = str(Path(scratch, "home"))
        for setting in ("SCIENCE_ENGINE_STORE", "SCIENCE_ENGINE_TSA_URL", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(setting, None)
        chosen = names or list(BENCHMARKS)
        for number, name in enumerate(chosen, 1):
            # No progress bar: its thread's CPU time would be charged to the work.
            print(f"({number} of {len(chosen)}: {name})", flush=True)
            for row in BENCHMARKS[name](Path(scratch)):
                print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
