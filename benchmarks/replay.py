"""Sets the replay's threshold from honest replies, then tests it on other prompts.

Usage: python -m benchmarks.replay    (needs vLLM on PATH, or in SCIENCE_ENGINE_VLLM)
"""

import json
import math
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ledger_core.designs.specialists.agent import chat_body
from ledger_core.terminal import say, table
from ledger_core.wire.base import Message
from runner.replay import weights
from runner.replay.model import FrozenModel, Scorer, embedded_scorer, load_tokenizer
from runner.replay.record import CannotReplay, RecordedCall, recorded_call
from runner.replay.tokens import THRESHOLD, Flagged, largest_gap
from runner.servers.base import Server
from runner.servers.embedded import EmbeddedServer
from runner.servers.launch import launch
from runner.servers.vllm import VllmServer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"
ANOTHER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951"
NUMBER_TYPES = "float32", "bfloat16"
"""Those in which vLLM serves the model."""
EMBEDDED, LIMIT = "embedded float32", 24
WORDS = {
    "calibration": "otter harp glacier lantern comet saddle orchid ferry cheese volcano chess violin",
    "test": "badger flute desert candle planet bridge tulip tractor honey thunder tennis piano",
}
FORMS = ("Tell me about the word {}.", "Write a short poem with {} in it.", "Start a story about {}.")


class Prompt(NamedTuple):
    part: str
    text: str
    expected: str | None = None
    decoy: str | None = None


def prompts() -> Iterator[Prompt]:
    """For each word a look-up, a sum and an open request. The two parts share no word and no seed."""
    for part, listed in WORDS.items():
        draw, words = random.Random(part), listed.split()
        for place, word in enumerate(words):
            names = [word, *draw.sample([other for other in words if other != word], 5)]
            values = [str(value) for value in draw.sample(range(100, 1000), 6)]
            rows = "\n".join(sorted(map(", ".join, zip(names, values, strict=True))))
            yield Prompt(part, f"{rows}\n\nWhat is the value of {word}?", values[0], values[1])
            first, second = draw.randrange(11, 500), draw.randrange(11, 500)
            yield Prompt(part, f"What is {first} + {second}?", str(first + second), values[2])
            yield Prompt(part, FORMS[place % len(FORMS)].format(word))


def ask(server: Server, threads: int) -> list[RecordedCall]:
    endpoint = server.endpoint
    model = next(item.value for item in server.identity() if (item.subject, item.name) == ("model", "name"))

    def one(prompt: Prompt) -> RecordedCall:
        messages = [Message(role="system", content="Be brief."), Message(role="user", content=prompt.text)]
        request = endpoint.request({**chat_body(model, messages, LIMIT), "cache_salt": "replay"}, 600)
        reply = endpoint.send(request).read().decode()
        usage = json.loads(reply)["usage"]
        return recorded_call(
            json.loads(request.content), reply, (usage["prompt_tokens"], usage["completion_tokens"])
        )

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(one, prompts()))


def edits(prompt: Prompt, text: str) -> Iterator[tuple[str, str]]:
    """Of the reply's last number, which is taken for its answer."""
    if prompt.expected and prompt.decoy and (numbers := list(re.finditer(r"[0-9]+", text))):
        draw, answer = random.Random(prompt.text), numbers[-1]
        place = draw.randrange(*answer.span())
        digit = draw.choice([other for other in "0123456789" if other != text[place]])
        yield "One digit changed", text[:place] + digit + text[place + 1 :]
        before, after = text[: answer.start()], text[answer.end() :]
        if answer[0] == prompt.expected:
            yield "A right answer replaced by a wrong one", before + prompt.decoy + after
        else:
            yield "A wrong answer replaced by the right one", before + prompt.expected + after


def forged(claim: RecordedCall, text: str, model: FrozenModel) -> RecordedCall:
    """With ids and counts to match, so that only the scores can tell."""
    ids = [*model.tokenizer.encode(text, add_special_tokens=False), model.tokenizer.eos_token_id][:LIMIT]
    reply = replace(claim.reply, text=model.tokenizer.decode(ids, skip_special_tokens=True), reply_ids=ids)
    return replace(claim, reply=replace(reply, usage=None), counts=(claim.counts[0], len(ids)))


def cases(
    prompt: Prompt, honest: list[RecordedCall], other: RecordedCall, model: FrozenModel
) -> Iterator[tuple[str, RecordedCall]]:
    """`honest` has each back end's reply, the embedded one's first."""
    for claim in honest:
        yield "Honest" if prompt.part == "test" else "Calibration", claim
    if prompt.part == "test":
        for claim in honest:
            yield "Honest, with no token ids", replace(claim, reply=replace(claim.reply, reply_ids=None))
        for kind, text in edits(prompt, honest[0].reply.text):
            yield kind, forged(honest[0], text, model)
        if other.reply.text not in [claim.reply.text for claim in honest]:
            yield "Another model's reply, where it differs", other


def remembering(score: Scorer) -> Scorer:
    """Back ends mostly give the same reply."""
    once = cache(lambda prompt, reply: score(list(prompt), list(reply)))
    return lambda prompt, reply: once(tuple(prompt), tuple(reply))


def measure(own: list[RecordedCall], others: list[RecordedCall]) -> Iterator[tuple[str, str, float]]:
    """The kind of reply, who scored it, and its largest gap."""
    name, revision = MODEL
    files = weights.fetch(name, revision, weights=True)
    scorers, replies = {EMBEDDED: embedded_scorer(files.model)}, [own]
    with ExitStack() as stack:
        for number_type in NUMBER_TYPES:
            words = ["--max-model-len=256", f"--dtype={number_type}"]
            url = stack.enter_context(launch(name, revision, words=words)).url
            server = stack.enter_context(closing(VllmServer(url, name, revision)))
            scorers[f"vLLM {number_type}"] = server.score
            replies.append(ask(server, threads=8))
        differing = sum(len({claim.reply.text for claim in each}) > 1 for each in zip(*replies, strict=True))
        say(f"The back ends' honest replies differ on {differing} of {len(own)} prompts.")
        for backend, score in scorers.items():
            model = FrozenModel(*load_tokenizer(files), remembering(score), backend, [])
            for prompt, other, *honest in zip(prompts(), others, *replies, strict=True):
                for kind, claim in cases(prompt, honest, other, model):
                    try:
                        yield kind, backend, largest_gap(claim, model)
                    except (Flagged, CannotReplay) as reason:
                        say(f"{kind}, on {backend}: {reason}.")
                        yield kind, backend, math.inf


def report(measured: Iterable[tuple[str, str, float]]) -> None:
    gaps: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for kind, backend, gap in measured:
        gaps[kind][backend].append(gap)
    calibration = gaps.pop("Calibration")
    for backend, some in calibration.items():
        say(f"Calibration on {backend}: {len(some)} replies, and the largest gap is {max(some):.3f}.")
    threshold = math.ceil(8 * max(map(max, calibration.values()))) / 4
    say(f"Twice the largest, rounded up to a quarter, is {threshold}. The product has {THRESHOLD}.\n")
    rows = [["Flagged, of the test's replies", *calibration, "Least gap", "Largest gap"]]
    for kind, by_backend in gaps.items():
        every = [gap for some in by_backend.values() for gap in some]
        counts = (f"{sum(gap > threshold for gap in some)} of {len(some)}" for some in by_backend.values())
        rows.append([kind, *counts, f"{min(every):.2f}", f"{max(every):.2f}"])
    say("\n".join(table(rows, str.rjust)))


def main() -> None:
    replies = []
    for name, revision in (MODEL, ANOTHER_MODEL):
        with closing(EmbeddedServer(name, revision)) as server:
            replies.append(ask(server, threads=1))
    report(measure(*replies))


if __name__ == "__main__":
    main()
