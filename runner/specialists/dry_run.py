"""Tokenizes every prompt of a run before it is frozen, to refuse what could only fail later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from ledger_core import Agents, Arm, Dataset, Plan, Refused
from ledger_core.designs.specialists.prompts import Prompt, agents_of, arm_prompts, contract_of, whole_corpus
from ledger_core.designs.specialists.reuse import Reuse, room_needed, shared_length
from ledger_core.schema.contract import PlannedCall
from runner.servers.base import Limits, Server

STAND_IN_RECORD = "x"


class DoesNotFit(Refused):
    """The plan and data cannot run on this model, whichever server holds it. The message names no text."""


@dataclass(frozen=True)
class Needs:
    longest_prompt: int
    held_tokens: int
    """The cache in which no arm loses a prefix that it will need: see `reuse.room_needed`."""
    contract_tokens: int
    notes: list[str]


def dry_run(plan: Plan, data: Dataset, server: Server) -> Needs:
    agents, limits = agents_of(plan), server.limits()

    @cache  # stateless specialists send the same prompts as persistent ones
    def ids_of(prompt: Prompt) -> Sequence[int]:
        return server.prompt_ids(prompt.messages(STAND_IN_RECORD))

    longest = held = 0
    for arm in plan.arms:
        calls = []
        for prompt in arm_prompts(plan, arm, data, limits.keeps):
            tokens = len(ids_of(prompt)) + (agents.reply_tokens if prompt.takes_record else 0)
            _check_window(arm, prompt.call, tokens, agents)
            longest = max(longest, tokens)
            calls.append((str(prompt.call.slot), ids_of(prompt)))
        if arm.cache == "previous":
            _check_one_slot(arm, calls, limits)
        if arm.cache != "nothing":
            # A hand-off's record is as long as a reply at most, and takes room like one.
            held = max(held, room_needed(calls, limits, 2 * agents.reply_tokens))
    return Needs(longest, held, _contract_tokens(plan, server), list(_notes(plan, data, server)))


def _contract_tokens(plan: Plan, server: Server) -> int:
    """With the chat template's own tokens, as the cache sees it."""
    turns = contract_of(plan).turns
    return shared_length(*(server.prompt_ids([*turns, {"role": "user", "content": text}]) for text in "AB"))


def _check_window(arm: Arm, call: PlannedCall, tokens: int, agents: Agents) -> None:
    if (needed := tokens + agents.reply_tokens) > agents.window:
        files = " and ".join(f"file {position + 1}" for position in call.files) or "its rows"
        task = "loading" if call.question is None else f"question {call.question}, reading"
        raise DoesNotFit(
            f"agents.window: arm {arm.name} needs {needed:,} tokens for {task} {files}, its reply included, "
            f"and the window is {agents.window:,}. Make the window larger or the files smaller."
        )


def _check_one_slot(arm: Arm, calls: Sequence[tuple[str, Sequence[int]]], limits: Limits) -> None:
    allowed, given = Reuse("previous", limits), Reuse("everything", limits)
    for number, call in enumerate(calls, 1):
        if allowed.expect(*call) != given.expect(*call):
            raise DoesNotFit(
                f"arm {arm.name} cannot be held to one slot with this tokenizer: its markers merge, so "
                f"question {number} would reuse a call before the previous one. Use another block size."
            )


def _notes(plan: Plan, data: Dataset, server: Server) -> Iterator[str]:
    agents = agents_of(plan)
    if sum(server.count_tokens(file.content) for file in data.files) > agents.window:
        return
    tokens = len(server.prompt_ids(whole_corpus(plan, data).messages(""))) + agents.reply_tokens
    if tokens <= agents.window:
        yield (
            f"The whole corpus fits the window ({tokens:,} of {agents.window:,} tokens), "
            "so a single agent could have held every file at once."
        )
