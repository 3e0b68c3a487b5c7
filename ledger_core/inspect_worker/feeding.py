"""Runs every arm's task at once, and gives each a sample only when the recorder asks for it."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count

from inspect_ai import Epochs, SampleSource, Task, enqueue_sample, eval_async, task_with
from inspect_ai.dataset import Sample
from inspect_ai.hooks import Hooks, ModelUsageData, SampleInit, SampleScoring, TaskEnd, TaskStart, hooks
from inspect_ai.log import EvalSample

from ledger_core.inspect_worker import fence, internals
from ledger_core.inspect_worker.loading import LoadedArm
from ledger_core.inspect_worker.messages import Ask, Done, Failed, Orders, Stop, Waited
from ledger_core.inspect_worker.routing import PHASE, Phase, note_a_generation
from ledger_core.inspect_worker.samples import made_up, with_its_media
from ledger_core.inspect_worker.scores import score_among

Tell = Callable[[Done | Failed], None]
Asked = asyncio.Queue[Ask | Stop | Waited | None]
_ARM = "science_engine_arm"
_AT_ONCE = 1024
"""The most that a plan's concurrency can be. The recorder sets the pace."""
_LAST_OF_AN_ERROR = 2000


@dataclass
class _Answer:
    ask: Ask
    solving: Phase
    scoring: Phase
    running: internals.ActiveSample | None = field(default=None, repr=False)
    is_stopped: bool = False

    def stop(self) -> None:
        self.is_stopped = True
        if self.running:
            self.running.interrupt("error")

    def waited(self, seconds: float) -> None:
        """Inspect leaves its own waits out of a task's `working_limit`, and cannot see the recorder's."""
        if request := self.scoring.last_request or self.solving.last_request:
            request.run(internals.report_sample_waiting_time, seconds)


_ANSWER: ContextVar[_Answer] = ContextVar("answer")


class Feed(SampleSource):
    """One arm's."""

    def __init__(self, arm: LoadedArm, orders: Orders, tell: Tell) -> None:
        self.arm, self._orders, self._tell = arm, orders, tell
        self.answers: dict[tuple[str, int], _Answer] = {}
        """Those that are open, by id and epoch."""
        self._taken: set[tuple[str, int]] = set()
        self._waiting: asyncio.Queue[tuple[str, int] | None] = asyncio.Queue()
        self._fed = asyncio.Event()
        self._feeding: asyncio.Task[None] | None = None

    def task(self) -> Task:
        task, epochs = self.arm.task, self._orders.epochs
        return task_with(
            task,
            dataset=self,
            model=self.arm.model,
            epochs=Epochs(epochs, task.epochs_reducer if epochs == task.epochs else None),
            early_stopping=None,
            tags=[*(task.tags or ()), self.arm.name],
            metadata={**(task.metadata or {}), _ARM: self.arm.name},
        )

    def ask(self, ask: Ask) -> None:
        # Inspect runs an epoch once, so a question that the server turned away comes back as a later one.
        keys = ((ask.id, epoch) for epoch in count(ask.epoch, self._orders.epochs))
        self._taken.add(key := next(each for each in keys if each not in self._taken))
        self.answers[key] = _Answer(ask, Phase(ask.routes[0]), Phase(ask.routes[1]))
        self._waiting.put_nowait(key)

    def close(self) -> None:
        for answer in self.answers.values():
            answer.stop()
        self._waiting.put_nowait(None)

    async def next_samples(self) -> list[Sample] | None:
        """Inspect calls it only while idle, and only from here can a sample be fed to this task."""
        self._feeding = self._feeding or asyncio.create_task(self._feed())
        if self._feeding.done():
            return None
        await self._fed.wait()
        self._fed.clear()
        return []

    async def sample_complete(self, sample: EvalSample) -> None:
        answer = self.answers.pop((str(sample.id), sample.epoch))
        error = sample.error.message[-_LAST_OF_AN_ERROR:] if sample.error else None
        was_scored = any(each.event == "span_begin" and each.type == "scorer" for each in sample.events)
        score, why_not = None, answer.scoring.mistake or error or ""
        try:
            score = None if why_not else score_among(sample.scores or {}, self._orders.scorer)
        except ValueError as reason:
            why_not = str(reason)
        self._tell(
            Done(
                number=answer.ask.number,
                output=_encodable(sample.output.completion),
                error=_encodable(answer.solving.mistake or ("" if was_scored else error) or "") or None,
                score=score,
                why_no_score=_encodable(why_not),
                connections=sorted(answer.solving.connections),
                code_run=[*map(_encodable, fence.code_run())],
            )
        )

    async def _feed(self) -> None:
        try:
            while key := await self._waiting.get():
                name, epoch = key
                sample, ask = self.arm.samples[name], self.answers[key].ask
                if ask.made_up:
                    sample = made_up(sample, ask.made_up, self._orders.metadata.get("question"))
                try:
                    enqueue_sample(await with_its_media(sample), epoch=epoch)
                except Exception as error:  # Whatever a file or a URL may raise.
                    del self.answers[key]
                    self._tell(Done(number=ask.number, error=f"its media could not be read: {error!r}"))
                self._fed.set()
        finally:
            self._fed.set()


async def run(arms: list[LoadedArm], orders: Orders, listen: Callable[[], Asked], tell: Tell) -> None:
    """Until the queue that `listen` starts gives None."""
    feeds = {arm.name: Feed(arm, orders, tell) for arm in arms}
    _watch(feeds, tell)
    passing_on = asyncio.create_task(_pass_on(listen(), feeds, tell))
    await eval_async(
        [feed.task() for feed in feeds.values()],
        model=None,
        log_dir=orders.logs,
        log_format="eval",
        max_tasks=len(feeds),
        max_samples=_AT_ONCE,
        max_connections=_AT_ONCE,
        # The recorder sends a call again, and a sample's error is a missing answer.
        max_retries=0,
        retry_on_error=0,
        fail_on_error=False,
        score_on_error=False,
        batch=False,
        # Each flush rewrites the index. Not knowing how many will come, Inspect would flush each sample.
        log_buffer=max(10, len(arms[0].samples) * orders.epochs // 20),
        # Nobody watches it live, and no other program may steer it.
        log_realtime=False,
        score_display=False,
        ctl_server=False,
    )
    passing_on.cancel()


async def _pass_on(asked: Asked, feeds: dict[str, Feed], tell: Tell) -> None:
    while message := await asked.get():
        if isinstance(message, Ask):
            feeds[message.arm].ask(message)
            continue
        for answer in (each for feed in feeds.values() for each in feed.answers.values()):
            if answer.ask.number != message.number:
                continue
            if isinstance(message, Waited):
                answer.waited(message.seconds)
            else:
                answer.stop()
                tell(Done(number=message.number, error="it ran past [run] timeout"))  # A scorer may run on.
    for feed in feeds.values():
        feed.close()


def _watch(feeds: dict[str, Feed], tell: Tell) -> None:
    by_eval: dict[str, Feed] = {}

    @hooks(name="science-engine", description="Charges each call to its sample.")
    class _(Hooks):
        async def on_task_start(self, data: TaskStart) -> None:
            by_eval[data.eval_id] = feeds[(data.spec.metadata or {})[_ARM]]

        async def on_sample_init(self, data: SampleInit) -> None:
            _ANSWER.set(answer := by_eval[data.eval_id].answers[str(data.summary.id), data.summary.epoch])
            PHASE.set(answer.solving)
            answer.running = internals.sample_active()
            if answer.is_stopped:
                answer.stop()

        async def on_sample_scoring(self, data: SampleScoring) -> None:
            PHASE.set(_ANSWER.get().scoring)

        async def on_model_usage(self, data: ModelUsageData) -> None:
            note_a_generation(data.model_name)

        async def on_task_end(self, data: TaskEnd) -> None:
            if data.log.error:
                tell(Failed(failure=_encodable(data.log.error.message[-_LAST_OF_AN_ERROR:])))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
