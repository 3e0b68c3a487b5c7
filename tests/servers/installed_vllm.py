"""An installation in miniature: a `vllm` script that runs the simulated server, its packages, and a model."""

import json
import sys
from pathlib import Path

from tests.servers.plans import COMMIT

SCRIPT = """\
import argparse, json, os, pathlib, sys, threading
from tests.support.simulated_vllm import SimulatedVllm

pathlib.Path(sys.argv[0]).with_name("started.json").write_text(json.dumps([os.getpid(), sys.argv[1:]]))
parser = argparse.ArgumentParser()
parser.add_argument("--served-model-name", nargs="+")
parser.add_argument("--port", type=int)
parser.add_argument("--max-model-len", type=int, default=4096)
flags, others = parser.parse_known_args()
if "--crash" in others:
    sys.exit(f"Key {os.environ.get('VLLM_API_KEY')}: CUDA out of memory")
with SimulatedVllm(
    model=flags.served_model_name[0], aliases=flags.served_model_name[1:], root=others[1], port=flags.port,
    window=flags.max_model_len, api_key=os.environ.get("VLLM_API_KEY"),
):
    threading.Event().wait()
"""
TORCH = """\
class cuda:
    device_count = lambda: 2
    get_device_name = lambda number: "Test GPU"
"""
HUB = f"""\
import pathlib

def snapshot_download(name, revision, **options):
    if revision not in (None, "v1", "{COMMIT}"):
        raise LookupError("no such revision")
    return pathlib.Path(__file__).parents[1] / "hub/snapshots/{COMMIT}"
"""


class InstalledVllm:
    def __init__(self, root):
        self.root, self.program, self.model = root, root / "vllm", root / "hub/snapshots" / COMMIT
        for path, text in {
            self.program: f"#!{sys.executable} -S\n{SCRIPT}",
            root / "site/vllm/__init__.py": "",
            root / "site/vllm/_C.abi3.so": "native",
            root / "site/vllm-0.32.0.dist-info/METADATA": "Name: vllm\nVersion: 0.32.0\n",
            root / "site/torch/__init__.py": TORCH,
            root / "site/torch/lib/libtorch.so": "native",
            root / "site/huggingface_hub.py": HUB,
            self.model / "model.safetensors": "weights",
            self.model / "config.json": "{}",
            self.model / "tokenizer.json": "{}",
            self.model / "tokenizer_config.json": json.dumps({"chat_template": "{{ messages }}"}),
        }.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.program.chmod(0o755)

    def use(self, monkeypatch):
        monkeypatch.delenv("VLLM_API_KEY", raising=False)
        monkeypatch.setenv("SCIENCE_ENGINE_VLLM", str(self.program))
        monkeypatch.setenv("PYTHONPATH", f"{self.root / 'site'}:{Path(__file__).parents[2]}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(self.root / "cache"))
        return self

    def started(self):
        """The last server's process id and arguments."""
        return json.loads((self.root / "started.json").read_text())
