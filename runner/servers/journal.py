"""One journalled call: the intent, a single attempt, then whatever came of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ledger_core import Call, RunBroken
from ledger_core.wire.base import is_refusal
from ledger_core.wire.documents import dig, json_object
from ledger_core.wire.first import FORMAT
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
    reply = FORMAT.reply(raw)
    prompt_ids = reply.prompt_ids or None
    expected = reuse.expect(salt, prompt_ids) if reuse and prompt_ids else None
    usage = call.finish(raw, status=status, expected_cached_tokens=expected)
    if usage is None:
        cause = f"the server answered a call with HTTP {status} and no token counts"
        raise SendFailed(cause, sent=reply.shows_work or not is_refusal(status), status=status)
    if prompt_ids is None:
        raise RunBroken(
            "a reply lacks prompt_token_ids, so its reuse cannot be checked: "
            "the server must support return_token_ids, so upgrade vLLM"
        )
    if len(prompt_ids) != usage.prompt_tokens:
        raise RunBroken(f"a reply counts {usage.prompt_tokens} prompt tokens but lists {len(prompt_ids)}")
    if dig(json_object(raw), "choices", 0, "message") is None:
        raise RunBroken("a reply is malformed: it has token counts but no message")
    return Reply(reply.text, reply.model, prompt_ids, usage.cached_tokens, usage.completion_tokens)
