"""One script that holds all that a browser needs to run our Python.

The fetched files go in as they are, and nothing is compressed here, so every machine makes the same bytes.
"""

import base64
import json
from importlib.resources import files
from pathlib import Path

from ledger_core.browser import packages

LEFT_OUT = ("inspect_worker", "page", "recording", "site", "witness")
"""The packages that no reading needs."""
STAND_INS = {
    "orjson.py": "ledger_core/browser/stand_ins/orjson.py",
    "ledger_core/chain/signatures.py": "ledger_core/browser/stand_ins/signatures.py",
}

_PACKAGE = Path(__file__).parents[1]
_SUFFIXES = (".py", ".html", ".css", ".txt")


def script() -> str:
    """It defines `python.call`, and may stand inside a <script> element."""
    pyodide, *wheels = (base64.b64encode(raw).decode() for raw in packages.fetched().values())
    parts = {"worker": asset("worker.js"), "sources": sources(), "pyodide": pyodide, "wheels": wheels}
    as_json = json.dumps(parts, indent=1).replace("<", "\\u003c")
    return f"{asset('python.js')}\nconst python = new Python({as_json});\n"


def sources() -> dict[str, str]:
    """By their paths in the browser."""
    found = {
        path.relative_to(_PACKAGE.parent).as_posix(): path.read_text(encoding="utf-8")
        for path in _PACKAGE.rglob("*")
        if path.suffix in _SUFFIXES and path.relative_to(_PACKAGE).parts[0] not in LEFT_OUT
    }
    found |= {place: found.pop(stand_in) for place, stand_in in STAND_INS.items()}
    found["ledger_core/__init__.py"] = ""  # The public API, which records.
    return dict(sorted(found.items()))


def asset(name: str) -> str:
    return (files("ledger_core.browser") / name).read_text(encoding="utf-8")
