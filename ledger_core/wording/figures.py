"""Figures as a reader sees them."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

MEASURES = {"tokens": "tokens", "processed_tokens": "processed tokens", "price": "price", "time": "time"}


def hundredths(share: str) -> str:
    return f"{(Decimal(share) * 100).normalize():f}"


def points(share: Fraction | str, margin: str, places: int = 1) -> str:
    shown = rounded(Fraction(share) * 100, places, [-Fraction(margin) * 100, Fraction(margin) * 100])
    return shown.replace("-", "−") if shown.startswith("-") else f"+{shown}"


def rounded(figure: Fraction, places: int, limits: Iterable[Fraction]) -> str:
    """Takes more places where rounding would reach zero, or reach or cross a limit."""
    marks = [Fraction(0), *limits]

    def sides(value: Fraction) -> list[int]:
        return [(value > mark) - (value < mark) for mark in marks]

    while sides(round(figure, places)) != sides(figure):
        places += 1
    return f"{Decimal(round(figure * 10**places)).scaleb(-places):,f}"


def percent(share: Fraction) -> str:
    """Without its sign. Only a full score is 100."""
    return rounded(100 * share, 1, [Fraction(100)]).replace("100.0", "100")


def money(amount: float | str) -> str:
    """To four figures and at least two places, since a small run costs a fraction of a cent."""
    value = Decimal(str(amount))
    return f"{value:,.{max(2, 3 - value.adjusted()) if value else 2}f}"


def three_figures(amount: Fraction | float, limits: Iterable[Fraction] = ()) -> str:
    """Or all its whole digits, or as many as keep it on its side of each limit."""
    places = max(0, 2 - Decimal(f"{float(amount):.2e}").adjusted()) if amount else 0
    return rounded(Fraction(amount), places, limits)


def roughly(amount: float) -> str:
    """To two figures."""
    return f"{Decimal(f'{amount:.2g}'):,f}"


def unit_of(measure: str, currency: str | None) -> str:
    return (MEASURES | {"price": currency or "in price", "time": "seconds of model time"})[measure]


def priced_in(currency: str | None) -> str:
    """A heading. Earlier versions' plans stated no currency."""
    return f"Price ({currency})" if currency else "Price"


def tag_in_words(tag: str | None) -> str:
    return "the questions with no tag" if tag is None else f"“{tag}”"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def elapsed(time: timedelta) -> str:
    """In the largest unit of which two have passed."""
    for unit, length in (("day", timedelta(days=1)), ("hour", timedelta(hours=1))):
        if time >= 2 * length:
            return counted(time // length, unit)
    return counted(time // timedelta(minutes=1), "minute")


def listed(names: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def some_of(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(names[:most]) + rest
