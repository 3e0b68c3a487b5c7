import decimal

import pytest

from ledger_core import paired_interval


@pytest.mark.parametrize(
    ("table", "confidence", "ends"),
    [((4, 9, 3, 16), 0.95, (-0.027, 0.390)), ((43, 0, 1, 0), 0.9, (-0.096, 0.037))],
)
def test_published_intervals(table, confidence, ends):
    assert paired_interval(*table, confidence) == pytest.approx(ends, abs=5e-4)


def test_ends_are_rounded_outward():
    # With no disagreement the ends are ±z² / (n + z²), which for n = 40 is 0.0633534…
    assert paired_interval(40, 0, 0, 0, 0.9) == (-0.063354, 0.063354)


def test_the_extremes_reach_one():
    assert paired_interval(0, 5, 0, 0, 0.9)[1] == 1
    assert paired_interval(0, 0, 5, 0, 0.9)[0] == -1


def test_the_callers_decimal_precision_moves_nothing():
    expected = paired_interval(4, 9, 3, 16, 0.95)
    with decimal.localcontext(prec=2):
        assert paired_interval(4, 9, 3, 16, 0.95) == expected


@pytest.mark.parametrize(
    "arguments",
    [(0, 0, 0, 0, 0.9), (1, -1, 0, 0, 0.9), (1.5, 0, 0, 0, 0.9), (1, 1, 1, 1, 90), (1, 1, 1, 1, 0)],
)
def test_nonsense_is_refused(arguments):
    with pytest.raises(ValueError, match="must be"):
        paired_interval(*arguments)
