"""A request that comes as a plan's file."""

import shlex
from pathlib import Path

from ledger_core import Dataset, Plan, Refused, read_plan
from ledger_core.terminal import say
from runner.queue.windows import calls_of, fewest_tokens, require_window
from runner.servers.opening import require_embeddable
from runner.specialists.plan_data import PlanData
from runner.specialists.preparation import is_of_specialists


def is_a_plan_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.is_dir()


def read_request(file: Path) -> tuple[Plan, Dataset]:
    """Refuses a plan that no worker could run."""
    plan, instead = read_plan(file), f"Run it yourself: science-engine run {shlex.quote(str(file))}"
    if not is_of_specialists(plan):
        raise Refused(f"{file}: workers run only specialists and generalists. {instead}")
    if plan.server.kind == "embedded":
        require_embeddable(plan)
    source = PlanData(plan, file.parent)
    for line in source.read:
        say(line)
    if (data := source.ready) is None:
        raise Refused(
            f"{file}: corpus.tokens: a request is queued with its files, and only the model could count "
            "these. Give their sizes as corpus.rows."
        )
    # Its author chose the window, perhaps knowing the tokenizer, so only what cannot fit is refused.
    require_window(
        plan,
        calls_of(plan, data, fewest_tokens),
        lambda position: f'the file "{data.files[position].name}"',
        "at least",
        f"Make the files smaller, or raise agents.window in {file}.",
    )
    return plan, data
