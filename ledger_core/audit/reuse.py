"""Holds each call's cached tokens to its arm's cache policy."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

import orjson

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.costs import ChargedCall
from ledger_core.audit.freeze import Freeze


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


class ReuseCheck:
    def __init__(self, freeze: Freeze, faults: Complaints, disagreements: Complaints) -> None:
        self._is_exact = freeze.is_fixed
        self._policies = {arm.name: arm.cache for arm in freeze.plan.arms}
        self._block, self._keeps_previous = freeze.block_size, freeze.keeps_only_previous
        self._faults, self._disagreements = faults, disagreements
        self._owners: dict[str, str] = {}
        self._salted_arms: set[str] = set()
        self._starts: Counter[str] = Counter()
        self._caches: dict[str, _Cache] = {}
        self.salted = self.unsalted = self.recomputed = self.not_recomputed = 0

    def call_started(self, call: ChargedCall) -> None:
        salt = call.salt_sha256
        if salt is None:
            self.unsalted += 1
            if self._is_exact:
                self._faults.add("no salt", f"The call at event {call.seq} has no salt.")
            return
        if (
            salt not in self._owners
            and call.arm in self._salted_arms
            and self._policies[call.arm] == "previous"
        ):
            self._faults.add(
                "second salt", f"{call.arm} is held to one slot, but used a second salt at event {call.seq}."
            )
        if (owner := self._owners.setdefault(salt, call.arm)) != call.arm:
            self._faults.add("shared salt", f"{call.arm} used a salt of {owner} at event {call.seq}.")
        self._salted_arms.add(call.arm)
        self._starts[salt] += 1
        self.salted += 1

    def call_finished(self, call: ChargedCall, expected: int | None, ids: list[int] | None) -> None:
        if call.salt_sha256 is None:
            return
        if call.purpose == "warm":
            self._shared(call, self._caches.setdefault(call.salt_sha256, _Cache()), ids)
            return
        if not self._is_exact:
            may_reuse = self._policies[call.arm] != "nothing" and self._starts[call.salt_sha256] > 1
            expected = call.cached_tokens if may_reuse or call.sequences > 1 else 0
        if expected is None:
            self._faults.add("no expectation", f"The call at event {call.seq} has no expected reuse.")
            return
        if expected != call.cached_tokens:
            cause = "an eviction" if call.cached_tokens < expected else "reuse that the arm may not have"
            self._faults.add(
                cause,
                f"{call.arm}'s call at event {call.seq} had {call.cached_tokens:,} cached tokens "
                f"where {expected:,} were expected: {cause}.",
            )
        if self._is_exact:
            self._check_expectation(call, self._caches.setdefault(call.salt_sha256, _Cache()), expected, ids)

    def run_resumed(self) -> None:
        """Another machine may go on with salts of its own."""
        self._salted_arms.clear()

    def run_ended(self) -> None:
        self._caches.clear()

    def _check_expectation(
        self, call: ChargedCall, cache: _Cache, expected: int, ids: list[int] | None
    ) -> None:
        if self._block is None:
            self._disagreements.add("block", "The freeze states no block size, so no reuse can be expected.")
            return
        shared = self._shared(call, cache, ids)
        exact = self._policies[call.arm] == "nothing" or not cache.unreadable
        self.recomputed += exact
        self.not_recomputed += not exact
        allowed = max(0, min(shared, call.prompt_tokens - 1)) // self._block * self._block
        if expected > allowed or (exact and expected < allowed):
            self._disagreements.add(
                "expectation",
                f"The call at event {call.seq} is recorded as expecting {expected:,} cached tokens, but "
                f"{call.arm}'s earlier calls account for {'' if exact else 'at most '}{allowed:,}.",
            )

    def _shared(self, call: ChargedCall, cache: _Cache, ids: list[int] | None) -> int:
        """How much of the prompt the cache holds. It then holds all of it."""
        policy = self._policies[call.arm]
        cache.unreadable = cache.unreadable or ids is None
        if policy == "nothing":
            shared = 0
        elif ids is None or cache.unreadable:
            shared = cache.longest_prompt  # without token ids, the counts still set a ceiling
        elif policy == "previous" or self._keeps_previous:
            shared = cache.shared_with_previous(ids)
        else:
            shared = cache.shared_with_any(ids, self._block or 1)
        cache.longest_prompt = max(cache.longest_prompt, call.prompt_tokens)
        return shared
