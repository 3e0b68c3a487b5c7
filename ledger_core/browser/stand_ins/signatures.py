"""`chain/signatures.py` on the browser's WebCrypto, which answers only later.

So a signature is taken as good while the browser checks it. If any proves bad, the work is thrown away, and
done again with that known. No result is let out that rests on a signature which the browser has not passed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from typing import Protocol, TypeVar

T = TypeVar("T")


class Browser(Protocol):
    def ask(self, signed: bytes) -> None:
        """Takes a public key, a signature and a message, joined."""

    async def answers(self) -> Sequence[bool]:
        """To all that it was asked since the last time, in order."""


class _Pass:
    def __init__(self, browser: Browser, known: dict[bytes, bool]) -> None:
        self._browser, self._known = browser, known
        self._assumed: dict[bytes, None] = {}

    def verifies(self, signed: bytes) -> bool:
        digest = sha256(signed).digest()
        if digest not in self._known and digest not in self._assumed:
            self._browser.ask(signed)
            self._assumed[digest] = None
        return self._known.get(digest, True)

    async def was_right(self) -> bool:
        answers = await self._browser.answers()
        self._known.update(zip(self._assumed, answers, strict=True))
        return all(answers)


_in_progress: list[_Pass] = []


async def confirmed(work: Callable[[], T], browser: Browser) -> T:
    known: dict[bytes, bool] = {}
    while True:
        _in_progress.append(this := _Pass(browser, known))
        try:
            result = work()
        except Exception:
            if await this.was_right():
                raise
        else:
            if await this.was_right():
                return result
        finally:
            _in_progress.pop()


def ed25519(public: bytes) -> Callable[[bytes, bytes], bool]:
    return partial(_verifies, public)


def _verifies(public: bytes, message: bytes, signature: bytes) -> bool:
    (this,) = _in_progress
    return this.verifies(public + signature + message)
