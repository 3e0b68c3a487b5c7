"""What the rules and the audit may know of an arm's design."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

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


class Askable(Protocol):
    def turns(self, template: str | None) -> Sequence[Any]: ...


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

    def settings_in_design(self, arm: Arm, frozen: Mapping[str, str]) -> list[str]:
        """What else does so, since version 3. `frozen` is the freeze's code items, by name."""
        settings = {"model": arm.model, "system": arm.system, "params": arm.params, "template": arm.template}
        settings |= {"git_ref": arm.git_ref, "task_args": arm.task_args}
        return [*(f"{key}={value}" for key, value in settings.items() if value), *(arm.command or ())]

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
        self, plan: Plan, arm: Arm, request: dict[str, Any], question: Askable, frozen: Mapping[str, str]
    ) -> bool:
        """Whether this is the planned request. `frozen` is the freeze's code items, by name."""
        return True


Contracts = Mapping[str, ArmContract]
"""By arm."""
ContractsOf = Callable[[Plan], Contracts]


def arms_in_design(
    plan: Plan, contracts: Contracts, frozen: Mapping[str, str], version: int
) -> list[list[str]]:
    """As a freeze of this version tells arms apart."""
    return sorted(
        [
            *(arm.kind, arm.cache, contracts[arm.name].name_in_design(arm)),
            *(contracts[arm.name].settings_in_design(arm, frozen) if version >= 3 else ()),
        ]
        for arm in plan.arms
    )


def code_items(identity: Iterable[IdentityItem]) -> dict[str, str]:
    return {item.name: item.value for item in identity if item.subject == "code"}


def authors_items(identity: Iterable[IdentityItem], contracts: Contracts) -> list[IdentityItem]:
    """Less the digests of this project's own code, which its first release froze too."""
    ours = set.intersection(*(set(each.our_code) for each in contracts.values()))
    return [item for item in identity if item.subject != "code" or item.name not in ours]
