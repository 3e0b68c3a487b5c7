"""The decision, for a pull request."""

import re
from collections.abc import Iterator, Sequence

from ledger_core.reading.experiment import ExperimentView
from ledger_core.render import screen
from ledger_core.render.decision import decision
from ledger_core.render.forest import Facts
from ledger_core.terminal import clean

# No markup, address, mention, issue number or emoji can be made of these.
_PLAIN = re.compile(r"(?!.*(?:www\.|gh-\d))[(“]*(?:[^\W_]|[-−–+%'’,./≥✗?=])+[.,;:?!)”]*", re.IGNORECASE)


def markdown(view: ExperimentView) -> str:
    return "\n\n".join("\n".join(lines) for lines in _blocks(view) if lines)


def _blocks(view: ExperimentView) -> Iterator[list[str]]:
    told = decision(view, "latest")
    yield [f"**{told['label']}**: {as_markdown(told['claim'])}"]
    yield [f"**{as_markdown(told['follows'])}**"]
    if arms := told["table"]:
        rows = [[row["arm"], row["outcome"], *row["cells"]] for row in arms["rows"]]
        yield _table(["Arm", "Outcome", *arms["headings"]], rows, names=2)
        yield [as_markdown(each) for each in (*screen.names(arms), arms["note"]) if each]
    yield [f"- {as_markdown(each['arms'])}: {as_markdown(each['text'])}" for each in told["obstacles"]]
    if plot := told["forest"]:
        yield ["```text", *screen.forest(plot), "```"]
    if tags := told["categories"]:
        yield [f"{as_markdown(tags['title'])}:"]
        rows = [[row["name"], *map(screen.category, row["cells"])] for row in tags["rows"]]
        yield _table(["", *tags["columns"]], rows)
    yield [as_markdown(told["bill"])]
    yield [f"How far to believe it ({told['key']}):"]
    yield [
        *(f"- {each['mark']} {each['question']} {as_markdown(each['answer'])}" for each in told["evidence"]),
        *(f"- **Caution:** {as_markdown(each['text'])}" for each in told["cautions"]),
    ]
    if series := told["series"]:
        yield [f"{as_markdown(series['title'])}:"]
        rows = [row for run in series["runs"] for row in _rows_of(run)]
        yield _table(["Run", "Date", "Commit", "Label", "Arm", *series["headings"]], rows, names=5)
        yield [f"- {as_markdown(run['name'])}: {run['remark']}" for run in series["runs"] if run["remark"]]
        yield [as_markdown(series["note"])]
    yield ["<details><summary>The method, and how to check this</summary>"]
    yield [f"The author asked: {as_markdown(told['question'])}"]
    yield [as_markdown(view.reason or "")]
    yield [f"- {as_markdown(each)}" for each in view.method]
    yield ["These lines prove nothing. To check them, with the report or the ledger as PATH:"]
    yield [
        "```sh",
        "science-engine verify PATH --key OWNER_KEY",
        f"science-engine audit {view.name} PATH",
        "```",
    ]
    yield ["</details>"]


def _rows_of(run: Facts) -> Iterator[list[str]]:
    heading = [run["name"], run["date"], run["commit"], run["outcome"]]
    arms = [
        [screen.arm_at(arm), *(f"{cell['figure']} {cell['interval']}" for cell in arm["cells"])]
        for arm in run["arms"]
    ]
    for place, arm in enumerate(arms or [[""] * 4]):
        yield [*(heading if place == 0 else [""] * 4), *arm]


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        """A bar ends a cell even inside code, and a backslash before it would undo its escape."""
        safe = (as_markdown(cell.replace("|", "¦")) for cell in cells)
        return f"| {' | '.join(safe)} |"

    return [line(headings), "|" + "---|" * names + "--:|" * (len(headings) - names), *map(line, rows)]


def as_markdown(text: str) -> str:
    """GitHub finds mentions and addresses even in escaped text, so any other word is set as code."""
    return " ".join(word if _PLAIN.fullmatch(word) else _code(word) for word in clean(text).split())


def _code(word: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"
