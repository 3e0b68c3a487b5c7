"""The TCP sockets of a process and its descendants, from Linux's /proc. Elsewhere it finds none."""

import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

Address = tuple[str, int]
_LISTENING = "0A"


class Socket(NamedTuple):
    inode: int
    port: int
    peer: Address | None
    """None if it listens."""


class Family:
    def __init__(self) -> None:
        self.sockets: dict[int, Socket] = {}
        """All that were open at some look, by inode."""
        self._members: set[int] = set()

    def look(self, first: int) -> None:
        """`first` is the id of the process that started the rest. An orphan stays one of them."""
        waiting, self._members, inodes = {first, *self._members}, set(), set[int]()
        while waiting:
            process = Path("/proc", str(member := waiting.pop()))
            with suppress(OSError):
                inodes.update(_tcp_inodes(process))
                self._members.add(member)
                for thread in (process / "task").iterdir():
                    waiting |= set(map(int, (thread / "children").read_text().split())) - self._members
        if new := inodes - self.sockets.keys():  # The table is slow to read.
            self.sockets |= {each.inode: each for each in _table() if each.inode in new}


def is_listened_on(port: int) -> bool:
    """True too where that cannot be told."""
    return not Path("/proc/net/tcp").exists() or any(not each.peer and each.port == port for each in _table())


def _tcp_inodes(process: Path) -> Iterator[int]:
    for link in (process / "fd").iterdir():
        with suppress(OSError):
            is_a_socket = (target := str(link.readlink())).startswith("socket:[")
            if (
                sys.platform == "linux"
                and is_a_socket
                and b"TCP" in os.getxattr(link, "system.sockprotoname")
            ):
                yield int(target.removeprefix("socket:[").removesuffix("]"))


def _table() -> Iterator[Socket]:
    for name in ("tcp", "tcp6"):
        with suppress(OSError):
            for line in Path("/proc/net", name).read_text().splitlines()[1:]:
                _, own, peer, state, *rest = line.split()
                yield Socket(int(rest[5]), _address(own)[1], None if state == _LISTENING else _address(peer))


def _address(text: str) -> Address:
    """The kernel prints each 32 bits as a number, in this machine's byte order."""
    ip, _, port = text.partition(":")
    packed = b"".join(struct.pack("=I", int(ip[at : at + 8], 16)) for at in range(0, len(ip), 8))
    return socket.inet_ntop(socket.AF_INET if len(packed) == 4 else socket.AF_INET6, packed), int(port, 16)
