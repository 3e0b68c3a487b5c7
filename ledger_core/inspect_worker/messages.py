"""What the recorder and the worker tell each other, as a line of JSON each. It imports nothing of Inspect."""

from typing import Any

from ledger_core.schema.fields import Record

NOWHERE = "http://127.0.0.1:0"
"""Each provider's client is given an address under this, which no request can reach unless it is routed."""
SECONDS_TO_CLEAN_UP = 120


class ArmOrder(Record):
    name: str
    model: str
    """As Inspect names it, with its provider."""
    params: dict[str, Any]
    task_args: dict[str, Any]


class CheckoutsCopy(Record):
    """For a worker that runs a commit's task. Both are the tops of copies of the plan's folder."""

    top: str
    start: str
    commits_top: str


class Orders(Record):
    """The first line."""

    task: str
    questions: str
    """The task whose dataset is asked. In a rehearsal it is another."""
    checkout: CheckoutsCopy | None
    originals: dict[str, str] = {}
    """For each copy's starting folder, the plan's."""
    arms: list[ArmOrder]
    scorer: str | None
    grader: str | None
    """The model for Inspect's role of that name."""
    epochs: int
    metadata: dict[str, str]
    """The keys that give each sample's question, tags and cluster."""
    logs: str | None
    """None if the worker is only to tell what the task holds."""


class Ask(Record):
    number: int
    arm: str
    id: str
    epoch: int
    made_up: str | None
    """The trial's question, in place of the sample's."""
    routes: tuple[dict[str, str], dict[str, str]]
    """For the solvers' calls, and for the scorers': where an address under NOWHERE is to lead."""


class Stop(Record):
    """It is answered at once, by a Done."""

    number: int


class Waited(Record):
    """The recorder has held a request back, as through an outage."""

    number: int
    seconds: float


class Described(Record):
    id: str
    text: str
    targets: list[str]
    tags: list[str]
    cluster: str | None


class TaskOutline(Record):
    """What a plan for the task should say."""

    name: str
    samples: int
    model: str | None
    epochs: int
    reducer: str | None
    seconds: int | None
    scorers: list[str]
    grader: str | None
    """The model that its scorers name."""
    grades_itself: bool
    """Whether a scorer would otherwise call the model that it is grading."""
    other_models: list[str]
    """Those of its other roles."""
    metadata: list[str]


class Loaded(Record):
    outline: TaskOutline
    samples: list[Described]
    """Only for a worker that runs nothing."""
    digests: dict[str, list[str]]
    """By id: of all that the sample holds, under each arm's arguments."""


class Done(Record):
    number: int
    error: str | None
    """Of the solvers."""
    output: str = ""
    score: float | None = None
    why_no_score: str = ""
    connections: list[tuple[str, int]] = []
    code_run: list[str] = []


class Failed(Record):
    failure: str
