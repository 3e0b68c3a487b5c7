"""SGLang's own generate."""

from typing import Any

from ledger_core.schema.events import MOST_TOKENS_IN_A_CALL
from ledger_core.wire.base import Format, Reply, Request, Usage, believable, total_of
from ledger_core.wire.body import read_body
from ledger_core.wire.documents import as_text, dig, is_count
from ledger_core.wire.hindrances import foremost, hindrance_of
from ledger_core.wire.limits import LimitFields, prompts_in
from ledger_core.wire.turns import answer_in, turn

_COUNTS = ("prompt_tokens", "cached_tokens", "completion_tokens")
_LIMIT = LimitFields(("max_new_tokens",), ("n",), takes_zero=True)


class SGLang(Format):
    name = "sglang/1"
    paths = "(?<!/api)(?<!/inference/v1)/generate"  # Those are Ollama's and vLLM's.
    takes_salt = True

    def recognises(self, chunk: dict[str, Any]) -> bool:
        return "meta_info" in chunk

    def request(self, body: dict[str, Any], path: str = "") -> Request:
        return Request(as_text(body.get("model")) or None, turn("user", body.get("text")))

    def reply(self, raw: str) -> Reply:
        body = read_body(raw)
        sequences = body.sequences()
        lasts = [pieces[-1].get("meta_info") for pieces in sequences]
        reasons = [dig(last, "finish_reason", "type") for last in lasts]
        text = _text(sequences[0]) if sequences else ""
        has_ended = (body.is_whole or body.says_done) and not body.is_broken and "abort" not in reasons
        usage = total_of([Usage(*(dig(last, key) for key in _COUNTS)) for last in lasts])
        return Reply(
            usage=believable(usage, text) if usage and has_ended else None,
            shows_work=bool(body.last("meta_info") or body.last("text")),
            model=None,
            text=text,
            is_cut=reasons[:1] == ["length"],
            sequences=len(sequences) or 1,
            hindrance=foremost(map(hindrance_of, reasons)),
        )

    def token_limit(self, body: dict[str, Any], path: str = "") -> int | None:
        settings = body.get("sampling_params")
        if not isinstance(settings, list):
            return _LIMIT.read(settings, prompts_in(body.get("text") or body.get("input_ids")))
        limits = [_LIMIT.read(each) for each in settings]  # One for each prompt of a batch.
        if not limits or None in limits:
            return None
        return min(sum(filter(None, limits)), MOST_TOKENS_IN_A_CALL)

    def _with_limit(self, body: dict[str, Any], tokens: int, path: str) -> dict[str, Any]:
        settings = body.get("sampling_params")
        if not (settings and isinstance(settings, list)):
            return body | {"sampling_params": _LIMIT.set_in(settings, tokens)}
        limited = [_LIMIT.set_in(each, tokens) if _LIMIT.read(each) is None else each for each in settings]
        return body | {"sampling_params": limited}


def _text(pieces: list[dict[str, Any]]) -> str:
    """Each event repeats the text so far, unless the server was told to stream only what is new."""
    pieces = [piece for piece in pieces if "text" in piece] or [{}]
    ids, count = pieces[-1].get("output_ids"), dig(pieces[-1], "meta_info", "completion_tokens")
    is_incremental = isinstance(ids, list) and is_count(count) and len(ids) < count
    return answer_in(piece.get("text") for piece in (pieces if is_incremental else pieces[-1:]))
