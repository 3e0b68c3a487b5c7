"""One journalled call: the intent, a single attempt, then whatever came of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import orjson

from ledger_core import Call, RunBroken
from runner.servers.base import Message, SendFailed, Server
from runner.servers.reuse import Reuse


@dataclass(frozen=True)
class Reply:
    text: str
    model: str | None
    prompt_ids: list[int]
    cached_tokens: int | None
    completion_tokens: int


def ask(
    server: Server,
    start_call: Callable[..., Call],
    messages: Sequence[Message],
    *,
    salt: str,
    max_tokens: int,
    reuse: Reuse | None,
) -> Reply:
    """Raises RunBroken, once the outcome is journalled, unless a usable reply came.

    `start_call(request, salt=...)` opens the call on the ledger. With no `reuse`, no hit is predicted.
    """
    request = server.request(messages, salt=salt, max_tokens=max_tokens)
    call = start_call(request, salt=salt)
    try:
        status, raw = server.send(request)
    except SendFailed as failure:
        call.fail(str(failure), sent=failure.sent)
        raise
    text, model, prompt_ids = _read(raw)
    expected = reuse.expect(salt, prompt_ids) if reuse and prompt_ids else None
    usage = call.finish(raw, status=status, expected_cached_tokens=expected)
    if usage is None:
        raise RunBroken(f"the server answered a call with HTTP {status} and no token counts")
    if prompt_ids is None:
        raise RunBroken(
            "a reply lacks prompt_token_ids, so its reuse cannot be checked: "
            "the server must support return_token_ids, so upgrade vLLM"
        )
    if len(prompt_ids) != usage.prompt_tokens:
        raise RunBroken(f"a reply counts {usage.prompt_tokens} prompt tokens but lists {len(prompt_ids)}")
    if text is None:
        raise RunBroken("a reply is malformed: it has token counts but no message")
    return Reply(text, model, prompt_ids, usage.cached_tokens, usage.completion_tokens)


def _read(raw: str) -> tuple[str | None, str | None, list[int] | None]:
    try:
        reply = orjson.loads(raw)
    except orjson.JSONDecodeError:
        return None, None, None
    text = model = prompt_ids = None
    match reply:
        case {"choices": [{"message": {"content": str() | None as content}}, *_]}:
            text = content or ""
    match reply:
        case {"prompt_token_ids": list() as ids} if set(map(type, ids)) == {int}:
            prompt_ids = ids
    match reply:
        case {"model": str() as named}:
            model = named
    return text, model, prompt_ids
