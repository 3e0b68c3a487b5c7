"""Makes the freeze, has it timestamped, and holds a later moment to it."""

import base64
import os
from collections.abc import Sequence

from ledger_core.chain.texts import PrivateText
from ledger_core.chain.timestamp import request_token
from ledger_core.errors import Refused
from ledger_core.experiment.identity import changes, departures_from_plan
from ledger_core.experiment.models import events as e
from ledger_core.recording import rehearsals
from ledger_core.recording.apparatus import Apparatus
from ledger_core.recording.links import require_named
from ledger_core.recording.log import Log
from ledger_core.recording.recorded_data import data_identity, design_digest, read_data


def freeze(log: Log, apparatus: Apparatus, notes: Sequence[str]) -> None:
    state = log.progress
    plan_sha256, data_seq, plan = state.plan_sha256, state.data_seq, log.plan
    if plan_sha256 is None or data_seq is None:
        raise Refused(f"{log.name} has no questions yet: pass them to freeze")
    recorded = log.read(data_seq, e.DataRecorded)
    data = read_data(log, recorded)
    if state.freeze_seq is None:
        require_named(log.writer, plan, data)
    identity = apparatus.identity(plan) + data_identity(log, recorded)
    if departures := list(departures_from_plan(plan, identity)):
        raise Refused(f"{log.name} cannot be frozen: {'; '.join(departures)}")
    hidden: list[PrivateText] = []
    design = log.text(design_digest(plan, data), None if plan.publish_texts else hidden)
    if rehearsed := rehearsals.count_rehearsed(log, data):
        notes = [*notes, f"{rehearsed:,} of the {len(data.questions):,} questions were asked in a rehearsal."]
    frozen = e.Frozen(
        plan_sha256=plan_sha256, data=data_seq, design=design, identity=identity, notes=[*notes]
    )
    log.append(frozen, hidden)
    timestamp(log)


def timestamp(log: Log) -> None:
    """Contacts an authority only if one is configured. The run tries again if this fails."""
    url, state = os.environ.get("SCIENCE_ENGINE_TSA_URL"), log.progress
    if url and not state.timestamped and state.freeze_seq is not None:
        token = request_token(url, bytes.fromhex(log.writer.event(state.freeze_seq).hash))
        log.append(e.Timestamped(token=base64.b64encode(token).decode()))


def require_unchanged(log: Log, frozen: e.Frozen, identity: list[e.IdentityItem]) -> None:
    if changed := list(changes(frozen.identity, identity)):
        raise Refused(
            f"{log.name} is not as it was frozen: {'; '.join(changed)}.\n"
            "Restore what changed and run it again: its one run is not used up."
        )
