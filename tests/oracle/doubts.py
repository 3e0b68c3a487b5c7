"""The order of a run, and the doubts on a cost that do not depend on its figures."""

import hashlib

from ledger_core.schema.findings import Doubt
from ledger_core.schema.rule import Measure
from tests.oracle.calls import Call
from tests.oracle.tally import Tally


def lot(*words: object) -> bytes:
    return hashlib.sha256(" ".join(map(str, words)).encode()).digest()


def took_turns(tally: Tally, one: str, other: str) -> bool:
    ours, theirs = (
        {
            (call.start.question, call.start.sample): call.seq
            for call in sorted(tally.calls_of(arm), key=lambda call: -call.seq)
            if call.start.question
        }
        for arm in (one, other)
    )
    as_drawn = [
        (ours[task] < theirs[task]) == (lot(tally.seed, one, *task) < lot(tally.seed, other, *task))
        for task in ours.keys() & theirs.keys()
    ]
    return 10 * sum(as_drawn) >= 9 * len(as_drawn)


def first_doubt(tally: Tally, cheaper: str, dearer: str, measure: Measure, *, has_cap: bool) -> Doubt | None:
    if cheaper in tally.went_round:
        return "unrecorded"
    for call in tally.calls_of(cheaper):
        is_open_ended = call.ending == "lost" and (measure == "time" or call.start.token_limit is None)
        if is_open_ended and not (has_cap and call.start.question):
            return "unbounded"
    if measure == "price" and any(_lacks_a_rate(tally, call) for call in tally.calls_of(cheaper, dearer)):
        return "unpriced"
    if measure == "time" and not took_turns(tally, cheaper, dearer):
        return "in turn"
    return None


def reuse_is_fair(tally: Tally, one: str, other: str, measure: Measure) -> bool:
    reusing = [call for call in tally.calls_of(one, other) if call.cached]
    if tally.plan.server.kind == "vllm" and any(call.reply and call.reply.sequences > 1 for call in reusing):
        return False
    if all(call.start.salt_sha256 for call in reusing):
        return True
    return measure == "price" and tally.attempt == 1 and took_turns(tally, one, other)


def _lacks_a_rate(tally: Tally, call: Call) -> bool:
    end, price = call.reply, tally.plan.price_of(call.start.model)
    if end is None or price is None:
        return False
    is_unrated = (end.cache_write_1h_tokens > 0 and price.cache_write_1h is None) or (
        end.cache_write_tokens > end.cache_write_1h_tokens and price.cache_write is None
    )
    return bool(end.surcharges) or (is_unrated and tally.plan.server.kind == "other")
