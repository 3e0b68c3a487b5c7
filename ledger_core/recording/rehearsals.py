"""Keeps track of which questions were rehearsed, since a run on those is no fair test."""

import hashlib

import orjson

from ledger_core.chain.texts import PrivateText
from ledger_core.errors import Refused
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.plan import Plan
from ledger_core.recording.data import Dataset
from ledger_core.recording.log import Log
from ledger_core.recording.recorded_data import read_data


def start(log: Log, plan: Plan, data: Dataset) -> None:
    state, asked = log.writer.state().experiments.get(log.name), _digests(data)
    if state is not None and state.data_seq is not None:
        real = _digests(read_data(log, log.read(state.data_seq, e.DataRecorded)))
        if shared := len(set(asked) & set(real)):
            raise Refused(f"{shared:,} of these questions are {log.name}'s own: rehearse on others")
    hidden: list[PrivateText] = []
    text = log.text("\n".join(asked), None if plan.publish_texts else hidden)
    log.append(e.RehearsalStarted(plan=plan, questions=len(asked), asked=text), hidden)


def count_rehearsed(log: Log, data: Dataset) -> int:
    seqs = [event.seq for event in log.events() if event.type == e.RehearsalStarted.TYPE]
    asked = {line for seq in seqs for line in log.resolve(log.read(seq, e.RehearsalStarted).asked).split()}
    return sum(digest in asked for digest in _digests(data))


def _digests(data: Dataset) -> list[str]:
    return [hashlib.sha256(orjson.dumps([q.text, q.expected])).hexdigest()[:16] for q in data.questions]
