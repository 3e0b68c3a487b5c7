"""An experiment's ties to earlier experiments and rehearsals in its ledger."""

from collections.abc import Iterator
from contextlib import suppress

from ledger_core.chain.event import Event
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, Refused
from ledger_core.recording.data import design_digest, design_text, read_data
from ledger_core.recording.log import Log, TextsLost
from ledger_core.rules.data import Dataset, fingerprints
from ledger_core.rules.lifecycle import Lifecycle, must_name
from ledger_core.rules.progress import ExperimentState
from ledger_core.schema import events as e
from ledger_core.schema.plan import Citation, Plan
from ledger_core.store.writer import Writer


def with_hashes(writer: Writer[Lifecycle], plan: Plan) -> Plan:
    """Completes each citation that only names an experiment of this ledger."""

    def cited(key: str, citation: Citation) -> Citation:
        if citation.hash is not None:
            return citation
        earlier = writer.state().experiments.get(citation.experiment)
        is_here = citation.ledger in (None, writer.folder.name) and citation.experiment != plan.name
        if not is_here or earlier is None or earlier.hash is None:
            raise BadInput(
                f"{key}: this ledger has no earlier experiment {citation.experiment}; to cite another "
                "ledger's, give its hash, as `science-engine repeat LEDGER/EXPERIMENT` does"
            )
        return citation.model_copy(update={"hash": earlier.hash})

    keys = ("repeats", "extends")
    return plan.model_copy(update={key: [cited(key, c) for c in getattr(plan, key)] for key in keys})


def twins(writer: Writer[Lifecycle], plan: Plan, data: Dataset) -> list[str]:
    return [
        name for name, state in _rivals(writer, plan.name) if _is_twin(Log(writer, name), state, plan, data)
    ]


def require_named(writer: Writer[Lifecycle], plan: Plan, data: Dataset) -> None:
    found, states = twins(writer, plan, data), writer.state().experiments
    if found and {citation.hash for citation in plan.repeats}.isdisjoint(states[name].hash for name in found):
        raise Refused(f"{plan.name}: {must_name(found[-1])}")


def _rivals(writer: Writer[Lifecycle], name: str) -> Iterator[tuple[str, ExperimentState]]:
    """Experiments that were frozen, or that came before this one and may yet be."""
    states = dict(writer.state().experiments)
    own = states.pop(name, None)
    for other, state in states.items():
        is_earlier = own is None or own.hash is None or state.first_seq < own.first_seq
        is_pending = is_earlier and state.data_seq is not None and state.stage != "withdrawn"
        if (state.design is not None or is_pending) and not (own and own.hash in state.repeats):
            yield other, state


def _is_twin(log: Log, state: ExperimentState, plan: Plan, data: Dataset) -> bool:
    try:
        if state.freeze_seq is None:
            return design_digest(log.plan, read_data(log, state.data_seq)) == design_digest(plan, data)
        return log.resolve(log.read(state.freeze_seq, e.Frozen).design) == design_digest(plan, data)
    except TextsLost:  # If the key that hid its design is here, the digest can still be worked out again.
        if state.freeze_seq is None:
            return False
        signer = log.writer.event(state.freeze_seq).signer
        return design_text(log, plan, data, [], signer) == log.read(state.freeze_seq, e.Frozen).design


def overlaps(log: Log, data: Dataset) -> list[e.Overlap]:
    """With every other run and every rehearsal in the ledger, as far as this store can tell."""
    ours, found = {fingerprints(question)[0] for question in data.questions}, []
    for name, state in dict(log.writer.state().experiments).items():
        other = Log(log.writer, name)
        if rehearsed := count_rehearsed(other, data):
            found.append(e.Overlap(experiment=name, asked_in="rehearsal", shared=rehearsed))
        if name == log.name or state.data_seq is None or state.freeze_seq is None:
            continue
        try:
            theirs = read_data(other, state.data_seq).questions if state.run_seq else ()
            if shared := len(ours & {fingerprints(question)[0] for question in theirs}):
                found.append(e.Overlap(experiment=name, asked_in="run", shared=shared))
            other.resolve(other.read(state.freeze_seq, e.Frozen).design)
        except TextsLost:
            event = log.writer.event(state.data_seq)
            was_ours = event.type.endswith("/1") and log.secret("texts", event.signer) is not None
            if was_ours and state.questions == len(data.questions):
                found.append(e.Overlap(experiment=name, asked_in="run", shared=None))
    return found


def start_rehearsal(log: Log, plan: Plan, data: Dataset) -> Event:
    state = log.writer.state().experiments.get(log.name)
    asked = [fingerprints(each)[0] for each in data.questions]
    if state is not None and state.data_seq is not None:
        real = {fingerprints(question)[0] for question in read_data(log, state.data_seq).questions}
        if shared := len(real.intersection(asked)):
            raise Refused(f"{shared:,} of these questions are {log.name}'s own: rehearse on others")
    hidden: list[PrivateText] = []
    text = log.text("\n".join(asked), None if plan.publish_texts else hidden)
    return log.append(e.RehearsalStarted(plan=plan, questions=len(asked), asked=text), hidden)


def count_rehearsed(log: Log, data: Dataset) -> int:
    asked: set[str] = set()
    for seq in log.progress.rehearsal_seqs:
        with suppress(TextsLost):
            asked.update(log.resolve(log.read(seq, e.RehearsalStarted).asked).split())
    return sum(not asked.isdisjoint(fingerprints(question)) for question in data.questions) if asked else 0
