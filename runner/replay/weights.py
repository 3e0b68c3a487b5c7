"""Finds the model's files, and holds them to the freeze. A stranger's ledger names them, so none is run."""

import importlib
import json
import re
from pathlib import Path

from ledger_core import IdentityItem
from ledger_core.terminal import say
from runner.replay.record import CannotReplay, RecordedModel
from runner.servers import locate
from runner.servers.attestation import confirms
from runner.servers.hashing import Installation

_PARTS = ("weights", "tokenizer", "chat template")
_BENDING_FLAG = re.compile(
    r"(?<!\S)(-q|--(quant|kv-cache-dtype|lora|hf-overrides|override-gen|logits-proc|reasoning|default-chat))\S*"
)
# With these, transformers may fetch a kernel, or load another file than those that were hashed.
_UNSAFE_SETTING = re.compile(r'quantization_config|transformers_weights|_implementation\w*": (\{|"[^"]*/)')


def stated(items: list[IdentityItem], subject: str, name: str) -> str | None:
    values = {item.value for item in items if (item.subject, item.name) == (subject, name)}
    if len(values) > 1:
        raise CannotReplay(f"the freeze states two values for the {subject}'s {name}")
    return values.pop() if values else None


def frozen_revision(record: RecordedModel) -> str | None:
    """The commit, if the freeze has one."""
    name, revision, commit = (stated(record.identity, "model", key) for key in ("name", "revision", "commit"))
    if name != record.name or record.revision not in (None, revision):
        raise CannotReplay("the freeze names another model or revision than the plan")
    if commit and revision:
        confirms(commit, name, revision)
    return commit or revision


def require_plain_flags(items: list[IdentityItem], whose: str) -> None:
    if flag := _BENDING_FLAG.search(stated(items, "server", "flags") or ""):
        raise CannotReplay(f"{whose} server has the flag {flag[0]}, which replay cannot follow")


def fetch(name: str, revision: str | None, *, weights: bool) -> Installation:
    """Always from Hugging Face: a folder of that name may have come with the ledger."""
    download = importlib.import_module("huggingface_hub").snapshot_download
    small = [*locate.TOKENIZER_FILES, *locate.MODEL_SETTINGS]
    every = [*small, *locate.WEIGHT_FORMATS[0]]
    try:
        files = download(name, revision=revision, allow_patterns=every, ignore_patterns="*/*", dry_run=True)
        big = [file for file in files if file.filename.endswith(".safetensors")]
        if not big:
            raise FileNotFoundError("it has no *.safetensors, and a pickle is never loaded")
        commit = files[0].commit_hash
        if missing := [file for file in files if file.will_download and (weights or file not in big)]:
            size = sum(file.file_size for file in missing) / 10**6
            say(f"Downloading {size:,.0f} MB of {name} at {commit} from Hugging Face.", error=True)
        wanted = every if weights else small
        folder = Path(download(name, revision=commit, allow_patterns=wanted, ignore_patterns="*/*"))
    except Exception as error:  # the hub's errors differ by release and by HTTP library
        raise CannotReplay(f"the weights of {name} are closed, or out of reach: {error}") from None
    return Installation(model=folder, tokenizer=folder, packages=[])


def require_plain_model(folder: Path, record: RecordedModel) -> None:
    if _UNSAFE_SETTING.search(json.dumps(json.loads((folder / "config.json").read_bytes()))):
        raise CannotReplay("the model is quantised, or its config.json names code or files to load")
    for index in folder.glob("*.safetensors.index.json"):
        for shard in json.loads(index.read_bytes())["weight_map"].values():
            if not re.fullmatch(r"[\w.-]+\.safetensors", shard):
                raise CannotReplay("the model's index names a file that is not one of its *.safetensors")
    flags, settings = stated(record.identity, "server", "flags") or "", folder / "generation_config.json"
    if "--generation-config vllm" in flags or stated(record.identity, "server", "kind") == "embedded":
        return
    defaults = json.loads(settings.read_bytes()) if settings.is_file() else {}
    for key, neutral in (("repetition_penalty", 1), ("presence_penalty", 0), ("frequency_penalty", 0)):
        if defaults.get(key) not in (None, neutral):
            raise CannotReplay(f"the model has a {key} of its own, which the run's server may have applied")


def compare(record: RecordedModel, measured: list[IdentityItem]) -> list[str]:
    """Says which of the model's parts are shown to be the frozen ones, and why the others are not."""
    found: dict[str, list[str]] = {}
    for part in _PARTS:
        frozen, ours = stated(record.identity, "model", part), stated(measured, "model", part)
        if ours is None:
            standing = "Not hashed here, so only the server's word"
        elif frozen is None:
            standing = "Not checked against the freeze, which has no hash of them"
        elif frozen == ours:
            standing = "Hashed, and the same as frozen"
        else:
            raise CannotReplay(f"the frozen hash of the {part} is not that of {record.name} as found here")
        found.setdefault(standing, []).append(part)
    return [f"{standing}: {', '.join(parts)}." for standing, parts in found.items()]
