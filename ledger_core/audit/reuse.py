"""For an arm that predicts its reuse, makes each prediction again from the prompts' token ids."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field

import orjson

from ledger_core.audit.inquiry import Inquiry
from ledger_core.rules.costs import ChargedCall
from ledger_core.schema.events import CallFinished
from ledger_core.wire.base import Reply


@dataclass
class _Cache:
    """What the calls with one salt have left behind."""

    prefixes: set[bytes] = field(default_factory=set)
    previous: list[int] = field(default_factory=list)
    longest_prompt: int = 0
    unreadable: bool = False

    def shared_with_previous(self, ids: list[int]) -> int:
        earlier, self.previous = self.previous, ids
        pairs = enumerate(zip(earlier, ids, strict=False))
        return next((position for position, (old, new) in pairs if old != new), min(len(earlier), len(ids)))

    def shared_with_any(self, ids: list[int], block: int) -> int:
        shared, running = 0, hashlib.blake2b(digest_size=16)
        for end in range(block, len(ids) + 1, block):
            running.update(orjson.dumps(ids[end - block : end]))
            if (prefix := running.digest()) in self.prefixes:
                shared = end
            self.prefixes.add(prefix)
        return shared


class ReuseAudit:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, freeze = inquiry, inquiry.freeze
        self._policies = {
            arm.name: arm.cache for arm in freeze.plan.arms if freeze.contracts[arm.name].predicts_reuse
        }
        self._block, self._keeps_previous = freeze.block_size, freeze.keeps_only_previous
        self._caches: dict[str, _Cache] = defaultdict(_Cache)

    def call_finished(self, call: ChargedCall, data: CallFinished, reply: Reply | None) -> None:
        if call.arm not in self._policies or call.salt_sha256 is None:
            return
        cache, policy, prompt = self._caches[call.salt_sha256], self._policies[call.arm], data.prompt_tokens
        ids = reply.prompt_ids if reply and len(reply.prompt_ids or ()) == prompt else None
        if call.purpose == "warm":
            self._shared(cache, policy, prompt, ids)
            return
        if (expected := data.expected_cached_tokens) is None:
            return  # That is a fault.
        if self._block is None:
            self._inquiry.disagree("block", "The freeze states no block size, so no reuse can be expected.")
            return
        allowed = (
            max(0, min(self._shared(cache, policy, prompt, ids), prompt - 1)) // self._block * self._block
        )
        is_exact = policy == "nothing" or not cache.unreadable
        self._inquiry.tally["reuse recomputed" if is_exact else "reuse bounded"] += 1
        if expected > allowed or (is_exact and expected < allowed):
            self._inquiry.disagree(
                "expectation",
                f"The call at event {call.seq} is recorded as expecting {expected:,} cached tokens, but "
                f"{call.arm}'s earlier calls account for {'' if is_exact else 'at most '}{allowed:,}.",
            )

    def run_ended(self) -> None:
        self._caches.clear()

    def _shared(self, cache: _Cache, policy: str, prompt_tokens: int, ids: list[int] | None) -> int:
        """How much of the prompt the cache holds. It then holds all of it."""
        cache.unreadable = cache.unreadable or ids is None
        if policy == "nothing":
            shared = 0
        elif ids is None or cache.unreadable:
            shared = cache.longest_prompt  # without token ids, the counts still set a ceiling
        elif policy == "previous" or self._keeps_previous:
            shared = cache.shared_with_previous(ids)
        else:
            shared = cache.shared_with_any(ids, self._block or 1)
        cache.longest_prompt = max(cache.longest_prompt, prompt_tokens)
        return shared
