"""What every design answers for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol, TypeVar

from ledger_core.inputs.revision import is_a_ref
from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.data import Dataset, Question
from ledger_core.schema.contract import ArmContract
from ledger_core.schema.events import CallFailed, Purpose
from ledger_core.schema.plan import Arm, Plan
from ledger_core.wire.base import Reply
from ledger_core.wire.turns import Asked

T = TypeVar("T")
Agent = Callable[[str], str]
"""From a question to its answer."""
_KEYS_OF_SOME_DESIGN = (
    *("model", "system", "system_file", "params", "command", "template", "task_args", "git_ref"),
)


@dataclass(frozen=True)
class CallDetails:
    """What a design that plans its calls can say of one."""

    purpose: Purpose | None = None
    slot: int = 0
    """Each has a cache of its own."""
    repeats: int | None = None
    """The seq of the call whose prompt a `warm` call sends again."""
    quotes: Sequence[str] = ()
    """Parts of the request to record once, and cite."""
    expected_reuse: Callable[[list[int]], int] | None = None
    """From the prompt's token ids to the cached tokens that the reply should report."""
    timeout: float | None = None


USUAL = CallDetails()


class SentCall(NamedTuple):
    seq: int
    slot: int
    purpose: Purpose
    request: str
    is_finished: bool = False


class Launch(NamedTuple):
    """How to start a command for one question."""

    command: list[str]
    folder: Path
    environment: dict[str, str]
    look: Callable[[int], None] = lambda _: None
    """Takes its process id, and notes its connections. Call it often."""
    again: Callable[[int, Exception], "Launch | None"] = lambda *_: None
    """Takes its exit status and failure. If that was the machine's doing, how to start it again."""


class CallError(Exception):
    """A call brought no usable reply. Its text may quote the server, so only its `cause` is public."""

    def __init__(self, text: str, failure: CallFailed | None = None) -> None:
        super().__init__(text)
        self.cause, self.status = (failure.cause, failure.status) if failure else (text, None)
        self.was_turned_away = bool(failure and failure.status and failure.outcome == "refused")
        self.needs_the_author = self.status in (401, 402, 403, 404)


class Outage(CallError):
    """A later attempt may do better."""

    def __init__(self, text: str, failure: CallFailed | None = None, retry_after: float = 0) -> None:
        super().__init__(text, failure)
        self.retry_after = retry_after


class ArmContext(Protocol):
    """What a run lends an arm while it answers a question."""

    plan: Plan
    data: Dataset
    folder: Path
    """The plan's, where its paths start."""
    commits: Mapping[str, str]
    """For each arm with a `git_ref`, the commit whose files are frozen."""

    @property
    def server_facts(self) -> dict[str, str]:
        """The items of the server's identity, by name."""

    def question(self) -> int | None:
        """The number of the one being answered."""

    def chat(self, model: str, system: str | None, asked: Asked, params: dict[str, Any]) -> str:
        """One recorded call to the run's server, through any outage."""

    def attempt(self, body: dict[str, Any], details: CallDetails) -> Reply:
        """One recorded attempt at a chat completion in OpenAI's format. Raises CallError."""

    def through_outages(self, attempt: Callable[[], T]) -> T:
        """Calls it again after each Outage, and in the end pauses the run."""

    def sent_calls(self, arm: str) -> list[SentCall]:
        """The arm's charged calls in this run that may have reached the model."""

    def pause(self, cause: str) -> NoReturn: ...

    def stop(self, fault: str) -> NoReturn: ...

    def launch(self, command: list[str]) -> AbstractContextManager[Launch]:
        """For a program whose calls are to be recorded, and charged to this question. End it in the block."""

    def inspect_agent(self) -> Agent:
        """Has Inspect run the current question's sample. The first use loads the plan's task."""

    def is_out_of_time(self) -> bool: ...


class Design(ArmContract, ABC):
    kinds: tuple[str, ...]
    """What a plan writes as an arm's `kind`."""
    keys: tuple[str, ...] = ()
    """Which of an arm's optional keys it takes."""
    is_in_a_program = False
    """Whether the author's own program supplies the agent, through the library."""
    makes_its_data = False
    """Whether it reads the plan's `[data]` or `[corpus]` in its own way."""

    @abstractmethod
    def describe(self, arm: Arm) -> str:
        """What the arm does, in a sentence, for a plan that does not say."""

    def in_a_word(self, arm: Arm) -> str | None:
        return None

    def mistakes(self, plan: Plan, arm: Arm) -> Iterator[str]:
        for key in _KEYS_OF_SOME_DESIGN:
            if key not in self.keys and getattr(arm, key) is not None:
                yield f'arms: {arm.name}: {key} does not apply to kind = "{arm.kind}"'
        if arm.git_ref is not None and not is_a_ref(arm.git_ref):
            yield f'arms: {arm.name}: git_ref must name a branch, a tag or a commit, such as "origin/main"'
        if plan.inspect_task and arm.kind != "inspect":
            yield f'arms: {arm.name}: must have kind = "inspect", since the task gives the scores'
        if arm.cache == "previous" and arm.kind != "generalist":
            yield f'arms: {arm.name}: only a generalist can be held to cache = "previous"'
        tables = {"agents": plan.agents, "corpus": plan.corpus, "data.files": plan.data and plan.data.files}
        for key, value in tables.items():
            if value is not None and not self.makes_its_data:
                yield f'{key}: applies only to arms with kind = "generalist", "lookup" or "specialists"'

    def command(self, plan: Plan, arm: Arm) -> list[str]:
        """The author's program that it runs, if any. That takes consent, and the plan's folder is frozen."""
        return []

    def installed(self, plan: Plan) -> dict[str, Callable[[], str]]:
        """What gives the version of each package that it runs on, by its item's name in the freeze."""
        return {}

    def agent(self, arm: Arm, context: ArmContext) -> Agent | None:
        """None if the author's program must supply it."""
        return None

    def place_in_turn(self, arm: Arm) -> int | None:
        """None if it can be interleaved with other arms. Otherwise it runs alone, the lowest first."""
        return None

    def how_it_did(self, arm: Arm, grades: Sequence[tuple[Question, bool]]) -> str:
        """Said once an arm that runs alone is done."""
        return f"{arm.name} got {sum(is_right for _, is_right in grades)} of {len(grades)} right."

    def frozen_files(self, arm: Arm, folder: Path, commit: str | None = None) -> dict[str, Callable[[], str]]:
        """What hashes each file that the arm names and is there now, by its item's name in the freeze."""
        return {}

    def held_tokens(self, arm: Arm, calls: Sequence[ChargedCall]) -> int | None:
        """What the arm keeps in the server's cache, where the design can tell."""
        return None


def at_its_ref(arm: Arm) -> str:
    """The clause that ends an arm's description, if it has a `git_ref`."""
    return f", as it is in {arm.git_ref}" if arm.git_ref else ""
