"""Answers every request with one reply, in a process of its own. It ends with its standard input."""

import asyncio
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.workload import REPLY

_MEGABYTE = b" " * 10**6


@contextmanager
def serving(delay: float = 0, megabytes: int = 0) -> Iterator[str]:
    """Its URL. Each reply comes after `delay` seconds, padded with that many megabytes."""
    command = [sys.executable, "-m", "benchmarks.server", str(delay), str(megabytes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"


async def _serve(delay: float, megabytes: int) -> None:
    length = len(REPLY) + megabytes * len(_MEGABYTE)
    reply = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n{REPLY}"

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while size := re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                await reader.readexactly(int(size[1]))
                await asyncio.sleep(delay)
                writer.write(reply.encode())
                for _ in range(megabytes):
                    writer.write(_MEGABYTE)
                    await writer.drain()
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1]), int(sys.argv[2])))
