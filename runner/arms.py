"""Makes the calls of specialists and generalists, one at a time, and journals each of them."""

import json
from collections.abc import Iterator
from functools import partial

from ledger_core import Arm, Dataset, Run
from ledger_core.designs.specialists.calls import running_order
from ledger_core.designs.specialists.prompts import Prompt, agents_of, arm_prompts
from ledger_core.experiment.figures import counted
from ledger_core.terminal import progress_bar, say
from runner.servers.base import SendFailed, Server
from runner.servers.journal import ask
from runner.servers.reuse import Reuse

SHORTEST_QUOTE = 80
"""Citing a shorter text would take more room than repeating it."""
_WAITED_OUT = (None, 429, 503, 529)
_NEEDS_THE_AUTHOR = (401, 402, 403, 404)


def run_arms(run: Run, data: Dataset, server: Server) -> None:
    """Whatever is left of each arm in turn, since arms that took turns would evict each other's cache."""
    with progress_bar() as bar:
        lines = {
            arm: bar.add_task(arm.name, total=len(run.left(arm.name))) for arm in running_order(run.plan)
        }
        for arm, line in lines.items():
            if not run.left(arm.name):
                continue
            grades: dict[int, list[bool]] = {1: [], 2: []}
            for number, is_right in _Driver(run, arm, data, server).answers():
                grades[len(data.questions[number - 1].files)].append(is_right)
                tokens = next(each.processed_tokens for each in run.totals() if each.name == arm.name)
                bar.update(line, advance=1, description=f"{arm.name}: {tokens:,} tokens")
            run.read_counters()
            scores = (
                f"{sum(some)} of {len(some)} right on {counted(files, 'file')}"
                for files, some in grades.items()
                if some
            )
            say(f"{arm.name} got {', and '.join(scores)}.")


class _Driver:
    def __init__(self, run: Run, arm: Arm, data: Dataset, server: Server) -> None:
        self._run, self._arm, self._data, self._server = run, arm, data, server
        self._limits = server.limits()
        self._reuse: Reuse | None = None
        """None while nobody knows what the cache holds: at the start, and after a pause or a failure."""

    def answers(self) -> Iterator[tuple[int, bool]]:
        """Each question's number, and whether it was answered rightly."""
        run, arm, reply = self._run, self._arm.name, ""
        left = set(run.left(arm))
        loaded = {call.slot for call in run.sent_calls(arm) if call.purpose == "load" and call.is_finished}
        for prompt in arm_prompts(run.plan, self._arm, self._data, self._limits.keeps):
            number = prompt.call.question
            if number is None and prompt.call.slot not in loaded:
                self._load(prompt)
            if number is None or number not in left:
                continue
            try:
                answer: str | Exception = (reply := self._ask(prompt, reply))
            except SendFailed as failure:
                say(f"{arm} has no answer to question {number}: {failure}.", error=True)
                answer = failure
            if prompt.call.purpose == "question" or isinstance(answer, Exception):
                left.remove(number)
                yield number, run.record_answer(arm, number, answer)

    def _load(self, prompt: Prompt) -> None:
        try:
            self._ask(prompt, "")
        except SendFailed as failure:
            self._run.pause(f"{self._arm.name} could not load file {prompt.call.slot + 1}: {failure}")

    def _ask(self, prompt: Prompt, record: str) -> str:
        """Waits an outage out. Raises SendFailed if the call is lost, or is refused for good."""
        run, call, outage = self._run, prompt.call, self._run.outage()
        start_call = partial(
            run.start_call,
            self._arm.name,
            question=call.question,
            purpose=call.purpose,
            slot=call.slot,
            quotes=_quotes(prompt, self._data),
        )
        most = 1 if call.purpose == "load" else agents_of(run.plan).reply_tokens
        while True:
            try:
                reuse = self._reuse = self._reuse or self._warmed()
                salt = run.salt(self._arm.name, call.slot)
                return ask(
                    self._server, start_call, prompt.messages(record), salt=salt, max_tokens=most, reuse=reuse
                ).text
            except SendFailed as failure:
                was_warming = self._reuse is None
                if failure.sent or failure.status is None:  # The server may have restarted.
                    self._reuse = None
                if failure.status in _NEEDS_THE_AUTHOR:
                    run.pause(str(failure))
                if not was_warming and (failure.sent or failure.status not in _WAITED_OUT):
                    raise
                outage.sit_out(str(failure))

    def _warmed(self) -> Reuse:
        """Sends the arm's earlier prompts again, charged to nobody, so that its reuse can be predicted."""
        run, arm, reuse = self._run, self._arm, Reuse(self._arm.cache, self._limits)
        earlier = [] if arm.cache == "nothing" else run.sent_calls(arm.name)
        if "previous" in (arm.cache, self._limits.keeps):
            earlier = list({call.slot: call for call in earlier}.values())
        for call in earlier:
            start_call = partial(
                run.start_call, arm.name, question=None, purpose="warm", slot=call.slot, repeats=call.seq
            )
            messages = json.loads(call.request)["messages"]
            ask(
                self._server,
                start_call,
                messages,
                salt=run.salt(arm.name, call.slot),
                max_tokens=1,
                reuse=reuse,
            )
        return reuse


def _quotes(prompt: Prompt, data: Dataset) -> list[str]:
    """The parts that many requests share, spelt as a request spells them."""
    contract = json.dumps(prompt.contract.turns, ensure_ascii=False, separators=(",", ":"))
    files = (json.dumps(data.files[position].content, ensure_ascii=False) for position in prompt.call.files)
    return [text[1:-1] for text in (contract, *files) if len(text) > SHORTEST_QUOTE]
