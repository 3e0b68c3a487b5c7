"""Proves, before an experiment's one run, that this server's counts can carry it."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ledger_core import Counters, Experiment, Refused
from ledger_core.designs.specialists.agent import chat_body, flaw_in
from ledger_core.designs.specialists.reuse import reusable, shared_length
from ledger_core.wire.base import Message, Reply
from runner.servers.base import Limits, Server
from runner.specialists.dry_run import Needs

COUNTERS_PATIENCE_SECONDS = 5.0
_SLACK = 4  # where a short filler ends, it parts from a long one a token or two early
_FULL_ATTENTION = "a model with full attention (no sliding-window or Mamba layers)"


def preflight(experiment: Experiment, server: Server, needs: Needs) -> list[str]:
    """Returns notes for the freeze, or raises Refused. Either way it is on the ledger, charged to no arm."""
    held, longest = needs.held_tokens, needs.longest_prompt
    endpoint = server.endpoint
    with experiment.preflight(server=server) as record, closing(endpoint.transport):
        limits = server.limits()
        if longest >= limits.window:
            raise Refused(
                f"the longest prompt has {longest} tokens, and the server's window is "
                f"{limits.window}: raise vLLM's --max-model-len, or use smaller files"
            )
        if limits.cache_tokens is not None and held > limits.cache_tokens:
            raise _no_room(held, f"it has room for {limits.cache_tokens}", limits.keeps == "previous")
        before = server.counters()
        probes = _Probes(server, limits, experiment.plan.model.name, partial(record.send, endpoint))
        for sentence in probes.prove_reuse(longest):
            record.proved(sentence)
        if limits.cache_tokens is None:
            probes.prove_room(held, longest)
            record.proved(f"The cache held {held} tokens, as much as the arms need at once.")
        else:
            record.proved(f"The server reports room for {limits.cache_tokens} tokens; {held} are needed.")
        for served in {reply.model for reply in probes.replies} - {experiment.plan.model.name}:
            raise Refused(f"the server's replies name the model {served}: serve {experiment.plan.model.name}")
        notes = []
        if mismatch := _await_counters(server, before, probes.replies):
            notes.append(
                f"In the preflight the server's counters contradicted its replies ({mismatch}). "
                "If they do so in the run, it is NOT EVALUABLE."
            )
        else:
            record.proved("The server's counters equal the sums of its replies.")
        if needs.contract_tokens < limits.block_size:
            notes.append(
                f"The cache's blocks ({limits.block_size} tokens) are longer than the contract "
                f"({needs.contract_tokens}), so alone it is never reused. Calls are charged as the server "
                "counts them; a smaller --block-size would change that."
            )
    return notes


class _Probe(NamedTuple):
    model: str | None
    prompt_ids: list[int]
    cached_tokens: int | None
    completion_tokens: int


@dataclass
class _Probes:
    server: Server
    limits: Limits
    model: str
    send: Callable[[dict[str, Any]], Reply]
    replies: list[_Probe] = field(default_factory=list)

    def prove_reuse(self, longest: int) -> list[str]:
        """Three calls, of which only the first reads a long prompt."""
        block_size = self.limits.block_size
        one_block = block_size + _SLACK
        salt, prefix = _new_salt(), self._prefix(max(longest, one_block))
        first = self._ask(_prompt(prefix, "A"), salt)
        _must_miss(first)
        second = self._ask(_prompt(prefix, "B"), salt)
        shared = shared_length(first.prompt_ids, second.prompt_ids)
        expected = reusable(shared, len(second.prompt_ids), block_size)
        if not second.cached_tokens:
            raise self._why_no_hit(_prompt(prefix, "A"), salt, shared)
        if second.cached_tokens != expected:
            raise Refused(
                f"of a shared prefix of {shared} tokens the server reused {second.cached_tokens}, where "
                f"blocks of {block_size} give {expected}. Choose {_FULL_ATTENTION}, "
                "leave out --speculative-config, and let nobody else use the server"
            )
        third = self._ask(_prompt(self._prefix(one_block), "C"), _new_salt())
        _must_miss(third)
        if (unreused := shared_length(first.prompt_ids, third.prompt_ids)) < block_size:
            raise Refused(
                "the probes shared no whole block, so salts are unproved: lower vLLM's --block-size"
            )
        return [
            "The server reports cached tokens.",
            f"It reused {expected} tokens of a shared prefix of {shared} with a new ending, as "
            f"blocks of {block_size} predict; the longest real prompt has {longest}.",
            f"It honours salts: a new salt reused none of {unreused} shared tokens.",
        ]

    def prove_room(self, held: int, longest: int) -> None:
        """For a server that does not state its capacity: fills the cache, then asks for the oldest part."""
        block_size = self.limits.block_size
        messages, salt = _prompt(self._prefix(max(longest, block_size)), "A"), _new_salt()
        length = len(self._ask(messages, salt).prompt_ids)
        for left in range(held - length - block_size, 0, -length):
            self._ask(messages if left >= length else _prompt(self._prefix(left), "A"), _new_salt())
        if (self._ask(messages, salt).cached_tokens or 0) < reusable(length, length, block_size):
            raise _no_room(held, "it evicted a prompt before it held that much", embedded=False)

    def _why_no_hit(self, repeat: list[Message], salt: str, shared: int) -> Refused:
        cached = self._ask(repeat, salt).cached_tokens
        if cached:
            return Refused(
                "the server reuses an exact repeat, but not a shared prefix with a new ending, which is what "
                f"the arms send: choose {_FULL_ATTENTION}"
            )
        if cached is None:
            return Refused(
                "the server never reports cached tokens: start vLLM with --enable-prompt-tokens-details "
                "and --enable-prefix-caching"
            )
        return Refused(
            f"the server reused nothing of a shared prefix of {shared} tokens: start vLLM with "
            f"--enable-prefix-caching, and choose {_FULL_ATTENTION}"
        )

    def _prefix(self, tokens: int) -> str:
        """Text after which two prompts share at least `tokens`, or as many as the window allows."""
        one, other = (self.server.prompt_ids(_prompt("a", ending)) for ending in "AB")
        opening = shared_length(one, other)
        room = self.limits.window - 1 - len(one)
        if room + opening < self.limits.block_size:
            raise Refused("the server's window holds no whole cache block: lower vLLM's --block-size")
        # A tokenizer makes one token of " a". What is recorded is measured on the replies.
        return "a" + " a" * min(tokens - opening, room)

    def _ask(self, messages: list[Message], salt: str) -> _Probe:
        reply = self.send({**chat_body(self.model, messages, 1), "cache_salt": salt})
        if flaw := flaw_in(reply):
            raise Refused(flaw)
        assert reply.usage and reply.prompt_ids
        probe = _Probe(
            reply.model, reply.prompt_ids, reply.usage.cached_tokens, reply.usage.completion_tokens
        )
        self.replies.append(probe)
        return probe


def _prompt(prefix: str, ending: str) -> list[Message]:
    return [{"role": "system", "content": "Preflight."}, {"role": "user", "content": f"{prefix}\n{ending}"}]


def _new_salt() -> str:
    return secrets.token_hex(16)


def _must_miss(reply: _Probe) -> None:
    if reply.cached_tokens:
        raise Refused(
            f"the server ignores cache_salt: a new salt reused {reply.cached_tokens} tokens, so the arms "
            "would share one cache. Upgrade vLLM, or bypass the proxy that drops the field"
        )


def _no_room(held: int, finding: str, embedded: bool) -> Refused:
    remedy = (
        "raise vLLM's --gpu-memory-utilization or --kv-cache-memory-bytes (on a CPU, VLLM_CPU_KVCACHE_SPACE)"
    )
    return Refused(
        f"the arms need {held} tokens in the server's cache at once, but {finding}: "
        f"{'raise SCIENCE_ENGINE_CACHE_GIB' if embedded else remedy}, or use a smaller model or smaller files"
    )


def _await_counters(server: Server, before: Counters, replies: list[_Probe]) -> str:
    """Counters trail the replies, and a run's first reading must not leave the probes to its first arm."""
    sums = {
        "prompt_tokens": sum(len(reply.prompt_ids) for reply in replies),
        "cached_tokens": sum(reply.cached_tokens or 0 for reply in replies),
        "completion_tokens": sum(reply.completion_tokens for reply in replies),
        "requests": len(replies),
    }
    deadline = time.monotonic() + COUNTERS_PATIENCE_SECONDS
    while True:
        after = server.counters()
        changes = {name: getattr(after, name) - getattr(before, name) for name in sums}
        behind = any(changes[name] < total for name, total in sums.items())
        if not behind or time.monotonic() > deadline:
            return "; ".join(
                f"{name.replace('_', ' ')}: {changes[name]} counted, {total} in replies"
                for name, total in sums.items()
                if changes[name] != total
            )
        time.sleep(0.02)
