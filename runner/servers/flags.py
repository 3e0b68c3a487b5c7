"""vLLM's command-line flags: which we set, which are secret, and which say what the server is."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ledger_core import BadInput

ALWAYS = ("--enable-prefix-caching", "--enable-prompt-tokens-details", "--generation-config=vllm")
ON_A_CPU = ("--enforce-eager", "--block-size=32")
SECRETS = {"--api-key": "VLLM_API_KEY", "--hf-token": "HF_TOKEN"}
REFUSED = {
    "--config": "write its flags out, so that the attestation can list them",
    "--model": "give the model as the first argument",
    "--hf-config-path": "put that config.json in the model's folder, where it is hashed",
    "--uds": "the runner needs a TCP port",
    "--ssl-keyfile": "reach the server through an SSH tunnel or a proxy",
    "--ssl-certfile": "reach the server through an SSH tunnel or a proxy",
    "--no-enable-prefix-caching": "the runner's arms need the prefix cache",
    "--no-enable-prompt-tokens-details": "the runner must be told each call's cached tokens",
    "--disable-log-stats": "the runner checks its sums against /metrics",
}
_TAKEN = ("--host", "--served-model-name", "--download-dir", "--chat-template", "--tokenizer-revision")
_PLAIN_LOADERS = ("auto", "hf", "safetensors")
_FLAG = re.compile(r"--?[A-Za-z].*", re.DOTALL)
_PATH = re.compile(r"""(?:^|(?<=["'=,:\s]))(?:~|\.{1,2})?/[^"',]*""")
_PRIVATE_NAME = re.compile(
    r"secret|password|credential|(?<![a-z])(key|endpoint|addr|address|host|ip|port|url)(?![a-z])"
    r"|(?<![a-z])token(?![a-z]|[-_](?:threshold|ids?|budget|limit)(?![a-z]))"
)
_SECRET_IN_A_CONFIG = re.compile(
    r"secret|password|credential|(api|access|auth|hf)[-_]?(key|token)|[\"'. ](key|token)[\"' ]"
)


class Flags:
    """Flags by their full names. As in vLLM, `_` is `-`, a prefix will do, and the last one given stands."""

    def __init__(self, words: Sequence[str]) -> None:
        self.given: dict[str, list[str]] = {}
        values: list[str] | None = None
        for word in words:
            if _FLAG.fullmatch(word):
                name, equals, value = word.partition("=")
                values = self.given[_full_name(name)] = [value] if equals else []
            elif values is None:
                raise BadInput("give one model, first; every further word belongs to a vLLM flag")
            else:
                values.append(word)
        for name, remedy in REFUSED.items():
            if name in self.given:
                raise BadInput(f"{name} cannot be used here: {remedy}")
        if self.given.get("--load-format", ["auto"]) not in ([loader] for loader in _PLAIN_LOADERS):
            raise BadInput(f"--load-format must be one of {', '.join(_PLAIN_LOADERS)}: others are not hashed")

    def take(self, name: str) -> str | None:
        """Removes a flag and returns its one value."""
        values = self.given.pop(name, None)
        if values is not None and len(values) != 1:
            raise BadInput(f"{name} takes one value here, not {len(values)}")
        return values[0] if values else None

    def take_secrets(self) -> dict[str, str]:
        """As environment variables, since vLLM logs its flags and `ps` shows them."""
        return {variable: value for name, variable in SECRETS.items() if (value := self.take(name))}

    def default_to(self, words: Sequence[str]) -> None:
        for name, values in Flags(words).given.items():
            if f"--no-{name[2:]}" not in self.given:
                self.given.setdefault(name, values)

    def words(self) -> list[str]:
        return [word for name, values in self.given.items() for word in (name, *values)]

    def for_identity(self) -> str:
        """In a fixed order, with nothing that belongs to this machine or its owner."""
        shown = []
        for name, values in sorted(self.given.items()):
            shown += [name, *(_public(name, value) for value in values)]
        return shlex.join(shown)


def _full_name(name: str) -> str:
    flag, dot, key = name.partition(".")
    flag = flag.replace("_", "-")
    if flag != "--tokenizer" and flag.startswith("--"):
        known = [*SECRETS, *REFUSED, *_TAKEN, "--load-format", "--port", "--revision"]
        matches = [full for full in known if full.startswith(flag)]
        flag = matches[0] if len(matches) == 1 else flag
    return f"{flag}{dot}{key}"


def _public(name: str, value: str) -> str:
    # A model's configuration has keys such as num_key_value_heads, and they change the results.
    pattern = _SECRET_IN_A_CONFIG if name.startswith("--hf-overrides") else _PRIVATE_NAME
    if pattern.search(f"{name} {value}".lower()) or "://" in value:
        return "HIDDEN"
    if "/" in value and len(value) < 255 and Path(value).exists():
        return "PATH"
    return _PATH.sub("PATH", value)
