"""Notices an edit to code that runs from where its author keeps it, even one that is put back."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from inspect import getattr_static
from pathlib import Path
from types import ModuleType

from ledger_core.chain.folder import stamp
from ledger_core.inputs.modules import file_of


class Edits:
    def __init__(self, files: Iterable[Path]) -> None:
        self._stamps = {file: _stamp_of(file) for file in files}
        self._imported = _specs() if self._stamps else {}

    def __contains__(self, file: Path) -> bool:
        return any(each.resolve() == file for each in self._stamps)

    def first(self) -> Path | None:
        """A file that has been written or replaced since this was made."""
        return next(self._edited(), None)

    def may_have_run(self, *, are_gone_too: bool) -> bool:
        """A module that was imported before its edit, and not again since, still runs as it was frozen."""
        edited = {file for file in self._edited() if are_gone_too or file.exists()}
        as_imported = (name for name, spec in _specs().items() if self._imported.get(name, False) is spec)
        return bool(edited - {file_of(sys.modules.get(name)) for name in as_imported})

    def forget_late_imports(self) -> None:
        """They may be of the edited text, which a resumption in this process would go on running."""
        for name in set(sys.modules) - set(self._imported) if self.first() else ():
            if (file := file_of(module := sys.modules.get(name))) in self._stamps:
                del sys.modules[name]
                package, _, attribute = name.rpartition(".")
                if getattr(sys.modules.get(package), attribute, None) is module:
                    delattr(sys.modules[package], attribute)
                with suppress(OSError):  # Bytecode is trusted if its source has the same size and second.
                    Path(cache_from_source(str(file))).unlink()

    def _edited(self) -> Iterator[Path]:
        return (file for file, was in self._stamps.items() if _stamp_of(file) != was)


def _specs() -> dict[str, object]:
    """Each import or reload gives a module a new one."""
    return {name: _spec_of(module) for name, module in sys.modules.copy().items()}


def _spec_of(module: object) -> object:
    if type(module) is ModuleType:
        return vars(module).get("__spec__")
    return getattr_static(module, "__spec__", None)  # It is far slower, but wakes no lazy module.


def _stamp_of(file: Path) -> tuple[int, ...] | None:
    try:
        return stamp(file.stat())
    except OSError:
        return None
