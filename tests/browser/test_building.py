"""What goes into the checker, and how it is fetched."""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from ledger_core.browser import packages, runtime
from ledger_core.errors import LedgerError
from tests.browser import vectors
from tests.released.fixtures import FORMAT_2

ROOT = Path(__file__).parents[2]
WHEEL = "tomli_w-1.2.0-py3-none-any.whl"

# The sources as a browser gets them, beside only the pinned libraries. Every signature here is good.
AS_IN_A_BROWSER = """
import asyncio, importlib.abc, json, sys

folder, allowed, *files = sys.argv[1:]
sys.path.insert(0, folder)

class OnlyThese(importlib.abc.MetaPathFinder):
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {*allowed.split(), *sys.stdlib_module_names} and name[0] != "_":
            raise ModuleNotFoundError(f"no browser has {name}")

class Browser(list):
    ask = list.append

    async def answers(self):
        return [bool(self.pop()) for _ in range(len(self))]

sys.meta_path.insert(0, OnlyThese())
from ledger_core.browser import checking, estimating
from ledger_core.chain.signatures import confirmed
assert checking.__file__.startswith(folder)
print(json.dumps([asyncio.run(confirmed(lambda: checking.check(file), Browser())).status for file in files]))
"""


@pytest.mark.slow
def test_the_audit_imports_only_what_a_browser_is_given(tmp_path):
    for path, source in runtime.sources().items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(source, encoding="utf-8")
    libraries = [packages.name_and_version(name)[0].removesuffix("_py") for name in packages.pinned()]
    # These have every design, a judge, a timestamp, cosignatures and an older layout.
    files = [
        shutil.make_archive(tmp_path / name, "zip", FORMAT_2 / "events", name) for name in ("pilots", "wires")
    ]
    files += [FORMAT_2 / "reports" / name for name in ("judged.html", "forked.html", "disputed.html")]
    command = [
        sys.executable,
        "-c",
        AS_IN_A_BROWSER,
        tmp_path,
        " ".join([*libraries, "orjson", "ledger_core"]),
        *files,
    ]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path)) == [0, 0, 0, 0, 1]


def test_a_browser_gets_the_libraries_that_the_tests_use():
    _pyodide, *wheels = map(packages.name_and_version, packages.pinned())
    assert wheels == [(name, version(name)) for name, _ in wheels]


def test_the_page_tests_a_browser_with_these_signatures():
    for name in ("GOOD", "ONLY_WITH_THE_COFACTOR"):
        (written,) = re.findall(rf'const {name} = "(.+)"', runtime.asset("checker.js"))
        assert base64.b64decode(written) == b"".join(getattr(vectors, name))


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Stands for the user's package index: it gives `index.gives` for the one pinned wheel."""

    def download(names, into, _cache):
        download.asked += names
        Path(into, WHEEL).write_bytes(download.gives)

    download.asked, download.gives = [], b"the wheel"
    monkeypatch.setattr(packages, "_download", download)
    monkeypatch.setattr(packages, "pinned", lambda: {WHEEL: hashlib.sha256(b"the wheel").hexdigest()})
    return download


def test_a_file_is_fetched_once_and_again_if_the_cache_is_damaged(index, own_home):
    assert packages.fetched() == packages.fetched() == {WHEEL: b"the wheel"} and index.asked == [WHEEL]
    (own_home / "cache/browser" / WHEEL).write_bytes(b"another")
    assert packages.fetched() == {WHEEL: b"the wheel"} and index.asked == [WHEEL, WHEEL]


def test_a_file_with_another_hash_is_refused_and_not_kept(index, own_home):
    index.gives = b"a stranger's"
    with pytest.raises(LedgerError, match=f"gave no {WHEEL} with the SHA-256"):
        packages.fetched()
    assert not list((own_home / "cache/browser").iterdir())


def test_without_npm_it_says_what_to_do_and_writes_nothing(command, tmp_path, monkeypatch, own_home):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = command("checker", tmp_path / "check.html")
    assert done.status == 2 and "npm, which is not installed" in done.err and str(own_home) in done.err
    assert not (tmp_path / "check.html").exists()


def test_it_replaces_only_a_checker(command, tmp_path, nothing_to_fetch):
    file = tmp_path / "check.html"
    assert command("checker", file).status == 0
    assert f"SHA-256: {hashlib.sha256(file.read_bytes()).hexdigest()}" in command("checker", file).out
    file.write_text("<p>Mine</p>")
    assert command("checker", file).status == 2 and file.read_text() == "<p>Mine</p>"


@pytest.mark.real
def test_another_copy_with_an_empty_cache_builds_the_same_bytes(checker, tmp_path):
    for package in ("ledger_core", "runner"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in (
        each for ending in ("py", "js", "html", "css", "txt") for each in tmp_path.rglob(f"*.{ending}")
    ):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))  # As git checks them out on Windows.
    environment = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "LC_ALL": "C"}
    subprocess.run(
        [sys.executable, "-m", "ledger_core", "checker", "x.html"], cwd=tmp_path, env=environment, check=True
    )
    assert (
        hashlib.sha256((tmp_path / "x.html").read_bytes()).digest()
        == hashlib.sha256(checker.read_bytes()).digest()
    )


@pytest.mark.real
@pytest.mark.parametrize(("setting", "tool"), [("npm_config_registry", "npm"), ("PIP_INDEX_URL", "pip")])
def test_it_fetches_by_the_users_own_settings(
    fetched, command, own_home, tmp_path, monkeypatch, setting, tool
):
    (cache := own_home / "cache/browser").mkdir(parents=True)
    for name, content in fetched.items():
        if name.endswith(".whl" if tool == "npm" else ".tgz"):
            (cache / name).write_bytes(content)
    nowhere = {setting: "http://127.0.0.1:1/", "npm_config_cache": str(tmp_path / "npm")}
    for name, value in (nowhere | {"PIP_RETRIES": "0", "npm_config_fetch_retries": "0"}).items():
        monkeypatch.setenv(name, value)
    done = command("checker", tmp_path / "check.html")
    assert done.status == 2 and f"{tool} could not fetch" in done.err
