"""An experiment's ties to earlier experiments and rehearsals in its ledger."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ledger_core import designs
from ledger_core.chain.event import Event
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, Refused
from ledger_core.recording.data import design_digest, hidden_design, read_data
from ledger_core.recording.log import Log, TextsLost
from ledger_core.recording.neighbours import Neighbour, Sight
from ledger_core.rules.data import Dataset, fingerprints
from ledger_core.rules.lifecycle import must_name
from ledger_core.rules.versions import TODAY
from ledger_core.schema import events as e
from ledger_core.schema.codec import version_of
from ledger_core.schema.contract import arms_in_design, code_items
from ledger_core.schema.plan import Citation, Plan
from ledger_core.store.keys import HeldKeys


def with_hashes(sight: Sight, plan: Plan) -> Plan:
    """Completes each citation that only names an experiment of this ledger."""

    def cited(key: str, citation: Citation) -> Citation:
        if citation.hash is not None:
            return citation
        earlier = sight.own.get(citation.experiment)
        is_here = citation.ledger in (None, sight.folder.name) and citation.experiment != plan.name
        if not is_here or earlier is None or earlier.state.hash is None:
            raise BadInput(
                f"{key}: this ledger has no earlier experiment {citation.experiment}; to cite another "
                "ledger's, give its hash, as `science-engine repeat LEDGER/EXPERIMENT` does"
            )
        return citation.model_copy(update={"hash": earlier.state.hash})

    keys = ("repeats", "extends")
    return plan.model_copy(update={key: [cited(key, c) for c in getattr(plan, key)] for key in keys})


def twins(sight: Sight, plan: Plan, data: Dataset, folder: Path) -> list[str]:
    files, rivals = _files_now(plan, folder), _rivals(sight, plan.name)
    return [each.name for each in rivals if _is_twin(each, sight.keys, plan, data, files, folder)]


def require_named(sight: Sight, plan: Plan, data: Dataset, folder: Path) -> None:
    found, cited = twins(sight, plan, data, folder), {citation.hash for citation in plan.repeats}
    if found and cited.isdisjoint(sight.own[name].state.hash for name in found):
        raise Refused(f"{plan.name}: {must_name(found[-1])}")


def _rivals(sight: Sight, name: str) -> Iterator[Neighbour]:
    """Experiments that were frozen, or that came before this one and may yet be."""
    states = {other: each.state for other, each in sight.own.items()}
    own = states.pop(name, None)
    for other, state in states.items():
        is_earlier = own is None or own.hash is None or state.first_seq < own.first_seq
        is_pending = is_earlier and state.data_seq is not None and state.stage != "withdrawn"
        if (state.design is not None or is_pending) and not (own and own.hash in state.repeats):
            yield sight.own[other]


def _is_twin(
    other: Neighbour, keys: HeldKeys, plan: Plan, data: Dataset, files: Mapping[str, str], folder: Path
) -> bool:
    if (seq := other.state.freeze_seq) is None:
        with suppress(TextsLost):
            theirs = design_digest(other.written_plan, other.data(), _files_now(other.written_plan, folder))
            return theirs == design_digest(plan, data, files)
        return False
    freeze, frozen = other.event(seq), other.read(seq, e.Frozen)
    version = version_of(freeze)
    if version < TODAY and _arms(plan, files) != _arms(other.written_plan, code_items(frozen.identity)):
        return False  # Its digest does not tell one prompt from another.
    # If the key that hid its design is here, the digest can be worked out again without the text.
    design, secret = design_digest(plan, data, files, version), keys.secret(freeze.signer, "designs")
    return other.text_if_here(frozen.design) == design or hidden_design(design, secret) == frozen.design


def _arms(plan: Plan, files: Mapping[str, str]) -> list[list[str]]:
    return arms_in_design(plan, designs.of(plan), files, TODAY)


def _files_now(plan: Plan, folder: Path) -> dict[str, str]:
    """The hashes of the files that its arms name. It is for the freeze to refuse one that is missing."""
    hashes = {}
    for arm in plan.arms:
        for name, hash_of in designs.of(plan)[arm.name].frozen_files(arm, folder).items():
            with suppress(BadInput):
                hashes[name] = hash_of()
    return hashes


def overlaps(sight: Sight, own: str, data: Dataset) -> list[e.Overlap]:
    """With every other run and every rehearsal in the ledger, as far as this store can tell."""
    ours, found = {fingerprints(question)[0] for question in data.questions}, []
    for name, other in sight.own.items():
        state = other.state
        if rehearsed := count_rehearsed(other, data):
            found.append(e.Overlap(experiment=name, asked_in="rehearsal", shared=rehearsed))
        if name == own or state.data_seq is None or state.freeze_seq is None:
            continue
        try:
            if state.run_seq and (shared := len(ours & other.asked)):
                found.append(e.Overlap(experiment=name, asked_in="run", shared=shared))
            other.resolve(other.read(state.freeze_seq, e.Frozen).design)
        except TextsLost:
            event = other.event(state.data_seq)
            was_ours = version_of(event) == 1 and sight.keys.find(event.signer) is not None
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
    return log.append(
        e.RehearsalStarted(plan=log.to_sign(plan, hidden), questions=len(asked), asked=text), hidden
    )


def count_rehearsed(experiment: Neighbour, data: Dataset) -> int:
    asked: set[str] = set()
    for seq in experiment.state.rehearsal_seqs:
        with suppress(TextsLost):
            asked.update(experiment.resolve(experiment.read(seq, e.RehearsalStarted).asked).split())
    return sum(not asked.isdisjoint(fingerprints(question)) for question in data.questions) if asked else 0
