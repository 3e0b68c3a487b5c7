"""Makes the arms' calls, one at a time, and journals each of them."""

import json
import secrets
from collections.abc import Iterator
from functools import partial

from ledger_core import Arm, Dataset, Run
from ledger_core.terminal import progress_bar, say
from runner.report import Scores
from runner.servers.base import Server
from runner.servers.journal import ask
from runner.servers.reuse import Reuse
from runner.specialists.calls import PlannedCall, plan_calls, running_order
from runner.specialists.prompts import Prompt, agents_of, arm_prompts

SHORTEST_QUOTE = 80
"""Citing a shorter text would take more room than repeating it."""


def run_arms(run: Run, data: Dataset, server: Server) -> None:
    """Shows the totals at the end, also those of a run that breaks."""
    scores = Scores()
    try:
        with progress_bar() as bar:
            tasks = {arm: bar.add_task(arm.name, total=len(plan_calls(arm, data))) for arm in run.plan.arms}
            for arm in running_order(run.plan):
                for call, reply in _replies(run, arm, data, server):
                    if call.purpose == "question" and call.question is not None:
                        right = run.record_answer(arm.name, call.question, reply)
                        scores.add(arm.name, data.questions[call.question - 1], right)
                    tokens = next(each.processed_tokens for each in run.totals() if each.name == arm.name)
                    bar.update(tasks[arm], advance=1, description=f"{arm.name}: {tokens:,} tokens")
                run.read_counters()
    finally:
        say(f"\n{scores.table(run.totals())}\n")


def _replies(run: Run, arm: Arm, data: Dataset, server: Server) -> Iterator[tuple[PlannedCall, str]]:
    limits, reply_tokens = server.limits(), agents_of(run.plan).reply_tokens
    reuse = Reuse(arm.cache, limits)
    salts: dict[int, str] = {}
    reply = ""
    for prompt in arm_prompts(run.plan, arm, data, limits.keeps):
        call = prompt.call
        if arm.cache == "nothing" or call.slot not in salts:
            salts[call.slot] = secrets.token_hex(16)  # new for each run, or a warm server would flatter it
        start_call = partial(
            run.start_call,
            arm.name,
            question=call.question,
            purpose=call.purpose,
            slot=call.slot,
            quotes=_quotes(prompt, data),
        )
        reply = ask(
            server,
            start_call,
            prompt.messages(record=reply),
            salt=salts[call.slot],
            max_tokens=1 if call.purpose == "load" else reply_tokens,
            reuse=reuse,
        ).text
        yield call, reply


def _quotes(prompt: Prompt, data: Dataset) -> list[str]:
    """The parts that many requests share, spelt as a request spells them."""
    contract = json.dumps(prompt.contract.turns, ensure_ascii=False, separators=(",", ":"))
    files = (json.dumps(data.files[position].content, ensure_ascii=False) for position in prompt.call.files)
    return [text[1:-1] for text in (contract, *files) if len(text) > SHORTEST_QUOTE]
