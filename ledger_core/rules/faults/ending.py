"""Runs that stopped before their end."""

from collections import Counter
from collections.abc import Callable, Iterator

from ledger_core.rules.faults.base import Fault, Watch
from ledger_core.rules.state import RunState, Task
from ledger_core.schema import events as e


class Stopped(Watch):
    def ended(self, data: e.RunEnded) -> None:
        # What stopped the run is told before whatever else went wrong.
        if self.run.open_calls:
            self.faults.insert(0, Fault("open call", {"seq": min(self.run.open_calls)}, "open call", True))
        if data.fault is not None:
            self.faults.insert(0, Fault("stopped", {"cause": data.fault}, "stopped"))


def left_undone(run: RunState, is_done: Callable[[Task], object], *, is_a_sequel: bool) -> Iterator[Fault]:
    """One for each arm that did not come to the end of its questions."""
    done = Counter(arm for (arm, question, _), task in run.tasks.items() if question and is_done(task))
    answered = Counter(arm for (arm, _, _), task in run.tasks.items() if task.answer)
    for name in (arm.name for arm in run.plan.arms):
        if left := run.due - done[name]:
            facts = {"arm": name, "left": left, "answered": answered[name], "due": run.due}
            yield Fault("unanswered", facts, f"unanswered by {name}", is_a_sequel)


def unfinished(run: RunState) -> list[Fault]:
    """These bar every label but NOT SUPPORTED, since what was seen can still refute the claim."""
    paused = [Fault("abandoned", {"cause": run.pauses[-1].cause}, "abandoned")] if run.is_paused else []
    unasked = left_undone(
        run, lambda task: task.answer or task.has_reached_the_model, is_a_sequel=run.is_paused
    )
    return [*paused, *unasked]
