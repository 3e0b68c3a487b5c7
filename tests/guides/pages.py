"""Reads a guide into its steps, and compares the output that it shows with what was printed."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

_VARIES = re.compile(
    r"""(?P<held>\bexit\ \d+|\b[Aa]ttempt\ \d+)
    | \w+\+[0-9a-f]{8}\+[\w+/=]+                # a public key
    | (?<![\w+/])[\w+/]{43}=                    # a hash in base64
    | \b[0-9a-f]{6,}\b                          # a digest, a commit, or part of a run's name
    | (?:(?<!\w)[-+−])?\d+(?:[.,]\d+)*          # a figure
    """,
    re.VERBOSE,
)
_PLOT = re.compile(r"(?<!\S)[─■│┼·]+(?!\S)")


@dataclass
class File:
    path: str
    text: str


@dataclass
class Commands:
    line: int
    text: str
    shown: list[str] = field(default_factory=list)


def steps(page: str) -> list[File | Commands]:
    found, latest = [], None
    tokens = MarkdownIt().parse(page)
    for at, token in enumerate(tokens):
        if token.type != "fence":
            continue
        line, language = token.map[0] + 1, token.info.strip()
        if language in ("sh", "console"):
            latest = Commands(line, token.content)
            found += [latest] if language == "sh" else []
        elif language == "text":
            assert latest, f"line {line}: output that follows no command"
            latest.shown += [each for each in token.content.splitlines() if each.strip() not in ("", "…")]
        elif tokens[at - 1].type == "paragraph_close" and (
            path := re.search(r"`([^`\s]+)`:$", tokens[at - 2].content)
        ):
            found.append(File(path[1], token.content))
    return found


def masked(line: str) -> str:
    return " ".join(_PLOT.sub("", _VARIES.sub(lambda match: match["held"] or "#", line)).split())


def not_printed(shown: list[str], printed: str) -> list[str]:
    """The shown lines that are not among the printed ones, in their order."""
    left, lacking = [masked(line) for line in printed.splitlines()], []
    for line in shown:
        if masked(line) in left:
            del left[: left.index(masked(line)) + 1]
        else:
            lacking.append(line)
    return lacking
