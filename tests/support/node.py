"""Node's `openai` package, installed once under the cache folder."""

import shutil
import subprocess

import pytest
from platformdirs import user_cache_path

VERSION = "6.49.0"


@pytest.fixture(scope="session")
def node_modules():
    if not shutil.which("npm"):
        pytest.fail("Node is not installed: apt-get install nodejs npm")
    folder = user_cache_path("science-engine") / f"node-openai-{VERSION}"
    if not (folder / "ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = ["--no-package-lock", "--no-save", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run(["npm", "install", "--prefix", folder, *options, f"openai@{VERSION}"], check=True)
        (folder / "ready").touch()
    return folder / "node_modules"
