"""llama.cpp's own completion and infill."""

from typing import Any

from ledger_core.schema.events import Hindrance
from ledger_core.wire.base import Format, Reply, Request, Usage, believable, total_of
from ledger_core.wire.body import read_body
from ledger_core.wire.documents import as_text, dig
from ledger_core.wire.hindrances import foremost, hindrance_of
from ledger_core.wire.limits import LimitFields, prompts_in
from ledger_core.wire.turns import answer_in, texts_in, turn

# `tokens_cached` is no reuse.
_COUNTS = (("tokens_evaluated",), ("timings", "cache_n"), ("tokens_predicted",))
# Every release takes `n_predict`, and only later ones OpenAI's names too.
_LIMIT = LimitFields(("n_predict", "max_tokens", "max_completion_tokens"), ("n_cmpl", "n"), takes_zero=True)


class LlamaCpp(Format):
    name = "llama.cpp/1"
    paths = "/(completion|infill)"

    def recognises(self, chunk: dict[str, Any]) -> bool:
        return "tokens_evaluated" in chunk or ("stop" in chunk and "content" in chunk)

    def request(self, body: dict[str, Any], path: str = "") -> Request:
        texts = [
            text for key in ("input_prefix", "prompt", "input_suffix") for text in texts_in(body.get(key))
        ]
        return Request(as_text(body.get("model")) or None, turn("user", texts))

    def reply(self, raw: str) -> Reply:
        body = read_body(raw)
        sequences = body.sequences()
        first, lasts = sequences[0] if sequences else [{}], [pieces[-1] for pieces in sequences]
        text = answer_in(piece.get("content") for piece in first)
        has_ended = not body.is_broken and (body.is_whole or all(last.get("stop") is True for last in lasts))
        usage = total_of([Usage(*(dig(last, *key) for key in _COUNTS)) for last in lasts])
        return Reply(
            usage=believable(usage, text) if usage and has_ended else None,
            shows_work=any(
                chunk.get("content") or dig(chunk, *key) for chunk in body.chunks for key in _COUNTS
            ),
            model=body.model,
            text=text,
            is_cut=first[-1].get("stop_type") == "limit" or first[-1].get("stopped_limit") is True,
            sequences=len(sequences) or 1,
            hindrance=foremost(map(_hindrance, lasts)),
        )

    def token_limit(self, body: dict[str, Any], path: str = "") -> int | None:
        return _LIMIT.read(body, prompts_in(body.get("prompt")))

    def _with_limit(self, body: dict[str, Any], tokens: int, path: str) -> dict[str, Any]:
        return _LIMIT.set_in(body, tokens)


def _hindrance(last: dict[str, Any]) -> Hindrance | None:
    if last.get("stopped_limit") is True:
        return "cut"
    # If it ended by itself though its context overflowed, the start of that context was dropped.
    return hindrance_of(last.get("stop_type")) or ("trimmed" if last.get("truncated") is True else None)
