"""`numbers/3`, `contains/3` and `choice/2`: the earlier rules, on texts that are put in their terms."""

from . import choices, finals, phrases
from .gloss import in_english
from .notations import readings
from .retractions import standing, without_denied_numbers, without_others_choices
from .scripts import occurrences


def numbers(reply: str, expected: str) -> bool:
    def stated(text: str) -> str:
        return without_denied_numbers(standing(in_english(text)))

    return any(finals.numbers(stated(text), stated(wanted)) for text, wanted in readings(reply, expected))


def contains(reply: str, expected: str) -> bool:
    def end_of(line: str, text: str, start: int) -> int | None:
        return next((end for _, end in occurrences(line, text, start)), None)

    return any(phrases.contains(text, wanted, end_of) for text, wanted in readings(reply, expected))


def choice(reply: str, expected: str) -> bool:
    return choices.choice(without_others_choices(standing(in_english(reply))), expected)
