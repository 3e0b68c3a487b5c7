"""A real model in this process, for a machine with no GPU. It answers in vLLM's shape."""

import inspect
import os
import secrets
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ledger_core import BadInput, Counters, IdentityItem, Refused
from ledger_core.designs.specialists.agent import TEMPLATE_SETTINGS
from ledger_core.designs.specialists.reuse import reusable, shared_length
from ledger_core.extras import INSTALL_THE_MODEL
from ledger_core.inputs.settings import number_setting
from ledger_core.wire.base import Message
from runner.servers import locate
from runner.servers.base import Limits
from runner.servers.hashing import Installation, Measurement, claimed, hashed
from runner.servers.in_process import ChatRequest, in_process

PROGRAM = ["torch", "transformers", "tokenizers", "safetensors"]
BYTES_IN_A_FLOAT = 4


class EmbeddedServer:
    """Each salt has a key-value cache that holds its last prompt. The least recently used go first."""

    def __init__(self, model: str, revision: str) -> None:
        # Torch's threads would spin while they wait, which is several times slower on a busy machine.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        try:
            import torch
            import transformers
        except ImportError as error:
            raise BadInput(
                f"the embedded server needs {error.name or 'torch and transformers'}: {INSTALL_THE_MODEL}"
            ) from None
        cache_bytes = number_setting("SCIENCE_ENGINE_CACHE_GIB", default=2) * 2**30
        self._torch, self._transformers = torch, transformers
        self._name, self._revision = model, revision
        transformers.logging.disable_progress_bar()
        folder = _fetch(model, revision)
        self._commit = locate.commit_of(folder)
        packages = [Path(package) for package in locate.package_folders(PROGRAM)]
        self._measurement = Measurement.of(Installation(model=folder, tokenizer=folder, packages=packages))
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=torch.float32, trust_remote_code=False
            )
        except Exception as error:  # transformers has no common base for what it raises
            raise Refused(f"cannot load model {model}: {error}") from None
        config = self._model.config
        if set(getattr(config, "layer_types", None) or ()) - {"full_attention"}:
            raise Refused(f"{model} has sliding-window or Mamba layers: choose a model with full attention")
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._capacity = int(cache_bytes // _bytes_for_a_token(config))
        self._limits = Limits(1, "previous", config.max_position_embeddings, self._capacity)
        self._slots: OrderedDict[str, tuple[list[int], Any]] = OrderedDict()
        # transformers renamed the argument in the course of version 5.
        renamed = "cache" in inspect.signature(self._model.forward).parameters
        self._cache_argument = "cache" if renamed else "past_key_values"
        self.endpoint = in_process(model, self._complete)
        self._meter = _Meter(self._cache_argument)
        self._model.register_forward_pre_hook(self._meter.observe, with_kwargs=True)

    def identity(self) -> list[IdentityItem]:
        version = f"transformers {self._transformers.__version__}, torch {self._torch.__version__}"
        return [
            (hashed if self._commit else claimed)("model", "name", self._name),
            (hashed if self._commit else claimed)("model", "revision", self._revision),
            *([hashed("model", "commit", self._commit)] if self._commit else []),
            *self._measurement.current_items(),
            hashed("server", "kind", "embedded"),
            hashed("server", "version", version),
            hashed("server", "device", locate.processor()),
            hashed("server", "flags", "float32, greedy"),
            hashed("server", "block size", str(self._limits.block_size)),
            hashed("server", "cache keeps", self._limits.keeps),
        ]

    def counters(self) -> Counters:
        return self._meter.counters()

    def limits(self) -> Limits:
        return self._limits

    def count_tokens(self, text: str) -> int:
        return len(self._encode(text))

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        try:
            text = self._tokenizer.apply_chat_template(
                list(messages), tokenize=False, add_generation_prompt=True, **TEMPLATE_SETTINGS
            )
        except Exception as error:  # a template is a program, and raises what it likes
            raise Refused(
                f"the chat template of {self._name} failed ({type(error).__name__}): "
                "choose a model that accepts a system message"
            ) from None
        return self._encode(text)

    def _complete(self, chat: ChatRequest) -> dict[str, Any]:
        prompt, window = self.prompt_ids([each.as_text() for each in chat.messages]), self._limits.window
        if len(prompt) + chat.limit > window:
            raise Refused(f"{len(prompt)} + {chat.limit} tokens pass the maximum context length, {window}")
        cached, generated = self._generate(chat.cache_salt, prompt, chat.limit, self._chooser(chat))
        text = self._tokenizer.decode(generated, skip_special_tokens=True)
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop" if generated[-1] in self._ends else "length",
            "token_ids": generated,
        }
        usage = {
            "prompt_tokens": len(prompt),
            "total_tokens": len(prompt) + len(generated),
            "completion_tokens": len(generated),
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        reply = {"object": "chat.completion", "model": self._name, "choices": [choice], "usage": usage}
        return {**reply, "prompt_token_ids": prompt}

    def close(self) -> None:
        self._slots.clear()

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _chooser(self, chat: ChatRequest) -> Callable[[Any], int]:
        """From the logits to the next token. Greedy, unless the request asks for a temperature."""
        if not (temperature := chat.temperature):
            return lambda logits: int(logits.argmax())
        draws = self._torch.Generator().manual_seed(secrets.randbits(63) if chat.seed is None else chat.seed)
        return lambda logits: int((logits / temperature).softmax(-1).multinomial(1, generator=draws))

    def _generate(
        self, salt: str, prompt: list[int], most: int, choose: Callable[[Any], int]
    ) -> tuple[int, list[int]]:
        # Taken out until the call succeeds, so that a failure leaves no half-written cache.
        previous, cache = self._slots.pop(salt, ([], self._transformers.DynamicCache()))
        cached = reusable(shared_length(previous, prompt), len(prompt), self._limits.block_size)
        _cut_back(cache, cached)
        held = sum(len(ids) for ids, _ in self._slots.values())
        while self._slots and held + len(prompt) + most > self._capacity:
            held -= len(self._slots.popitem(last=False)[1][0])
        self._meter.start_request()
        generated: list[int] = []
        settings = {self._cache_argument: cache, "use_cache": True, "logits_to_keep": 1}
        with self._torch.inference_mode():
            while not generated or (len(generated) < most and generated[-1] not in self._ends):
                unread = self._torch.tensor([generated[-1:] or prompt[cached:]])
                output = self._model(input_ids=unread, **settings)
                generated.append(choose(output.logits[0, -1]))
        _cut_back(cache, len(prompt))
        self._slots[salt] = prompt, cache
        return cached, generated


class _Meter:
    """Counts from the tensors that enter the model, so that it can contradict the replies."""

    def __init__(self, cache_argument: str) -> None:
        self._cache_argument = cache_argument
        self._totals = Counter(requests=0, prompt_tokens=0, cached_tokens=0, completion_tokens=0)
        self._reading_prompt = False
        self._life = secrets.token_hex(8)

    def start_request(self) -> None:
        self._reading_prompt = True

    def observe(self, _model: Any, _positional: Any, inputs: dict[str, Any]) -> None:
        fed = inputs["input_ids"].numel()
        if self._reading_prompt:
            kept = inputs[self._cache_argument].get_seq_length()
            # Reading the prompt yields the first token of the reply.
            self._totals.update(requests=1, prompt_tokens=kept + fed, cached_tokens=kept, completion_tokens=1)
        else:
            self._totals.update(completion_tokens=fed)
        self._reading_prompt = False

    def counters(self) -> Counters:
        return Counters(**self._totals, preemptions=0, process_start=self._life)


def _fetch(model: str, revision: str) -> Path:
    if Path(model).is_dir():
        raise Refused(
            f"model.name: {model} is a folder here, and the embedded server takes a Hugging Face name"
        )
    try:
        return locate.snapshot(model, revision)
    except Exception as error:  # the hub's errors differ by release and by HTTP library
        raise Refused(f"cannot fetch model {model} at revision {revision}: {error}") from None


def _cut_back(cache: Any, length: int) -> None:
    if excess := cache.get_seq_length() - length:
        cache.crop(-excess)


def _bytes_for_a_token(config: Any) -> int:
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return int(2 * config.num_hidden_layers * heads * width * BYTES_IN_A_FLOAT)
