"""SHA-256 of a served model and of the program that serves it."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ledger_core import IdentityItem, Refused, hash_files
from runner.servers.locate import MODEL_SETTINGS, TOKENIZER_FILES, weight_files


class Installation(BaseModel):
    """Where the files are on one machine. No path gets into a digest: names are taken from these folders."""

    model: Path
    tokenizer: Path
    chat_template: Path | None = None
    """A file that overrides the tokenizer's own template."""
    packages: list[Path]

    def stamp(self) -> str:
        """Changes when a file is written, replaced, added or removed. Reads no file's content."""
        files = [*self._weights(), *self._tokenizer(), *filter(None, [self.chat_template])]
        files += [path for package in self.packages for path in _program_files(package)]
        return _sha256(repr(sorted(map(_state, files))))

    def measure(self) -> list[IdentityItem]:
        if not weight_files(self.model):
            raise Refused(f"{self.model} holds no weights (*.safetensors or pytorch_model*.bin) to hash")
        tokenizer = self.measure_tokenizer()
        with _hashing():
            packages = sorted(hash_files(folder.parent, _program_files(folder)) for folder in self.packages)
            return [
                hashed("model", "weights", hash_files(self.model, self._weights())),
                *tokenizer,
                hashed("server", "program", _sha256("\n".join(packages))),
            ]

    def measure_tokenizer(self) -> list[IdentityItem]:
        if not self._tokenizer():
            raise Refused(f"{self.tokenizer} holds no tokenizer to hash")
        with _hashing():
            return [
                hashed("model", "tokenizer", hash_files(self.tokenizer, self._tokenizer())),
                hashed("model", "chat template", _sha256(self._template())),
            ]

    def _weights(self) -> list[Path]:
        return sorted({*weight_files(self.model), *_matching(self.model, MODEL_SETTINGS)})

    def _tokenizer(self) -> list[Path]:
        return sorted(_matching(self.tokenizer, TOKENIZER_FILES))

    def _template(self) -> str:
        for path in (self.chat_template, self.tokenizer / "chat_template.jinja"):
            if path and path.is_file():
                return path.read_bytes().decode()
        for path in (self.tokenizer / "tokenizer_config.json", self.tokenizer / "chat_template.json"):
            if path.is_file() and (template := json.loads(path.read_bytes()).get("chat_template")):
                return template if isinstance(template, str) else json.dumps(template, sort_keys=True)
        raise Refused("the model has no chat template: use an instruct model, or serve --chat-template FILE")


class Measurement(BaseModel):
    installation: Installation
    stamp: str
    items: list[IdentityItem]

    @classmethod
    def of(cls, installation: Installation) -> "Measurement":
        return cls(installation=installation, stamp=installation.stamp(), items=installation.measure())

    def current_items(self) -> list[IdentityItem]:
        """Hashes again only if a file was touched."""
        if (stamp := self.installation.stamp()) != self.stamp:
            self.items, self.stamp = self.installation.measure(), stamp
        return self.items


def hashed(subject: Literal["model", "server"], name: str, value: str) -> IdentityItem:
    return IdentityItem(subject=subject, name=name, value=value, basis="hashed")


def claimed(subject: Literal["model", "server"], name: str, value: str) -> IdentityItem:
    return IdentityItem(subject=subject, name=name, value=value, basis="claimed")


@contextmanager
def _hashing() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise Refused(f"cannot hash the model and its server: {error}") from None


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _matching(folder: Path, patterns: tuple[str, ...]) -> set[Path]:
    return {path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}


def _program_files(package: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(package):
        # Python writes bytecode as it runs.
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        yield from map(Path(folder).joinpath, names)


def _state(path: Path) -> tuple[str, list[int]]:
    try:
        status = path.stat()
    except OSError:
        return str(path), []
    return str(path), [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
