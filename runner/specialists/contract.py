"""The contract: the instructions and worked examples that open every prompt of every arm."""

import re
from dataclasses import dataclass
from functools import cached_property

from runner.servers.base import Message

# Small models ignore a described format but follow a shown one, and stop after one row unless the reply
# opens by promising two. Each arm meets one example of its own two-file prompt.
DEFAULT = """\
Each row of a file or record is a name and its value. \
Give the value of each name that the question quotes, in order.
[user]
File:
eager scribe, 274
jolly mason, 683

Question: What is the value of "jolly mason"?
[assistant]
jolly mason, 683
[user]
File:
proud envoy, 562
merry squire, 147

Record:
calm pupil, 839

Question: What are the values of "proud envoy" and "calm pupil"?
[assistant]
Two rows: proud envoy, 562; calm pupil, 839
[user]
File:
quiet sexton, 418
brave cobbler, 725

File:
tall porter, 306
young cadet, 951

Question: What are the values of "brave cobbler" and "tall porter"?
[assistant]
Two rows: brave cobbler, 725; tall porter, 306"""


@dataclass(frozen=True)
class Contract:
    text: str
    """The system message. A line `[user]` or `[assistant]` starts a turn of a worked example."""

    @cached_property
    def turns(self) -> list[Message]:
        pieces = re.split(r"^\[(user|assistant)\]$", self.text, flags=re.MULTILINE)
        roles, contents = ["system", *pieces[1::2]], (piece.strip() for piece in pieces[::2])
        return [{"role": role, "content": text} for role, text in zip(roles, contents, strict=True) if text]
