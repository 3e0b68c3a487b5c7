"""Composes a session from its parts: a run's first, a later one, or a rehearsal."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import takewhile

from ledger_core import designs
from ledger_core.errors import BadInput, Refused
from ledger_core.recording.agents.code import Standing
from ledger_core.recording.attempts import Past
from ledger_core.recording.config import RunConfig
from ledger_core.recording.context import RunContext
from ledger_core.recording.data import data_identity, read_data
from ledger_core.recording.freezing import vouch
from ledger_core.recording.judge import Judge
from ledger_core.recording.links import overlaps, start_rehearsal
from ledger_core.recording.liveness import Liveness, require_not_run
from ledger_core.recording.log import Log
from ledger_core.recording.neighbours import Sight
from ledger_core.recording.plans import questions_of
from ledger_core.recording.policy import Pause
from ledger_core.recording.run import Run
from ledger_core.recording.session import Identify, Session
from ledger_core.release import RELEASE
from ledger_core.rules.costs import ChargedCall
from ledger_core.rules.data import Dataset, Question
from ledger_core.rules.run import RunFold
from ledger_core.rules.versions import TODAY
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.contract import authors_items
from ledger_core.schema.plan import Plan
from ledger_core.store.exported_keys import out_of_the_environment
from ledger_core.store.private import TO_MERGE
from ledger_core.wording.faults import changes
from ledger_core.wording.figures import counted


def new_fold(log: Log) -> RunFold:
    """For the experiment's run, before any of its events."""
    state, plan = log.progress, log.plan
    frozen = log.read(state.freeze_seq, e.Frozen)
    data = log.read(frozen.data, e.DataRecorded)
    return RunFold(
        plan,
        designs.of(plan),
        state.questions,
        frozen,
        seed=log.writer.event(state.freeze_seq or 0).hash,
        clusters=data.clusters or (),
        tags=data.tags,
        rule_version=state.rule_version,
        preflight_passed=state.preflight_passed,
    )


def run_so_far(log: Log) -> Iterator[tuple[int, e.EventData]]:
    return ((event.seq, parse(event)) for event in log.events(log.progress.run_seq))


def with_frozen_code(log: Log, config: RunConfig, paused: RunFold | None = None) -> RunConfig:
    frozen = log.read(log.progress.freeze_seq, e.Frozen)
    standing = (
        Standing(frozen.release, paused.identity, paused.may_mend_code(), paused.pauses[-1], frozen.commits)
        if paused
        else Standing(frozen.release, frozen.identity, commits=frozen.commits)
    )
    return config.with_code(log.plan, lambda: [read_data(log, frozen.data).questions], standing)


def identifier(log: Log, config: RunConfig) -> Identify:
    frozen = log.read(log.progress.freeze_seq, e.Frozen)
    of_the_rest, of_data = config.identifier(log.plan, frozen), data_identity(log, frozen.data)
    return lambda: of_the_rest() + of_data


def require_as_frozen(log: Log, now: list[e.IdentityItem]) -> None:
    frozen = log.read(log.progress.freeze_seq, e.Frozen).identity
    _require_unchanged(log, changes(authors_items(frozen, designs.of(log.plan)), now))


@contextmanager
def first_session(log: Log, config: RunConfig) -> Iterator[Run]:
    with Liveness(log).alone():
        config = with_frozen_code(log, config)
        data, identify = read_data(log, log.progress.data_seq), identifier(log, config)
        require_as_frozen(log, identity := identify())
        _require_counters(log.plan, config)
        if not vouch(log) and log.plan.require_witness:
            raise Refused(
                f"{log.name} requires a witness, and none cosigned its freeze. Add one with "
                "`science-engine witness add`, or wait for it, and try again: nothing is used up."
            )
        session = Session(log, new_fold(log), config.monitor, data.questions, trials=_trials(log))
        start = _start(log, data, identity)
        with session.opened(start, identify), _equipped(session, data, config) as (run, _):
            yield run


def _start(log: Log, data: Dataset, identity: list[e.IdentityItem]) -> e.RunStarted:
    sight, signed = Sight.of(log.writer), log.read(log.progress.freeze_seq, e.Frozen).earlier
    return e.RunStarted(
        identity=identity,
        release=RELEASE,
        rule_version=TODAY,
        overlaps=overlaps(sight, log.name, data),
        since=Past(sight, log.plan, data).attempts(besides=signed),
    )


@contextmanager
def later_session(log: Log, config: RunConfig, budget: Fraction | None) -> Iterator[Run]:
    with Liveness(log).alone():
        if (stage := log.progress.stage) != "paused":
            raise Refused(f"{log.name} is {stage}: only a paused run can be resumed")
        data, fold = read_data(log, log.progress.data_seq), new_fold(log)
        session = Session(
            log,
            fold,
            config.monitor,
            data.questions,
            past=run_so_far(log),
            trials=_trials(log),
            budget=budget,
        )
        identify = identifier(log, config := with_frozen_code(log, config, fold))
        _require_unchanged(log, changes(*fold.compared_on_resuming(identity := identify())))
        _require_counters(log.plan, config)
        shared = overlaps(Sight.of(log.writer), log.name, data)
        resumption = e.RunResumed(identity=identity, release=RELEASE, overlaps=shared)
        with session.opened(resumption, identify), _equipped(session, data, config) as (run, judge):
            if judge:
                _judge_what_is_left(session, judge, data)
            yield run


def _judge_what_is_left(session: Session, judge: Judge, data: Dataset) -> None:
    """Pauses once for answers that are on another machine, which the author may be able to fetch."""
    log, unjudged = session.log, session.fold.unjudged()
    texts = [log.text_if_here(log.read(answer.seq, e.AnswerRecorded).answer) for answer in unjudged]
    cause = f"this store lacks the text of {counted(texts.count(None), 'answer')} that the judge must score"
    if None in texts and all(pause.cause != cause for pause in session.fold.pauses):
        detail = f"{TO_MERGE}\nIf you go on without that, the missing scores count against the claim."
        raise session.want_pause(Pause(cause, detail=detail))
    for answer, text in zip(unjudged, texts, strict=True):
        if text is not None:
            cell = (answer.arm, answer.question, answer.sample)
            judge.score(cell, data.questions[answer.question - 1], text)


@contextmanager
def rehearsal(log: Log, plan: Plan, data: Dataset, config: RunConfig) -> Iterator[tuple[Run, Session]]:
    require_not_run(log)
    if config.taken is None:
        state = log.writer.state().experiments.get(log.name)
        real: Sequence[Question] = ()
        if state and state.data_seq is not None:
            real = read_data(log, state.data_seq).questions
        elif designs.commands_of(plan):
            with suppress(BadInput):  # They may not be written yet.
                real = questions_of(plan, config.folder) or ()
        config = config.with_code(plan, lambda: [data.questions, real])
    session = Session(
        log, RunFold(plan, designs.of(plan), len(data.questions)), None, data.questions, is_rehearsal=True
    )
    with Liveness(log).alone():
        start_rehearsal(log, plan, data)
        with session.opened(None, None), _equipped(session, data, config) as (run, _):
            yield run, session


@contextmanager
def _equipped(session: Session, data: Dataset, config: RunConfig) -> Iterator[tuple[Run, Judge | None]]:
    with out_of_the_environment(), closing(RunContext(session, data, config)) as context:
        judge = Judge(session.plan.judge, session, context) if session.plan.judge else None
        yield Run(session, context, config.grader, judge), judge
        if judge:
            judge.settle()


def _trials(log: Log) -> Iterator[list[ChargedCall]]:
    """The calls of each, which the run's budget covers too."""
    for seq in log.progress.rehearsal_seqs:
        if (start := log.read(seq, e.RehearsalStarted)).questions == 1:
            fold = RunFold(start.plan, designs.of(start.plan), 1)
            for event in takewhile(lambda each: each.type != e.RehearsalEnded.TYPE, log.events(seq)):
                fold.apply(event.seq, parse(event))
            yield fold.calls


def _require_unchanged(log: Log, changed: list[str]) -> None:
    if changed:
        is_script = any(change.startswith("code agents") for change in changed)
        raise Refused(
            f"{log.name} is not as it was frozen: {'; '.join(changed)}.\nRestore what changed and try "
            "again: nothing is used up." + " From another script, pass the frozen files as code=." * is_script
        )


def _require_counters(plan: Plan, config: RunConfig) -> None:
    """Unreadable counters are a refusal now, and would be a pause later."""
    if config.monitor and plan.server.counters_bind:
        config.monitor.counters()
