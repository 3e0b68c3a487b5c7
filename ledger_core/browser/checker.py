"""The checker's page: one file, which makes no request."""

import base64
import hashlib
from pathlib import Path

from markupsafe import Markup

from ledger_core.browser import packages
from ledger_core.browser.checking import MOST_BYTES
from ledger_core.browser.runtime import asset
from ledger_core.release import RELEASE
from ledger_core.render.markup import STANDING_ALONE, render, source


def is_checker(file: Path) -> bool:
    with file.open("rb") as opened:
        return b'data-science-engine="checker"' in opened.read(1000)


def checker_page(runtime: str) -> bytes:
    """`runtime` is what `runtime.script` gives."""
    scripts = [asset("checker.js"), runtime]
    digests = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    page = {
        "scripts": [Markup(script) for script in scripts],
        "digests": digests,
        "style": Markup("".join([*map(source, STANDING_ALONE), asset("checker.css")])),
        "most_bytes": MOST_BYTES,
        "release": RELEASE,
        "packages": [" ".join(packages.name_and_version(name)) for name in packages.pinned()],
    }
    return render("checker.page", page).lstrip().encode()
