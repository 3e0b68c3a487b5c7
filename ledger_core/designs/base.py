"""What every design answers for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from ledger_core.rules.costs import ChargedCall
from ledger_core.schema.plan import Arm, Plan
from ledger_core.schema.terms import Terms

Agent = Callable[[str], str]
"""From a question to its answer."""
_KEYS_OF_SOME_DESIGN = ("model", "system", "system_file", "params", "command")


class Bench(Protocol):
    """What a run lends an arm while it answers a question."""

    plan: Plan
    folder: Path
    """The plan's, where its paths start."""

    def chat(self, model: str, system: str | None, user: str, params: dict[str, Any]) -> str:
        """One recorded call to the run's server."""

    def environment(self) -> dict[str, str]:
        """For a program whose calls are to be recorded, and charged to this question."""

    def is_out_of_time(self) -> bool: ...


class Design(Terms, ABC):
    kinds: tuple[str, ...]
    """What a plan writes as an arm's `kind`."""
    keys: tuple[str, ...] = ()
    """Which of an arm's optional keys it takes."""
    is_in_a_program = False
    """Whether the author's own program supplies the agent, through the library."""
    runs_commands = False

    @abstractmethod
    def describe(self, arm: Arm) -> str:
        """What the arm does, in a sentence, for a plan that does not say."""

    def in_a_word(self, arm: Arm) -> str | None:
        return None

    def mistakes(self, plan: Plan, arm: Arm) -> Iterator[str]:
        for key in _KEYS_OF_SOME_DESIGN:
            if key not in self.keys and getattr(arm, key) is not None:
                yield f'arms: {arm.name}: {key} does not apply to kind = "{arm.kind}"'
        if self.is_fixed:
            return
        if arm.cache == "previous":
            yield f'arms: {arm.name}: only a generalist can be held to cache = "previous"'
        for key, value in (
            ("agents", plan.agents),
            ("corpus", plan.corpus),
            ("data.files", plan.data and plan.data.files),
        ):
            if value is not None:
                yield f'{key}: applies only to arms with kind = "generalist", "lookup" or "specialists"'

    def agent(self, arm: Arm, bench: Bench) -> Agent | None:
        """None if something else must drive the arm."""
        return None

    def frozen_files(self, arm: Arm, folder: Path) -> dict[str, Callable[[], str]]:
        """What hashes each file that the arm names and is there now, by its item's name in the freeze."""
        return {}

    def held_tokens(self, arm: Arm, calls: Sequence[ChargedCall]) -> int | None:
        """What the arm keeps in the server's cache, where the design can tell."""
        return None
