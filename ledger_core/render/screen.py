"""The decision as lines of plain text."""

from collections.abc import Iterator

from ledger_core.render.forest import Facts
from ledger_core.rules.series import short_id
from ledger_core.terminal import table

_TRACK = 41


def screen(told: Facts, standing: str = "") -> Iterator[str]:
    """`standing` says where an experiment with no label has got to."""
    yield f"{short_id(told['id'])}: {told['label'] or 'no label'}"
    yield f"The claim: {told['claim']}"
    yield told["follows"] or standing
    if arms := told["table"]:
        rows = [[row["arm"], row["outcome"], *row["cells"]] for row in arms["rows"]]
        yield from ("", *table([["Arm", "Outcome", *arms["headings"]], *rows], str.rjust, names=2))
        yield from filter(None, [" ".join(names(arms)), arms["note"]])
    yield from (f"  {each['arms']}: {each['text']}" for each in told["obstacles"])
    if plot := told["forest"]:
        yield from ("", *forest(plot))
    if tags := told["categories"]:
        rows = [[f"  {row['name']}", *map(category, row["cells"])] for row in tags["rows"]]
        yield from ("", tags["title"], *table([["", *tags["columns"]], *rows], str.rjust))
    if told["bill"]:
        yield from ("", told["bill"])
    if told["evidence"]:
        rows = [[f"  {line['mark']} {line['question']}", line["answer"]] for line in told["evidence"]]
        yield from ("", f"How far to believe it ({told['key']})", *table(rows, str.ljust))
    yield from (f"Caution ({each['kind']}): {each['text']}" for each in told["cautions"])
    if told["series"]:
        yield from ("", *_series(told["series"]))


def names(arms: Facts) -> Iterator[str]:
    return (f"{row['arm']}: {row['in_a_word']}." for row in arms["rows"] if row["in_a_word"])


def forest(plot: Facts) -> Iterator[str]:
    margins = " and ".join(each["words"] for each in plot["margins"])
    yield f"{plot['title']}; │ is the margin, {margins}"
    rows = [[f"  {row['name']}", _track(row, plot["zero"]), row["interval"]] for row in plot["rows"]]
    yield from table(rows, str.ljust)


def category(cell: Facts) -> str:
    return f"{cell['lead']} ({cell['interval']}){cell['mark']}"


def arm_at(arm: Facts) -> str:
    return " at ".join(filter(None, (arm["name"], arm["commit"])))


def _series(told: Facts) -> Iterator[str]:
    """Each run has a line of its own, above its arms' rows."""
    runs = told["runs"]
    arms = [arm for run in runs for arm in run["arms"]]
    widths = [max((len(arm["cells"][n]["interval"]) for arm in arms), default=0) for n in range(3)]
    rows = [
        [
            f"    {arm_at(arm)}",
            *(
                f"{cell['figure']} {cell['interval']:{width}}"
                for cell, width in zip(arm["cells"], widths, strict=True)
            ),
        ]
        for arm in arms
    ]
    lines = table([["", *told["headings"]], *rows], str.rjust)
    headings = table([[run["name"], run["date"], run["commit"], run["outcome"]] for run in runs], str.ljust)
    yield told["title"]
    yield from [next(lines)] * bool(arms)
    for run, heading in zip(runs, headings, strict=True):
        yield f"{'>' if run['is_this_one'] else ' '} {heading}  {run['remark']}"
        yield from (next(lines) for _ in run["arms"])
    yield from filter(None, [told["note"]])


def _track(row: Facts, zero: float) -> str:
    def column(place: float) -> int:
        return round(place / 100 * (_TRACK - 1))

    track = [" "] * _TRACK
    track[column(zero)] = "·"
    for at in range(column(row["lower"]), column(row["upper"]) + 1):
        track[at] = "─"
    for at in map(column, row["margins"]):
        track[at] = "┼" if track[at] == "─" else "│"
    track[column(row["estimate"])] = "■"
    return "".join(track)
