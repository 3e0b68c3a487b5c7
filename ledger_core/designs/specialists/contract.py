"""The contract: the instructions and worked examples that open every prompt of every arm."""

import re
from dataclasses import dataclass
from functools import cached_property

from ledger_core.wire.base import Message

# Small models ignore a described format but follow a shown one. Each reply opens by echoing the question's
# "value" or "values", or they give the wrong number of rows. Each arm sees its own two-file prompt once.
DEFAULT = """\
Each row of a file or record is a name and its value. \
Give the value of each name that the question quotes, in order.
[user]
File:
eager scribe, 274
jolly mason, 683

Question: What is the value of "jolly mason"?
[assistant]
The value of "jolly mason" is 683.
[user]
File:
proud envoy, 562
merry squire, 147

Record:
The value of "calm pupil" is 839.

Question: What are the values of "proud envoy" and "calm pupil"?
[assistant]
The values are: proud envoy, 562; calm pupil, 839
[user]
File:
brave cobbler, 725
quiet sexton, 418

File:
tall porter, 306

Question: What are the values of "brave cobbler" and "tall porter"?
[assistant]
The values are: brave cobbler, 725; tall porter, 306"""


@dataclass(frozen=True)
class Contract:
    text: str
    """The system message. A line `[user]` or `[assistant]` starts a turn of a worked example."""

    @cached_property
    def turns(self) -> list[Message]:
        pieces = re.split(r"^\[(user|assistant)\]$", self.text, flags=re.MULTILINE)
        roles, contents = ["system", *pieces[1::2]], (piece.strip() for piece in pieces[::2])
        return [{"role": role, "content": text} for role, text in zip(roles, contents, strict=True) if text]
