"""Takes its orders on standard input, and answers on standard output. It ends when its input does."""

import asyncio
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from pydantic import TypeAdapter

from ledger_core.errors import BadInput
from ledger_core.inspect_worker.messages import SECONDS_TO_CLEAN_UP, Ask, Failed, Orders, Stop, Waited
from ledger_core.schema.fields import Record

_FRAMES_SHOWN = 3


def main() -> None:
    # Slurm and systemd send SIGTERM to every process, and the run then waits for the open samples.
    signal.signal(signal.SIGTERM, lambda *_: None)
    # The task may print, and its tools may read.
    given, said = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def tell(message: Record) -> None:
        with suppress(BrokenPipeError):  # The run was killed, and the logs are still to be written.
            said.write(message.model_dump_json().encode() + b"\n")
            said.flush()

    try:
        _obey(given, tell)
    except BadInput as error:
        tell(Failed(failure=str(error)))
    except Exception as error:
        tell(
            Failed(
                failure="".join(traceback.format_exception(error, limit=-_FRAMES_SHOWN, chain=False)).strip()
            )
        )


def _obey(given: BinaryIO, tell: Callable[[Record], None]) -> None:
    # Only now, so that an install of Inspect that is broken is told of as any failure is.
    from ledger_core.inspect_worker import feeding, loading, routing

    orders = Orders.model_validate_json(given.readline())
    routing.route_every_request()
    arms, loaded = loading.load(orders)
    tell(loaded)
    if orders.logs:
        asyncio.run(feeding.run(arms, orders, partial(_listening, given), tell))


def _listening(given: BinaryIO) -> asyncio.Queue[Ask | Stop | Waited | None]:
    loop, asked = asyncio.get_running_loop(), asyncio.Queue[Ask | Stop | Waited | None]()

    def listen() -> None:
        for message in map(TypeAdapter[Ask | Stop | Waited](Ask | Stop | Waited).validate_json, given):
            loop.call_soon_threadsafe(asked.put_nowait, message)
        with suppress(RuntimeError):  # Inspect has ended already.
            loop.call_soon_threadsafe(asked.put_nowait, None)
        time.sleep(SECONDS_TO_CLEAN_UP)  # A run that was killed cannot end a worker that hangs.
        os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    return asked


if __name__ == "__main__":
    main()
