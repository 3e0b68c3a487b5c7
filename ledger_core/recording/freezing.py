"""Makes the freeze, and has others vouch for its time."""

import base64
import os
from collections.abc import Sequence

from ledger_core import designs
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import Refused
from ledger_core.recording.agents.listings import sealed
from ledger_core.recording.attempts import Past
from ledger_core.recording.commits import commit_of
from ledger_core.recording.config import RunConfig
from ledger_core.recording.data import data_identity, design_digest, design_text, read_data
from ledger_core.recording.fitness import require_tags, require_usable
from ledger_core.recording.links import count_rehearsed, require_named
from ledger_core.recording.log import Log
from ledger_core.recording.neighbours import Sight
from ledger_core.recording.own_ledger import absent_forerunner
from ledger_core.release import RELEASE
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.schema.contract import code_items
from ledger_core.schema.plan import Plan
from ledger_core.witness.sigsum import log_freeze
from ledger_core.witness.timestamp import request_token
from ledger_core.witness.witnesses import Witnesses
from ledger_core.wording.faults import departures


def freeze(log: Log, config: RunConfig, notes: Sequence[str]) -> None:
    state = log.progress
    plan_sha256, data_seq, plan = state.plan_sha256, state.data_seq, log.plan
    if plan_sha256 is None or data_seq is None:
        raise Refused(f"{log.name} has no questions yet: pass them to freeze")
    data = read_data(log, data_seq)
    require_usable(plan, data)  # An amendment may have come after the data.
    require_tags(plan, data)
    if state.freeze_seq is None:
        require_named(Sight.of(log.writer), plan, data, config.folder)
    config = config.with_code(plan, lambda: [data.questions])
    identity = config.identifier(plan)() + data_identity(log, data_seq)
    if unplanned := departures(plan, identity):
        raise Refused(f"{log.name} cannot be frozen: {'; '.join(unplanned)}")
    sight = Sight.of(log.writer)
    past = Past(sight, plan, data)
    past.require_no_looser()
    hidden: list[PrivateText] = []
    design = design_text(
        log, design_digest(plan, data, code_items(identity)), None if plan.publish_texts else hidden
    )
    if rehearsed := count_rehearsed(sight.own[log.name], data):
        notes = [*notes, f"{rehearsed:,} of the {len(data.questions):,} questions were asked in a rehearsal."]
    if absent := absent_forerunner(log.writer):
        notes = [
            *notes,
            f"Its ledger follows {absent}, which was not beside it whole, so its attempts may be uncounted.",
        ]
    of_the_checkout = commit_of(config.folder, log.writer.folder.resolve().parent) if plan.series else []
    frozen = e.Frozen(
        plan_sha256=plan_sha256,
        data=data_seq,
        design=design,
        identity=identity,
        notes=[*notes],
        release=RELEASE,
        listings=_listings(log, plan, identity),
        earlier=past.attempts(),
        served=served_in_the_trial(log, plan),
        commits=[*of_the_checkout, *config.commits],
    )
    log.append(frozen, hidden)
    vouch(log)


def _listings(log: Log, plan: Plan, identity: Sequence[e.IdentityItem]) -> str | None:
    """Only where `run --require` may have to name a file. A series takes any change as its next run."""
    if plan.series or any(design.is_in_a_program for design in designs.of(plan).values()):
        return None
    return sealed(code_items(identity).values(), log.secret("listings"))


def served_in_the_trial(log: Log, plan: Plan) -> list[e.ServedModel]:
    """Nothing unless its last rehearsal was a trial of these models that went well."""
    if not (rehearsals := log.progress.rehearsal_seqs):
        return []
    tried = log.read(rehearsals[-1], e.RehearsalStarted)
    then, now = ((each.model, each.server.kind, each.server.wire) for each in (tried.plan, plan))
    if not tried.is_a_trial or then != now:
        return []
    asked: dict[int, str] = {}
    served: dict[str, str] = {}
    for event in log.events(rehearsals[-1]):
        match data := parse(event):
            case e.CallStarted():
                asked[event.seq] = data.model
            case e.CallFinished() if data.model:
                served.setdefault(asked[data.call], data.model)
            case e.RehearsalEnded(fault=None):
                return [e.ServedModel(asked=name, served=served[name]) for name in sorted(served)]
    return []


def vouch(log: Log) -> bool:
    """Asks the witnesses, log and timestamp authority that are configured. True if a witness cosigned.

    The run asks again before it starts, so a failure here loses nothing.
    """
    url, state = os.environ.get("SCIENCE_ENGINE_TSA_URL"), log.progress
    frozen = log.writer.event(state.freeze_seq or 0)
    cosigners = Witnesses(log.writer).ask()
    log_freeze(log.writer, frozen)
    if url and not state.timestamped:
        token = request_token(url, bytes.fromhex(frozen.hash))
        log.append(e.Timestamped(token=base64.b64encode(token).decode()))
    return bool(cosigners)
