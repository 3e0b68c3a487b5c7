"""Finds a model's files, a program's packages and the device.

It also runs inside vLLM's own environment, which lacks this project, so it imports nothing from it.
"""

import importlib
import importlib.metadata
import importlib.util
import json
import platform
import re
import sys
from pathlib import Path

TOKENIZER_FILES = (
    *(
        "tokenizer*.json",
        "tokenizer*.model*",
        "spiece.model",
        "tekken.json",
        "*.tiktoken",
        "tokenization*.py",
    ),
    *("vocab.*", "merges.txt", "special_tokens_map.json", "added_tokens.json", "chat_template.*"),
)
MODEL_SETTINGS = ("config.json", "generation_config.json", "params.json", "*quant*config.json", "*.py")
WEIGHT_FORMATS = (("*.safetensors", "*.safetensors.index.json"), ("pytorch_model*.bin", "*.bin.index.json"))
"""In the order that vLLM and transformers prefer them."""


def weight_files(folder: Path) -> list[Path]:
    for patterns in WEIGHT_FORMATS:
        if any(folder.glob(patterns[0])):
            return [path for pattern in patterns for path in folder.glob(pattern)]
    return []


def is_commit(revision: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", revision) is not None


def snapshot(name: str, revision: str | None, *, weights: bool = True, cache: str | None = None) -> Path:
    """The folder of a local model, or of a Hugging Face one, downloaded if need be."""
    if Path(name).is_dir():
        return Path(name).resolve()
    hub = importlib.import_module("huggingface_hub")
    for patterns in WEIGHT_FORMATS if weights else ((),):
        wanted = [*TOKENIZER_FILES, *MODEL_SETTINGS, *patterns]
        folder = Path(
            hub.snapshot_download(
                name, revision=revision, cache_dir=cache, allow_patterns=wanted, ignore_patterns="*/*"
            )
        )
        if weight_files(folder):
            break
    return folder.absolute()


def commit_of(folder: Path) -> str | None:
    """Hugging Face's cache names each snapshot by its commit."""
    return folder.name if folder.parent.name == "snapshots" and is_commit(folder.name) else None


def package_folders(names: list[str]) -> list[str]:
    """Those that are installed, with the folders in which wheels keep their native libraries."""
    folders = []
    for name in names:
        spec = importlib.util.find_spec(name)
        for folder in (spec.submodule_search_locations or ()) if spec else ():
            folders += [
                str(Path(path).absolute()) for path in (folder, f"{folder}.libs") if Path(path).is_dir()
            ]
    return folders


def processor() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*:\s*(.+)", details.read_text(), re.M) if details.exists() else None
    return f"CPU ({named[1] if named else platform.processor() or platform.machine()})"


def accelerators() -> list[str]:
    cuda = importlib.import_module("torch").cuda
    return [cuda.get_device_name(number) for number in range(cuda.device_count())]


def _describe_vllm() -> None:
    asked = json.loads(sys.argv[1])
    version = importlib.metadata.version("vllm")
    found = {
        "cpu_build": version.endswith("cpu"),
        "accelerators": accelerators(),
        "packages": package_folders(asked["packages"]),
        "model": str(snapshot(asked["model"], asked["revision"], cache=asked["cache"])),
    }
    found["tokenizer"] = found["model"]
    if asked["tokenizer"]:
        found["tokenizer"] = str(snapshot(*asked["tokenizer"], weights=False, cache=asked["cache"]))
    print(json.dumps(found))


if __name__ == "__main__":
    try:
        _describe_vllm()
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
