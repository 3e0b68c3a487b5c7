"""What the analysis and the audit may know of an arm's design."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ledger_core.schema.events import IdentityItem, Purpose
from ledger_core.schema.plan import Arm, Plan

Stream = Sequence[Sequence[int]]
"""For each question, the positions of the files that it needs, in order."""


class PlannedCall(NamedTuple):
    purpose: Purpose
    question: int | None
    slot: int
    files: tuple[int, ...]
    """The positions of the files that its prompt quotes whole, in order."""


class Terms:
    """The defaults are those of an agent that makes what calls it likes."""

    is_fixed = False
    """Whether this project makes each call and predicts its reuse, leaving nothing to the author's code."""

    def mistakes(self, plan: Plan, arm: Arm) -> Iterable[str]:
        """Each starts with the key at fault."""
        return ()

    def calls(self, arm: Arm, file_count: int, stream: Stream) -> list[PlannedCall] | None:
        """Every call that the arm makes, if the plan settles them."""
        return None

    def rows_given(self, arm: Arm, question: str, contents: Sequence[str]) -> list[str] | None:
        """If the arm reads only some rows of the question's files, those."""
        return None

    def is_as_planned(
        self, plan: Plan, arm: Arm, request: dict[str, Any], question: str, frozen: Mapping[str, str]
    ) -> bool:
        """Whether this is the planned request. `frozen` is the freeze's code items, by name."""
        return True


TermsByArm = Mapping[str, Terms]
TermsOf = Callable[[Plan], TermsByArm]


def authors_items(identity: Iterable[IdentityItem], terms: TermsByArm) -> list[IdentityItem]:
    """Less the digests of this project's own code, which its first release froze too."""
    is_all_ours = all(each.is_fixed for each in terms.values())
    ours = ("recorder and graders", "agents") if is_all_ours else ("recorder and graders",)
    return [item for item in identity if item.subject != "code" or item.name not in ours]
