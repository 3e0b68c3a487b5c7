"""Asking a witness or a log, within a deadline. A URL may hold a password, so no message quotes it."""

import threading
import time
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from ledger_core.errors import BadInput

if TYPE_CHECKING:
    from ssl import SSLContext

PATIENCE_S = 4
"""How long a step waits for its witnesses, and again for its log."""
_MAX_REPLY_BYTES = 1 << 22


class NoAnswer(BadInput):
    """The server is down, too slow, or not speaking the protocol."""


def checked_url(url: str) -> str:
    import httpx

    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host and not parsed.query:
            return url
    raise BadInput("the URL must be http:// or https://, then a host, and optionally a path")


def request(
    url: str, path: str, deadline: float, body: str | None = None, headers: dict[str, str] | None = None
) -> tuple[int, str]:
    """GET, or POST with a body. Gives the status and the reply. `deadline` is of `time.monotonic`."""
    import httpx

    outcome: SimpleQueue[tuple[int, str] | str] = SimpleQueue()
    method, seconds = "POST" if body else "GET", max(deadline - time.monotonic(), 0)
    whole = httpx.URL(f"{url.rstrip('/')}/{path}")
    # The library logs each URL, so the password travels apart from it.
    auth = (whole.username, whole.password) if whole.userinfo else None
    client = httpx.Client(auth=auth, headers=headers, verify=_tls(), timeout=seconds + 1)

    def exchange() -> None:
        content = b""
        try:
            with client, client.stream(method, whole.copy_with(userinfo=b""), content=body) as reply:
                for block in reply.iter_bytes():
                    if len(content := content + block) > _MAX_REPLY_BYTES or time.monotonic() > deadline:
                        return outcome.put("its reply is too long, or too slow")
            outcome.put((reply.status_code, content.decode(errors="replace")))
        except httpx.HTTPError as error:
            outcome.put(f"it could not be reached ({type(error).__name__})")

    # The library's timeout is for each read, so it bounds neither a trickle nor a name's look-up.
    if seconds:
        threading.Thread(target=exchange, daemon=True).start()
    try:
        answer = outcome.get(timeout=seconds)
    except Empty:
        answer = "it did not answer in time"
    if isinstance(answer, str):
        raise NoAnswer(answer)
    return answer


@cache
def _tls() -> "SSLContext":
    """Loading the roots takes longer than most requests."""
    import httpx

    return httpx.create_ssl_context()
