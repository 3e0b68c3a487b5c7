"""What each call says: the contract, then one message of files, a record and a question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from string import ascii_lowercase

from ledger_core.designs.specialists.calls import plan_calls
from ledger_core.designs.specialists.catalogue import Catalogue, matching_rows
from ledger_core.designs.specialists.contract import DEFAULT, Contract
from ledger_core.designs.specialists.questions import asking_for
from ledger_core.designs.specialists.reuse import shared_length
from ledger_core.errors import BadInput
from ledger_core.rules.data import Dataset, Question
from ledger_core.schema.contract import PlannedCall
from ledger_core.schema.plan import Agents, Arm, Plan
from ledger_core.wire.base import Message


@dataclass(frozen=True)
class Prompt:
    call: PlannedCall
    contract: Contract
    files: tuple[str, ...]
    """Segments, each with its heading."""
    question: str | None
    takes_record: bool = False

    def messages(self, record: str) -> list[Message]:
        """`record` is the reply to the record request before this call, if it `takes_record`."""
        segments = list(self.files)
        if self.takes_record:
            segments.append(f"Record:\n{record.strip()}")
        if self.question is not None:
            segments.append(self.question)
        return [*self.contract.turns, {"role": "user", "content": "\n\n".join(segments)}]


def agents_of(plan: Plan) -> Agents:
    if plan.agents is None:
        raise BadInput(
            f"{plan.name} compares your own agents, which your program drives through the library. "
            'The runner drives arms with kind = "generalist", "lookup" or "specialists".'
        )
    return plan.agents


def contract_of(plan: Plan) -> Contract:
    return Contract(agents_of(plan).contract or DEFAULT)


def arm_prompts(plan: Plan, arm: Arm, data: Dataset, server_keeps: str) -> Iterator[Prompt]:
    contract, segments = contract_of(plan), _file_segments(data)
    needs_markers = arm.cache == "previous" and server_keeps == "everything"
    slot = _OneSlot(len(data.questions)) if needs_markers else None
    for call in plan_calls(arm, len(data.files), data.stream):
        files = [segments[position] for position in call.files]
        if call.question is None:
            yield Prompt(call, contract, tuple(files), None)
            continue
        asked = data.questions[call.question - 1]
        question = f"Question: {_record_request(asked, data) if call.purpose == 'record' else asked.text}"
        if arm.kind == "lookup":
            rows = matching_rows(asked.text, [data.files[position].content for position in asked.files])
            files = ["\n".join(["File:", *rows])]
        if slot is not None:
            *files, question = slot.marked(call, [*files, question])
        takes_record = arm.kind == "specialists" and call.purpose == "question" and len(asked.files) > 1
        yield Prompt(call, contract, tuple(files), question, takes_record)


def whole_corpus(plan: Plan, data: Dataset) -> Prompt:
    """The longest question put to an agent that holds every file. No arm sends this."""
    call = PlannedCall("question", None, 0, tuple(range(len(data.files))))
    longest = max((asked.text for asked in data.questions), key=len)
    return Prompt(call, contract_of(plan), _file_segments(data), f"Question: {longest}")


def _file_segments(data: Dataset) -> tuple[str, ...]:
    return tuple(f"File:\n{file.content}" for file in data.files)


def _record_request(asked: Question, data: Dataset) -> str:
    catalogue = Catalogue.of_recorded((position, data.files[position].content) for position in asked.files)
    names = [entry.name for entry in catalogue.quoted_in(asked.text) if entry.file == asked.files[1]]
    return asking_for(names) if names else asked.text


def marker_letters(questions: int) -> int:
    """Markers number the calls in letters, so a longer stream has wider ones."""
    return next(width for width in count(1) if len(ascii_lowercase) ** width >= questions - 1)


class _OneSlot:
    """Holds a generalist to its previous call, on a server that keeps every prefix.

    Where a prompt parts from the previous one, it gets a marker that sorts after every earlier marker.
    The prompts are then in sorted order, and in a sorted list nothing shares more with an entry than its
    neighbour does. Markers are spaced letters: each is a token in any tokenizer, and none looks like a value.
    """

    def __init__(self, questions: int) -> None:
        self._width = marker_letters(questions)
        self._calls = 0
        self._files: Sequence[int] = ()
        self._segments: list[str] = []

    def marked(self, call: PlannedCall, segments: Sequence[str]) -> list[str]:
        kept = shared_length(self._files, call.files)
        first_new, *others = segments[kept:]
        marker = self._marker(self._calls - 1) if self._calls else ""
        self._files, self._segments = call.files, [*self._segments[:kept], marker + first_new, *others]
        self._calls += 1
        return self._segments

    def _marker(self, number: int) -> str:
        base = len(ascii_lowercase)
        letters = (ascii_lowercase[number // base**place % base] for place in reversed(range(self._width)))
        return f"# {' '.join(letters)}\n"
