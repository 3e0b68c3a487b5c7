"""What the rules and the audit may know of an arm's design."""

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


class ArmContract:
    """The defaults are those of an agent that makes what calls it likes."""

    predicts_reuse = False
    """Each call has a salt and states how many cached tokens it must have, and its reply lists token ids."""
    may_warm_the_cache = False
    """After a pause it may send an earlier prompt again, at nobody's charge."""
    is_journalled_verbatim = False
    """Each request is recorded as it was sent, with its model and salt, and the counts are its reply's."""
    retried_under_rule_1 = True
    """If not, a refusal is a fault under that rule."""
    our_code: tuple[str, ...] = ("recorder and graders",)
    """The code items of a first release's freeze that are this project's, and not the author's."""

    def name_in_design(self, arm: Arm) -> str:
        """What tells the arm from others of its kind and cache, in deciding whether a plan is a repeat."""
        return arm.name

    def mistakes(self, plan: Plan, arm: Arm) -> Iterable[str]:
        """Each starts with the key at fault."""
        return ()

    def calls(self, arm: Arm, file_count: int, stream: Stream) -> list[PlannedCall] | None:
        """Every call that the arm makes, if the plan settles them."""
        return None

    def was_given_its_rows(self, arm: Arm, message: str, question: str, contents: Sequence[str]) -> bool:
        """If the arm reads only some rows of the question's files, whether the message has just those."""
        return True

    def is_as_planned(
        self, plan: Plan, arm: Arm, request: dict[str, Any], question: str, frozen: Mapping[str, str]
    ) -> bool:
        """Whether this is the planned request. `frozen` is the freeze's code items, by name."""
        return True


Contracts = Mapping[str, ArmContract]
"""By arm."""
ContractsOf = Callable[[Plan], Contracts]


def authors_items(identity: Iterable[IdentityItem], contracts: Contracts) -> list[IdentityItem]:
    """Less the digests of this project's own code, which its first release froze too."""
    ours = set.intersection(*(set(each.our_code) for each in contracts.values()))
    return [item for item in identity if item.subject != "code" or item.name not in ours]
