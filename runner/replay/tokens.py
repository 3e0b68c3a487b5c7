"""Checks one reply: first its tokens against its texts and counts, then each token against the model."""

import math

from runner.replay.model import FrozenModel
from runner.replay.record import CannotReplay, RecordedCall

THRESHOLD = 0.5
"""The largest gap that an honest token may have, in nats. `python -m benchmarks.replay` sets it."""


class Flagged(Exception):
    """The record of a call is not what the model gives. The message quotes none of its texts."""


def tokens_of(recorded: RecordedCall, model: FrozenModel) -> tuple[list[int], list[int]]:
    """The prompt and the reply to score. It runs no model, so every call can be put through it."""
    try:
        chat = model.tokenizer.apply_chat_template(
            recorded.messages, tokenize=False, add_generation_prompt=True, **recorded.template_settings
        )
        prompt = list(model.tokenizer.encode(chat, add_special_tokens=False, verbose=False))
        spelt = model.encode(recorded.reply.text)
    except Exception as error:  # a template is a program, and raises what it likes
        raise CannotReplay(f"the chat template or the tokenizer failed ({type(error).__name__})") from None
    reply, (prompt_count, reply_count) = recorded.reply, recorded.counts
    if reply.usage and (reply.usage.prompt_tokens, reply.usage.completion_tokens) != recorded.counts:
        raise Flagged("it is charged other token counts than its reply gives")
    if reply.prompt_ids not in (None, prompt):
        raise Flagged("its prompt's token ids are not those of its request")
    if prompt_count != len(prompt):
        raise Flagged(f"it counts {prompt_count:,} prompt tokens, and its request has {len(prompt):,}")
    if reply_count > (recorded.limit or math.inf):
        raise Flagged("its reply is longer than its request allows")
    if (ids := reply.reply_ids) is None:
        if model.decode(spelt) != reply.text:
            raise CannotReplay("the reply has no token ids, and the tokenizer cannot spell its text")
        return prompt, _ended(spelt, recorded, model)
    if not ids or min(ids) < 0 or max(ids) >= len(model.tokenizer) or model.ends.intersection(ids[:-1]):
        raise Flagged("its reply's token ids are not ones that the model could give")
    if reply_count != len(ids):
        raise Flagged(f"it counts {reply_count:,} reply tokens, and lists {len(ids):,}")
    text = model.decode(ids[:-1] if ids[-1] in model.ends else ids)
    stopped = [text.index(stop) for stop in recorded.stops if stop in text]
    # Servers differ on a leading space, and on a character that the limit cut in two.
    if text[: min(stopped, default=None)].rstrip("\ufffd").strip() != reply.text.rstrip("\ufffd").strip():
        raise Flagged("its reply's token ids do not spell its text")
    if not (ids[-1] in model.ends or len(ids) == recorded.limit or stopped):
        raise Flagged("its reply stops short of both the end of the turn and the request's limit")
    return prompt, ids


def largest_gap(recorded: RecordedCall, model: FrozenModel) -> float:
    """How far the reply's least likely token falls behind the model's own choice at that place."""
    prompt, ids = tokens_of(recorded, model)
    if recorded.reply.reply_ids is not None:
        return max(_gaps(ids, model.score(prompt, ids), set()))
    # With no ids, the model may have split its text otherwise than the tokenizer does. Follow it there.
    gaps, settled, text = [], 0, recorded.reply.text
    while True:
        scores = model.score(prompt, ids)
        if len(ids) == recorded.counts[1]:
            gaps.append(max(_gaps(ids, scores, model.ends)))
        for place in range(settled, len(ids)):
            head = [*ids[:place], scores[place][0]]
            said = model.decode(head)
            if head[-1] != ids[place] and text.startswith(said) and said != model.decode(head[:-1]):
                respelt = head + model.encode(text[len(said) :])
                if model.decode(respelt) == text:
                    ids, settled = _ended(respelt, recorded, model), place + 1
                    break
        else:
            if not gaps:
                raise Flagged(f"it counts {recorded.counts[1]:,} reply tokens, and its text has {len(ids):,}")
            return min(gaps)


def _gaps(ids: list[int], scores: list[tuple[int, float]], alike: set[int]) -> list[float]:
    if any(math.isnan(lead) for _, lead in scores):
        raise CannotReplay("the model gave a score that is not a number")
    return [0.0 if {token, own} <= alike else lead for token, (own, lead) in zip(ids, scores, strict=True)]


def _ended(ids: list[int], recorded: RecordedCall, model: FrozenModel) -> list[int]:
    """The end of the turn is a choice like any other, unless the limit came first."""
    return ids if len(ids) >= (recorded.limit or math.inf) else [*ids, model.tokenizer.eos_token_id]
