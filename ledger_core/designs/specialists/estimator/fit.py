"""Whether the calls fit a window, and the window in which they would."""

import math
from collections.abc import Iterator, Sequence

from ledger_core.designs.specialists.estimator.costs import HEADING, Length, PromptCosts

ERRORS_TO_SPARE = 3
SHARE_TO_SPARE = 0.03
"""A file's rows share their words, so a long file strays further than its error says."""
WINDOW_STEP = 64


class Fit:
    def __init__(self, costs: PromptCosts, files: Sequence[Length], reply_tokens: int, pairs: bool) -> None:
        self._files = files
        read_together = sorted(files, key=lambda file: file.tokens)[-2 if pairs else -1 :]
        around = costs.frame + reply_tokens
        # The runner keeps a whole reply's room for a record, and gives each of a generalist's files a marker.
        record = HEADING + reply_tokens + costs.endings["two names"]
        self._beside_one = around + (record if pairs else costs.endings["one name"] + costs.marker)
        ending = costs.endings["two names" if pairs else "one name"]
        generalist = around + ending - HEADING + sum(f.tokens + HEADING + costs.marker for f in read_together)
        self._longest = max(generalist, self._beside_one + read_together[-1].tokens)
        # Files of one kind err the same way, so their errors add. A question may be twice the mean's length.
        spare = ending + sum(ERRORS_TO_SPARE * f.error + SHARE_TO_SPARE * f.tokens for f in read_together)
        self.needed = math.ceil((self._longest + spare) / WINDOW_STEP) * WINDOW_STEP

    def warnings(self, window: int) -> Iterator[str]:
        files = self._files
        large = [number for number, file in enumerate(files, 1) if self._beside_one + file.tokens > window]
        limit, remedy = f"the window of {window:,} tokens", f"It would need about {self.needed:,}."
        if large:
            more = f" and {len(large) - 8:,} more" if len(large) > 8 else ""
            which = ", ".join(map(str, large[:8])) + more
            subject = f"File {which} does" if len(large) == 1 else f"Files {which} do"
            yield f"{subject} not fit {limit}, so a real run would be refused. {remedy}"
        elif self._longest > window:
            yield f"The two largest files together do not fit {limit}, as a generalist's must. {remedy}"
        elif self._beside_one + sum(file.tokens + HEADING for file in files) <= window:
            yield f"Everything fits {limit} at once. One agent could keep it all, as no arm here does."
