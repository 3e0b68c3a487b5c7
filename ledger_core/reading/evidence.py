"""A sceptic's five questions, each answered at the strength that this reader really checked."""

from datetime import datetime

from ledger_core.chain.cosignature import Cosignature
from ledger_core.chain.verify import Verification
from ledger_core.reading.experiment import EvidenceLine, ExperimentView, Strength
from ledger_core.rules.versions import TODAY
from ledger_core.schema.events import ON_FROZEN_WEIGHTS
from ledger_core.wording.figures import counted

Answer = tuple[Strength, str]
_NOTHING: Answer = ("weak", "nothing shows it")


def evidence(view: ExperimentView, verification: Verification) -> tuple[EvidenceLine, ...]:
    if view.start is None:
        return ()
    answers = {
        "Did the plan come first?": _plan_came_first(view, verification),
        "Was this the only attempt?": _only_attempt(view, verification),
        "Is every call here?": _every_call(view),
        "Did the named model say this?": _replayed(view),
        "Does the label follow?": _label_follows(view),
    }
    return tuple(EvidenceLine(question, answer, strength) for question, (strength, answer) in answers.items())


def _before_the_run(view: ExperimentView, verification: Verification) -> list[Cosignature]:
    """The cosignatures, checked or not, of a ledger that held the freeze and not yet the run."""
    sizes = range(view.freeze.seq + 1, view.start.seq + 1) if view.freeze and view.start else ()
    return [each for each in verification.cosignatures if each.size in sizes]


def _plan_came_first(view: ExperimentView, verification: Verification) -> Answer:
    cosigned = _before_the_run(view, verification)
    if view.plan.require_witness and not cosigned:
        return "weak", "the author's clock says so: the plan requires a witness, and no cosignature is here"
    if checked := next((each for each in cosigned if each.is_checked), None):
        return (
            "strong",
            f"a witness cosigned the freeze before the run: {checked.witness}, at {_moment(checked.time)}",
        )
    unchecked = [
        *[f"a timestamp of {_moment(view.timestamp)}, whose issuer is not checked"] * bool(view.timestamp),
        *["a cosignature, unchecked until you give its key to --witness"] * bool(cosigned),
    ]
    return "weak", "; there is also ".join(["the author's clock says so", *unchecked])


def _only_attempt(view: ExperimentView, verification: Verification) -> Answer:
    if view.may_have_unseen_attempts:
        known = f"it is {view.attempt}" if view.other_attempts else "its own record names no other"
        return "weak", f"unchecked: {known}, and this file withholds lines that could show more"
    # The witness must have seen the whole ledger up to this run's end, or a rival run could be cut from it.
    seen = max((each.size for each in verification.witnessed.values()), default=0)
    if view.end and seen > view.end.seq and not view.other_attempts:
        if view.has_public_texts:
            return "strong", "the only one on a witnessed ledger"
        return (
            "partial",
            "the only one on a witnessed ledger, going by the author's digests of private questions",
        )
    is_here = all(each.id.startswith(f"{view.ledger}/") for each in view.other_attempts)
    return "weak", f"{view.attempt} on {'this ledger' if is_here else 'these ledgers'}"


def _moment(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else ""


def _every_call(view: ExperimentView) -> Answer:
    if not (run := view.run):
        return _NOTHING
    if run.fold.went_round:
        return "weak", f"perhaps not: {' and '.join(run.fold.went_round)} went round the recorder"
    counters = run.fold.counters
    if counters.is_contradicted:
        return "weak", "perhaps not: the server's counters differ from the journal"
    if not counters.confirmed:
        return _NOTHING
    is_unread = counters.has_unread_calls or counters.last_reading is None
    if counters.unconfirmed or (counters.binds and is_unread):
        calls = counted(counters.confirmed, "call")
        return (
            "partial",
            f"the server's counters equal the journal for {calls}, and nothing shows it for the rest",
        )
    if lost := sum(call.outcome == "lost" for call in view.calls):
        return "partial", f"the server's counters fit the journal, allowing for {counted(lost, 'lost call')}"
    if counters.has_a_gap:
        return "partial", "the server's counters equal the journal, except across a pause or a restart"
    return "strong", "the server's counters equal the journal"


def _replayed(view: ExperimentView) -> Answer:
    for each in view.replays:
        if (flagged := each.data.flagged) or not each.data.consistent:
            return "weak", f"perhaps not: a replay flagged {counted(len(flagged), 'call')}, says {each.by}"
    signed = max(view.replays, key=lambda each: each.data.checked, default=None)
    if signed is None or not (best := signed.data).checked:
        return _NOTHING
    weights = "its weights" if best.backend.endswith(ON_FROZEN_WEIGHTS) else "weights not held to the freeze"
    rest = f", and {best.calls - best.replayable:,} could not be" if best.replayable < best.calls else ""
    return "partial", (
        f"a sample replayed on {weights} ({best.checked:,} of {counted(best.calls, 'call')}{rest}), "
        f"says {signed.by}; not recomputed here"
    )


def _label_follows(view: ExperimentView) -> Answer:
    if view.report is None or not (run := view.run):
        return "weak", "there is no label yet" if view.report is None else "no: the run cannot be followed"
    if view.report.disagreements:
        return "weak", "no: the audit disagrees with the record"
    if view.plan.grader == "own/1":
        return "weak", "some grades are the author's own"
    if view.plan.script:
        return "weak", "the sums do, but the grades are those of a frozen script, on the author's machine"
    if view.plan.scorer:
        return "weak", "the sums do, but the grades are Inspect's, on the author's machine"
    tally = run.inquiry.tally
    if any(tally[f"{texts} private"] for texts in ("answers", "verdicts", "replies")):
        return "weak", "the sums do, but the texts are private: some grades are the author's own"
    has_own_agents = len(run.script.arms) < len(view.plan.arms)
    if has_own_agents and view.rule_version == TODAY:
        if run.sources.has_one_key and not view.plan.judge:
            return "weak", "the sums do, but every question expects one answer: the author's own code grades"
        if run.sources.unsourced:
            answers = counted(run.sources.unsourced, "answer")
            return "weak", f"the grades do, but the author's own code gave {answers} that no reply holds"
    if told := tally["counted by caller"]:
        return (
            "partial",
            f"the grades are recomputed, but the counts of {counted(told, 'call')} are the author's own",
        )
    holder = "this file" if view.unseen else "only this machine"
    notes = [
        *[f"with private texts that {holder} holds"] * (not view.has_public_texts),
        *["the judge's included"] * (view.plan.judge is not None),
        *["though the agents' own code made answers of them"] * has_own_agents,
    ]
    return "strong", ", ".join(["all recomputed from raw replies", *notes])
