"""Finds the modules of an author's own that their Python code imports, now or later. It imports none."""

import ast
import inspect
import os
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ledger_core.chain.folder import stamp

_INSTALLED_AT = Path(__file__).resolve().parents[2]
_IMPORTING_FUNCTIONS = ("import_module", "__import__")


class _Import(NamedTuple):
    level: int
    """How many dots lead it."""
    parts: tuple[str, ...]
    is_open_ended: bool = False
    """Whether any module in that package may be meant."""


def is_own(file: Path) -> bool:
    """Python source that is neither the standard library's, nor an installed package's, nor ours."""
    return (
        file.suffix == ".py"
        and {"site-packages", "dist-packages"}.isdisjoint(file.parts)
        and not any(map(file.is_relative_to, _others_folders()))
    )


def file_of(module: object) -> Path | None:
    file = inspect.getattr_static(module, "__file__", None)  # A lazy module must not wake.
    return Path(file).resolve() if isinstance(file, str) and os.path.isfile(file) else None  # noqa: PTH113


def in_use() -> set[Path]:
    """Under a test runner or in a notebook, no script leads to the author's code. These stand in for it."""
    main = sys.modules.get("__main__")
    if (script := file_of(main)) and is_own(script):
        return set()
    names, frame = [], inspect.currentframe()
    while frame := frame and frame.f_back:
        names.append(frame.f_globals.get("__name__"))
    for value in list(vars(main).values()) if main and not script else ():
        if inspect.ismodule(value):
            names.append(value.__name__)
        else:
            names.append(
                (value if inspect.isfunction(value) or inspect.isclass(value) else type(value)).__module__
            )
    return {file for name in set(names) if (file := file_of(sys.modules.get(name or ""))) and is_own(file)}


def with_imports(files: Iterable[Path]) -> set[Path]:
    """Those of them that are the author's own modules, and all such that they lead to."""
    found = {file for file in files if is_own(file)}
    waiting = list(found)
    scripts_folders = sorted({file.parent for file in found if not file.with_name("__init__.py").exists()})
    tops = cache(lambda name: _places_of(name, scripts_folders))
    while waiting:
        file = waiting.pop()
        for each in _imports_of(file):
            for module in map(Path.resolve, _files_of(each, file, tops(each.parts[0]) if each.parts else [])):
                if module not in found and is_own(module):
                    found.add(module)
                    waiting.append(module)
    return found


@cache
def _others_folders() -> list[Path]:
    standard = (Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib", "scripts"))
    return [*standard, _INSTALLED_AT / "ledger_core", _INSTALLED_AT / "runner"]


def _places_of(name: str, scripts_folders: list[Path]) -> list[Path]:
    """Where a top-level module is, less any `.py`. The script need not be the one that now runs."""
    places = [folder / name for folder in scripts_folders]
    with suppress(ImportError, ValueError, AttributeError):
        if name != "__main__" and (spec := find_spec(name)):
            alone = [Path(spec.origin).with_suffix("")] if spec.origin and spec.has_location else []
            places += [*map(Path, spec.submodule_search_locations or ())] or alone
    return [place for place in places if is_own(place.resolve() / "__init__.py")]


def _files_of(wanted: _Import, importer: Path, tops: list[Path]) -> Iterator[Path]:
    is_absolute = wanted.parts and not wanted.level
    starts = tops if is_absolute else importer.parents[max(wanted.level - 1, 0) :][:1]
    for start in starts:
        places = [start]
        for part in wanted.parts[1:] if is_absolute else wanted.parts:
            places.append(places[-1] / part)
        for place in places:
            yield from filter(os.path.isfile, (Path(f"{place}.py"), place / "__init__.py"))
        if wanted.is_open_ended:
            yield from filter(os.path.isfile, places[-1].glob("[!.]*.py"))


def _imports_of(file: Path) -> list[_Import]:
    with suppress(OSError, SyntaxError, ValueError, RecursionError):
        return _parsed(file, stamp(file.stat()))
    return []


@lru_cache(maxsize=4096)
def _parsed(file: Path, _: tuple[int, ...]) -> list[_Import]:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(file.read_bytes())
    found = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                found += [_named(alias.name) for alias in names]
            case ast.ImportFrom(module=module, names=names, level=level):
                package = "." * level + (f"{module}." if module else "")
                found += [_named(package + each.name.strip("*"), each.name == "*") for each in names]
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=[name, *_]):
                found += [_worked_out(name)] if called in _IMPORTING_FUNCTIONS else []
    return found


def _worked_out(name: ast.expr) -> _Import:
    """A name that only running can tell may be of any module in its package, or else beside the importer."""
    match name:
        case ast.Constant(value=str(whole)):
            return _named(whole)
        case (
            ast.JoinedStr(values=[ast.Constant(value=str(start)), *_])
            | ast.BinOp(left=ast.Constant(value=str(start)))
        ):
            return _named(start[: start.rfind(".") + 1], is_open_ended=True)
    return _named("", is_open_ended=True)


def _named(name: str, is_open_ended: bool = False) -> _Import:
    return _Import(len(name) - len(name.lstrip(".")), tuple(filter(None, name.split("."))), is_open_ended)
