"""When two names are one model, for the forms that docs/formats/wire.md gives as examples."""

import re

_DATE = re.compile(r"-(\d{4}-\d\d-\d\d|00\d)$")


def are_one_model(one: str, other: str) -> bool:
    shorter, longer = sorted(map(_bare, (one, other)), key=len)
    return shorter == longer or (shorter == _DATE.sub("", longer) and not _DATE.search(shorter))


def _bare(name: str) -> str:
    return re.sub(r"^models/|[-:]latest$", "", name.lower())
