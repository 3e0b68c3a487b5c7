"""What the parts of an audit share: the texts, and what has been found in them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from ledger_core.audit.freeze import Freeze
from ledger_core.audit.texts import OutOfReach, Texts
from ledger_core.errors import LedgerError
from ledger_core.rules.data import Question, blobs_in, question_of
from ledger_core.rules.versions import Version
from ledger_core.schema.events import RequestText
from ledger_core.schema.fields import Private, Text
from ledger_core.wording.faults import with_repeats


class Disagreements:
    """One sentence for each kind. They are signed into a public ledger, so they never quote a text."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[str, int]] = {}

    def add(self, kind: str, sentence: str) -> None:
        first, times = self._kinds.get(kind, (sentence, 0))
        self._kinds[kind] = (first, times + 1)

    def sentences(self) -> list[str]:
        return [with_repeats(first, times) for first, times in self._kinds.values()]


@dataclass
class Inquiry:
    freeze: Freeze
    texts: Texts
    rule: Version
    disagreements: Disagreements = field(default_factory=Disagreements)
    tally: Counter[str] = field(default_factory=Counter)
    """How many of each thing were, or could not be, checked."""

    def disagree(self, kind: str, sentence: str) -> None:
        self.disagreements.add(kind, sentence)

    def admit(self, text: Text | RequestText, seq: int) -> None:
        if self.texts.dangles(text, seq):
            self.disagree("citation", f"Event {seq} cites a text that no earlier event recorded.")
        if self.freeze.plan.publish_texts and any(type(part) is Private for part in text):
            self.disagree("hidden", f"The plan publishes its texts, but event {seq} hides one.")

    def read(self, text: Text, seq: int) -> str | None:
        self.admit(text, seq)
        return self.texts.read(text)

    def question(self, number: int | None) -> Question | None:
        """None if any of it is out of reach."""
        try:
            return question_of(self.freeze.question(number), self.texts.required, self._blob)
        except OutOfReach:
            return None
        except LedgerError:
            self.disagree("question", f"Question {number} is malformed, or names a file that the data lacks.")
            return None

    def _blob(self, digest: str) -> bytes:
        return self._blobs[digest]

    @cached_property
    def _blobs(self) -> dict[str, bytes]:
        return blobs_in(map(self.texts.required, self.freeze.data.blobs))
