"""Notices the connections that a command and its children open, while it answers one question.

Python and Node load a hook, which notes each connection however short. Any other program's are seen only
on Linux, and only if they are open at one of the looks. It catches mistakes, and no determined cheat.
"""

import json
import os
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ledger_core.inputs.project import TEMPORARY_PREFIX
from ledger_core.recording.agents.sockets import Address, Family, is_listened_on
from ledger_core.recording.traffic import Watch, is_this_machine, plain_address

_HOOKS = Path(__file__).with_name("hooks")
_SECONDS_TO_DIE = 0.1


class CommandsConnections:
    def __init__(self, watch: Watch, *, notes_code: bool, notes_reads_in: Path | None) -> None:
        self._watch, self.family = watch, Family()
        self._temporary = tempfile.TemporaryDirectory(prefix=f"{TEMPORARY_PREFIX}hooks-")
        self._folder = Path(self._temporary.name)
        # Copied, since the hooks write beside themselves, and our own folder may lie in the project.
        shutil.copyfile(_HOOKS / "sitecustomize.py.txt", self._folder / "sitecustomize.py")
        shutil.copyfile(_HOOKS / "node.cjs", self._folder / "node.cjs")
        if notes_code:
            (self._folder / "note-code").touch()
        if notes_reads_in:
            (self._folder / "note-reads-in").write_bytes(os.fsencode(notes_reads_in))

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        for_node = f"--require {json.dumps(str(self._folder / 'node.cjs'), ensure_ascii=False)}"
        return {
            **variables,
            "PYTHONPATH": os.pathsep.join(filter(None, (str(self._folder), variables.get("PYTHONPATH")))),
            "NODE_OPTIONS": " ".join(filter(None, (for_node, variables.get("NODE_OPTIONS")))),
        }

    def unexpected(self) -> list[str]:
        """Once the command is over: each host and port that it should not have reached."""
        names, own_ports, reached = defaultdict[str, set[str]](set), set[int](), set[Address]()
        for what, host, detail in self._noted():
            if what == "name":
                names[plain_address(host)].add(detail.lower())
            elif what == "listen" and detail.isdecimal():
                own_ports.add(int(detail))
            elif what == "connect" and detail.isdecimal():
                reached.add((plain_address(host), int(detail)))
        sockets = self.family.sockets.values()
        own_ports |= {each.port for each in sockets if not each.peer}
        outgoing = (each.peer for each in sockets if each.peer and each.port not in own_ports)
        reached |= {(plain_address(ip), port) for ip, port in outgoing}
        return [
            f"{min(names[ip], default=ip)}:{port}"
            for ip, port in sorted(reached)
            if not self._is_expected(ip, port, names[ip], own_ports)
        ]

    def files(self, how: Literal["ran", "read"]) -> Iterator[str]:
        """The same hooks note each file of no installed package that Python or Node uses."""
        for what, _, path in self._noted():
            if what == how:
                with suppress(ValueError):
                    yield os.fsdecode(bytes.fromhex(path))

    def close(self) -> None:
        with suppress(OSError):
            self._temporary.cleanup()

    def _is_expected(self, ip: str, port: int, names: set[str], own_ports: set[int]) -> bool:
        if self._watch.is_the_models(ip, port):
            return False
        if self._watch.may_be_reached(ip, port, names):
            return True
        return is_this_machine(ip) and (port in own_ports or _died_with_the_command(port))

    def _noted(self) -> Iterator[list[str]]:
        with suppress(OSError), (self._folder / "seen").open(encoding="utf-8", errors="replace") as seen:
            yield from (words for line in seen if len(words := line.split()) == 3)


def _died_with_the_command(port: int) -> bool:
    """Then the server was a child that no look caught, or there never was one."""
    if is_listened_on(port):
        time.sleep(_SECONDS_TO_DIE)
    return not is_listened_on(port)
