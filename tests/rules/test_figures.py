from datetime import timedelta

import pytest

from ledger_core.wording.figures import elapsed


@pytest.mark.parametrize(
    ("minutes", "words"),
    [(1, "1 minute"), (119, "119 minutes"), (120, "2 hours"), (2879, "47 hours"), (600_000, "416 days")],
)
def test_a_silence_is_told_in_a_unit_that_suits_it(minutes, words):
    assert elapsed(timedelta(minutes=minutes)) == words
