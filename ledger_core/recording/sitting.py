"""Composes a run from its parts: a first sitting, a later one, or a rehearsal."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction

from ledger_core import designs
from ledger_core.errors import BadInput, LedgerError, Refused
from ledger_core.experiment.data import Dataset, Question, plain
from ledger_core.recording import traffic
from ledger_core.recording.answers import Answers
from ledger_core.recording.apparatus import Apparatus
from ledger_core.recording.bench import RunBench
from ledger_core.recording.data import data_identity, read_data
from ledger_core.recording.freezing import vouch
from ledger_core.recording.links import overlaps, start_rehearsal
from ledger_core.recording.liveness import Liveness, require_not_run
from ledger_core.recording.log import Log, TextsLost
from ledger_core.recording.run import Run
from ledger_core.recording.run_journal import RunJournal
from ledger_core.recording.turns import Turns
from ledger_core.release import RELEASE
from ledger_core.rules.run import RunFold
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.plan import Plan
from ledger_core.schema.terms import authors_items
from ledger_core.wording.faults import changes

Identify = Callable[[], list[e.IdentityItem]]
_TRIALS_PATIENCE_S = 10


def fold_of(log: Log) -> RunFold:
    """For the experiment's run, before any of its events."""
    state, plan = log.progress, log.plan
    frozen = log.read(state.freeze_seq, e.Frozen)
    return RunFold(
        plan,
        designs.of(plan),
        state.questions,
        frozen,
        clusters=log.read(frozen.data, e.DataRecorded).clusters or (),
        rule_version=1 if state.rule_version == 1 else 2,
        preflight_passed=state.preflight_passed,
    )


def identifier(log: Log, apparatus: Apparatus) -> Identify:
    frozen = log.read(log.progress.freeze_seq, e.Frozen)
    of_the_rest, of_data = apparatus.identifier(log.plan, frozen), data_identity(log, frozen.data)
    return lambda: of_the_rest() + of_data


def require_unchanged(log: Log, changed: list[str]) -> None:
    """Raises Refused, naming what is no longer as it was frozen."""
    if changed:
        is_script = any(change.startswith("code agents") for change in changed)
        raise Refused(
            f"{log.name} is not as it was frozen: {'; '.join(changed)}.\nRestore what changed and try "
            "again: nothing is used up." + " From another script, pass the frozen files as code=." * is_script
        )


def changes_since_freeze(log: Log, now: list[e.IdentityItem]) -> list[str]:
    return list(
        changes(
            authors_items(log.read(log.progress.freeze_seq, e.Frozen).identity, designs.of(log.plan)), now
        )
    )


@contextmanager
def first_sitting(log: Log, apparatus: Apparatus) -> Iterator[Run]:
    with Liveness(log).alone():
        data, identify = read_data(log, log.progress.data_seq), identifier(log, apparatus)
        require_unchanged(log, changes_since_freeze(log, identity := identify()))
        _require_server(log.plan, apparatus)
        if not vouch(log) and log.plan.require_witness:
            raise Refused(
                f"{log.name} requires a witness, and none cosigned its freeze. Add one with "
                "`science-engine witness add`, or wait for it, and try again: nothing is used up."
            )
        journal = RunJournal(log, fold_of(log), apparatus.monitor)
        journal.append(
            e.RunStarted(identity=identity, release=RELEASE, rule_version=2, overlaps=overlaps(log, data))
        )
        with _seated(journal, data, apparatus, identify) as (run, _, _):
            yield run


@contextmanager
def later_sitting(log: Log, apparatus: Apparatus, budget: Fraction | None) -> Iterator[Run]:
    with Liveness(log).alone():
        if (stage := log.progress.stage) != "paused":
            raise Refused(f"{log.name} is {stage}: only a paused run can be resumed")
        data, identify = read_data(log, log.progress.data_seq), identifier(log, apparatus)
        journal = RunJournal(log, fold_of(log), apparatus.monitor)
        for event in log.events(log.progress.run_seq):
            journal.observe(event.seq, parse(event))
        journal.budget.limit = journal.budget.limit if budget is None else budget
        require_unchanged(log, changes(*journal.fold.compared_on_resuming(identity := identify())))
        _require_server(log.plan, apparatus)
        journal.append(e.RunResumed(identity=identity, release=RELEASE, overlaps=overlaps(log, data)))
        with _seated(journal, data, apparatus, identify) as (run, _, bench):
            for seq, arm, number, sample, *_ in journal.fold.unjudged():
                with suppress(TextsLost):
                    answer = log.resolve(log.read(seq, e.AnswerRecorded).answer)
                    bench.judge(arm, number, sample, data.questions[number - 1], answer)
            yield run


@contextmanager
def rehearsal(
    log: Log, plan: Plan, data: Dataset, apparatus: Apparatus
) -> Iterator[tuple[Run, Answers, RunJournal]]:
    require_not_run(log)
    fold = RunFold(plan, designs.of(plan), len(data.questions))
    journal = RunJournal(log, fold, apparatus.monitor, is_rehearsal=True)
    with Liveness(log).alone():
        start_rehearsal(log, plan, data)
        with _seated(journal, data, apparatus, None) as (run, answers, _):
            yield run, answers, journal


def trial(log: Log, plan: Plan, real: Dataset, apparatus: Apparatus) -> None:
    """One call for each arm, on a question that is not in the data. Raises Refused with what went wrong."""
    taken = {plain(question.text) for question in real.questions}
    sums = (Question(f"What is {n} + {n}?", str(2 * n)) for n in range(1717, 1718 + len(taken)))
    question = (
        Question(plan.run.trial, "0")
        if plan.run.trial
        else next(each for each in sums if plain(each.text) not in taken)
    )
    if plain(question.text) in taken:
        raise BadInput("run.trial: must be a question that is not in the data")
    before, once = apparatus.identifier(plan)(), plan.model_copy(update={"samples": 1})
    with rehearsal(log, once, Dataset([question]), apparatus) as (run, answers, journal):
        journal.patience = min(journal.patience, _TRIALS_PATIENCE_S)
        run.compare(threads=1)
    problems = [f"{arm}: {failure}" for arm, failure in answers.failures.items()]
    if journal.pause and not problems:
        problems.append(f"{journal.pause.cause}. {journal.pause.detail}")
    for task, failed in journal.last_failure.items() if plan.judge and not problems else ():
        if journal.fold.task(*task).score is None:
            problems.append(f"the judge, on {task[0]}'s answer: {failed.cause}")
    for arm in run.totals() if not problems else ():
        if not arm.calls and arm.questions:
            problems.append(
                f"{arm.name} made no call through the recorder. Its program must take its server from "
                "the provider's base URL variable"
            )
    if not problems and (changed := list(changes(before, apparatus.identifier(plan)()))):
        problems.append(f"a file that is to be frozen changed during it: {changed[0]}")
    if problems or run.fault:
        hint = f'Its question was "{question.text}"; [run] trial sets another. Nothing is spent.'
        raise Refused("\n".join(["The trial call failed.", *(problems or [str(run.fault)]), hint]))


def _require_server(plan: Plan, apparatus: Apparatus) -> None:
    """Unreadable counters are a refusal now, and would be a pause later."""
    if apparatus.monitor and plan.server.counters_bind:
        apparatus.monitor.counters()


@contextmanager
def _seated(
    journal: RunJournal, data: Dataset, apparatus: Apparatus, identify: Identify | None
) -> Iterator[tuple[Run, Answers, RunBench]]:
    log = journal.log
    # New for each run, or a warm server would flatter it; and the same in each of its sittings.
    start = None if journal.is_rehearsal else log.writer.event(log.progress.run_seq or 0).hash
    turns = Turns(journal, (start and log.secret(f"salts/{start}")) or os.urandom(32))
    answers, bench = Answers(journal, data.questions, apparatus.grader), RunBench(turns, apparatus)
    traffic.watch()
    with journal.sitting(identify):
        try:
            with suppress(LedgerError):  # The first question raises it again.
                journal.read_counters()
            yield Run(data.questions, turns, answers, bench), answers, bench
            if not journal.pause:
                answers.release()
        finally:
            bench.close()
