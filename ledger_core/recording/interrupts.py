"""The first Ctrl-C lets open questions finish. A second stops at once."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_NOTICE = b"\nFinishing the open questions, then pausing. Ctrl-C again stops now, and loses them.\n"


@contextmanager
def gentle_interrupts(is_busy: Callable[[], bool], on_first: Callable[[], object]) -> Iterator[None]:
    has_come = False

    def handle(*_: object) -> None:
        nonlocal has_come
        was_first, has_come = not has_come, True
        if not (was_first and is_busy()):
            raise KeyboardInterrupt
        on_first()
        with suppress(OSError):  # `print` is not safe in a handler.
            os.write(2, _NOTICE)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [
        each for each in signal.Signals if is_main and signal.getsignal(each) is signal.default_int_handler
    ]
    for each in taken:
        signal.signal(each, handle)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.default_int_handler)
