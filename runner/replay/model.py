"""The frozen model, ready to score: in this process, or on a vLLM."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ledger_core import LedgerError
from ledger_core.schema.events import ON_FROZEN_WEIGHTS
from ledger_core.wire.documents import json_object
from runner.replay import weights
from runner.replay.record import CannotReplay, RecordedModel
from runner.servers.attestation import Attestation
from runner.servers.hashing import Installation
from runner.servers.locate import commit_of
from runner.servers.vllm import VllmServer, url_with

Scorer = Callable[[list[int], list[int]], list[tuple[int, float]]]
"""Takes a prompt and a reply. At each token of the reply: the model's own choice, and that choice's lead."""


@dataclass(frozen=True)
class FrozenModel:
    tokenizer: Any
    ends: set[int]
    """The tokens that end a turn."""
    score: Scorer
    backend: str
    provenance: list[str]

    def encode(self, reply: str) -> list[int]:
        settings = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return list(self.tokenizer.encode(reply, **settings))

    def decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))


@contextmanager
def open_model(record: RecordedModel, urls: Sequence[str]) -> Iterator[FrozenModel]:
    revision = weights.frozen_revision(record)
    weights.require_plain_flags(record.identity, "the run's")
    url = url_with(record.name, urls) if urls else None
    with closing(VllmServer(url, record.name, revision)) if url else nullcontext() as server:
        try:
            model = _load(record, revision, server)
        except LedgerError:
            raise
        except ImportError as error:
            raise CannotReplay(
                f"it needs {error.name}: in the project's clone, run pip install '.[embedded]'"
            ) from None
        except Exception as error:  # transformers has no common base for what it raises
            raise CannotReplay(f"cannot load {record.name}: {error}") from None
        yield model


def _load(record: RecordedModel, revision: str | None, server: VllmServer | None) -> FrozenModel:
    if server is None:
        files = weights.fetch(record.name, revision, weights=True)
        measured = files.measure()
    else:
        served = server.identity()  # refuses another model, revision or process
        weights.require_plain_flags(served, "this")
        attestation = Attestation.on_this_machine(server.served_names())
        if attestation and attestation.measurement:
            files, measured = attestation.measurement.installation, served
        else:
            files = weights.fetch(record.name, revision, weights=False)
            measured = files.measure_tokenizer()
    provenance = weights.compare(record, measured)
    weights.require_plain_model(files.model, record)
    commit = commit_of(files.model)
    source = f"commit {commit}" if commit else "a folder on this machine"
    unpinned = "" if not commit or commit.startswith(revision or "?") else ", which the freeze does not pin"
    provenance.insert(0, f"The model is {record.name}, from {source}{unpinned}.")
    tokenizer, ends = load_tokenizer(files)
    scorer = server.score if server else embedded_scorer(files.model)
    program = f"vLLM {weights.stated(served, 'server', 'version')}" if server else "embedded, float32"
    is_frozen = all(weights.stated(items, "model", "weights") for items in (record.identity, measured))
    backend = f"{program}, {ON_FROZEN_WEIGHTS if is_frozen else 'on weights not checked against the freeze'}"
    return FrozenModel(tokenizer, ends, scorer, backend, provenance)


def load_tokenizer(files: Installation) -> tuple[Any, set[int]]:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(files.tokenizer, trust_remote_code=False)
    if files.chat_template:
        tokenizer.chat_template = files.chat_template.read_text(encoding="utf-8")
    if "strftime_now" in str(tokenizer.chat_template):
        raise CannotReplay("the chat template writes the day's date, so the prompts cannot be made again")
    settings = files.model / "generation_config.json"
    ends = (json_object(settings.read_bytes()) or {}).get("eos_token_id") if settings.is_file() else None
    return tokenizer, {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}


def embedded_scorer(folder: Path) -> Scorer:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, trust_remote_code=False, use_safetensors=True
    )
    window = model.config.get_text_config().max_position_embeddings

    def score(prompt: list[int], reply: list[int]) -> list[tuple[int, float]]:
        if len(prompt) + len(reply) > window:
            raise CannotReplay("the call is longer than the model's window")
        try:
            with torch.inference_mode():
                read = torch.tensor([prompt + reply[:-1]])
                logits = model(input_ids=read, use_cache=False, logits_to_keep=len(reply)).logits[0]
        except (RuntimeError, MemoryError, IndexError) as error:
            raise CannotReplay(f"the model failed here ({type(error).__name__})") from None
        best, choices = logits.max(dim=-1)
        leads = best - logits[range(len(reply)), reply]
        return list(zip(choices.tolist(), leads.tolist(), strict=True))

    return score
