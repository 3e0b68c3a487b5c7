"""An experiment's ties to earlier ones in its ledger."""

from collections.abc import Iterator

from ledger_core.errors import BadInput, Refused
from ledger_core.experiment.lifecycle import Lifecycle, must_name
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.plan import Citation, Plan
from ledger_core.experiment.progress import Progress
from ledger_core.recording.data import Dataset
from ledger_core.recording.log import Log
from ledger_core.recording.recorded_data import design_digest, read_data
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
                "ledger's, give its hash, as `python -m runner repeat LEDGER/EXPERIMENT` does"
            )
        return citation.model_copy(update={"hash": earlier.hash})

    keys = ("repeats", "extends")
    return plan.model_copy(update={key: [cited(key, c) for c in getattr(plan, key)] for key in keys})


def twins(writer: Writer[Lifecycle], plan: Plan, data: Dataset) -> list[str]:
    design = design_digest(plan, data)
    return [name for name, state in _rivals(writer, plan.name) if _design(Log(writer, name), state) == design]


def require_named(writer: Writer[Lifecycle], plan: Plan, data: Dataset) -> None:
    found, states = twins(writer, plan, data), writer.state().experiments
    if found and {citation.hash for citation in plan.repeats}.isdisjoint(states[name].hash for name in found):
        raise Refused(f"{plan.name}: {must_name(found[-1])}")


def _rivals(writer: Writer[Lifecycle], name: str) -> Iterator[tuple[str, Progress]]:
    """Experiments that were frozen, or that came before this one and may yet be."""
    states = dict(writer.state().experiments)
    own = states.pop(name, None)
    for other, state in states.items():
        is_earlier = own is None or own.hash is None or state.first_seq < own.first_seq
        is_pending = is_earlier and state.data_seq is not None and state.stage != "withdrawn"
        if (state.design is not None or is_pending) and not (own and own.hash in state.repeats):
            yield other, state


def _design(log: Log, state: Progress) -> str | None:
    try:
        if state.freeze_seq is not None:
            return log.resolve(log.read(state.freeze_seq, e.Frozen).design)
        return design_digest(log.plan, read_data(log, log.read(state.data_seq, e.DataRecorded)))
    except Refused:  # Its private texts are in someone else's store.
        return None
