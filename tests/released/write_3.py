"""Writes format-3/, the kept report and the pins of release 0.3.0: `python -m tests.released.write_3`.

It replaces them, so it is only for the time before 0.3.0 is published. Any other release refuses.
"""

import gzip
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from ledger_core.chain.keys import SigningKey
from ledger_core.release import RELEASE
from runner.cli.app import run_app
from tests.released import fixtures, studies_3
from tests.released.fixtures import FORMAT_2, FORMAT_3, PINS, ROOT
from tests.report.files import everything_in
from tests.report.keep import KEPT
from tests.support.commands import Done, app

REPORTS = {
    "migrate": "migrate events/grid",
    "withholding": "second events/private",
    "with-texts": "second events/private --with-texts",
    "script": "script events/agents",
    "series": "gate events",
}
STRANGER = [
    *("verify", "list", "audit --all --json", "key list events/grid --json"),
    *("export experiments --json", "export answers --json", "export calls --texts --json"),
    *("export calls events/grid", "audit gate --require SUPPORTED", "audit second --require SUPPORTED"),
    *(f"show {name} events/agents --json" for name in ("script", "inspect", "searches")),
    *(f"show {name} events/private --json" for name in ("second", "disclosed", "paused")),
    *("show migrate events/grid --json", "show migrate events/grid", "show migrate events/grid --details"),
    *("show gate --json", "show gate", "report migrate events/grid --markdown"),
    *(f"verify reports/{name}.html" for name in REPORTS),
    *(f"audit second reports/{name}.html --json" for name in ("withholding", "with-texts")),
    *(f"export answers reports/{name}.html --json" for name in ("withholding", "with-texts")),
]
AUTHOR = [
    "audit --all events/private --json",
    "export answers events/private --private --json",
    "export calls events/private --private --texts --json",
]
SCHEMA = "composed events fields findings plan prices privacy rule upcasts"
"""The modules that say what a version 3 event holds."""


def command(*words):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True) for _ in range(2))
    with patch.object(sys, "argv", ["science-engine", *words]), redirect_stdout(out), redirect_stderr(err):
        try:
            run_app(app, "science-engine")
        except SystemExit as ended:
            return Done(ended.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def read(lines, folder, home):
    with chdir(folder), patch.dict(os.environ, SCIENCE_ENGINE_HOME=str(home)):
        return {line: command(*line.split())._asdict() for line in lines}


def keep_store(ledger, home, kept, scratch):
    kept.mkdir(parents=True)
    for name, place in fixtures.store_files(ledger, home).items():
        if place.exists():
            with closing(sqlite3.connect(place)) as store:
                store.execute("VACUUM INTO ?", [str(copy := scratch / f"{ledger.name}-{name}")])
            (kept / f"{name}.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))


def write_fixtures(scratch):
    folder, home = scratch / "format-3", scratch / "home"
    os.environ["SCIENCE_ENGINE_HOME"] = str(home)
    with patch.object(SigningKey, "generate", fixtures.public_key_pair):
        for ledger in studies_3.record(command, scratch):
            shutil.copytree(ledger, folder / "events" / ledger.name)
            keep_store(ledger, home, folder / "stores" / ledger.name, scratch)
    shutil.copy(FORMAT_2 / ".gitattributes", folder)
    (folder / "reports").mkdir()
    lines = [f"report {words} --html reports/{name}.html" for name, words in REPORTS.items()]
    assert not (failed := [each for each in read(lines, folder, home).values() if each["status"]]), failed
    fixtures.restored_2("private", desk := scratch / "desk", desk / "home", folder)
    readings = {
        "stranger": read(STRANGER, folder, scratch / "stranger"),
        "author": read(AUTHOR, desk, desk / "home"),
    }
    (folder / "readings.json.gz").write_bytes(gzip.compress(json.dumps(readings).encode(), mtime=0))
    for file in filter(Path.is_file, folder.rglob("*")):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        text = everything_in(file) if file.suffix == ".html" else content.decode(errors="replace")
        found = [
            each for each in (scratch, ROOT, sys.prefix, sys.base_prefix, "PRIVATE+KEY") if str(each) in text
        ]
        assert not found, f"{file} holds {found}"
    return folder


def keep_the_report_again():
    (KEPT / f"{RELEASE}.html").unlink(missing_ok=True)
    layouts = ROOT / "ledger_core" / "render" / "report" / "layouts.txt"
    lines = layouts.read_text().splitlines(keepends=True)
    layouts.write_text("".join(line for line in lines if not line.endswith(f" {RELEASE}\n")))
    subprocess.run([sys.executable, "-m", "tests.report.keep"], cwd=ROOT, check=True)


def main():
    if RELEASE != "0.3.0":
        raise SystemExit(f"only release 0.3.0 may write format-3/, and this is {RELEASE}")
    for name in [name for name in os.environ if name.startswith(("SCIENCE_ENGINE_", "OPENAI_", "AZURE_"))]:
        del os.environ[name]
    keep_the_report_again()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = f"{scratch}/data"  # Inspect keeps traces there.
        written = write_fixtures(Path(scratch).resolve())
        shutil.rmtree(FORMAT_3, ignore_errors=True)
        shutil.copytree(written, FORMAT_3)
    graders = sorted((ROOT / "ledger_core" / "rules" / "graders").glob("[a-z]*.py"))
    schema = [ROOT / "ledger_core" / "schema" / f"{name}.py" for name in SCHEMA.split()]
    pinned = [FORMAT_3, KEPT / f"{RELEASE}.html", *schema, *graders]
    pins = {path.relative_to(ROOT).as_posix(): fixtures.digest_of(path) for path in pinned}
    PINS.write_text(json.dumps(pins, indent=2) + "\n")


if __name__ == "__main__":
    main()
