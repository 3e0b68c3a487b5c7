"""What `science-engine serve` measured, tied to the one server process that it started.

The server is given a second model name, made from the digest of the items and a nonce. So an attestation
that was edited, or made for another launch, names a model that the server does not list.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel, ValidationError

from ledger_core import BadInput, IdentityItem, Refused
from ledger_core.rules.faults.identity import value_in
from runner.servers.hashing import Measurement, claimed, hashed

_ALIAS = re.compile(r"attestation-[0-9a-f]{32}")


class Attestation(BaseModel, extra="forbid"):
    format: Literal["attestation/1"] = "attestation/1"
    nonce: str
    items: list[IdentityItem]
    """With no model revision, which `identity` takes from the plan."""
    asked_revision: str | None
    process_start: str | None = None
    measurement: Measurement | None = None
    """Only in the copy that stays on the server's machine, where the files can be looked at again."""

    @property
    def alias(self) -> str:
        content = [self.nonce, self.asked_revision, [item.model_dump() for item in self.items]]
        return f"attestation-{hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]}"

    @property
    def model(self) -> str | None:
        return value_in(self.items, "model", "name")

    @classmethod
    def read(cls, path: Path) -> "Attestation":
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except OSError as error:
            raise BadInput(f"cannot read the attestation {path}: {error.strerror}") from None
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc'])) or 'its top level'}: {first['msg']}"
        except (ValueError, RecursionError) as error:
            cause = str(error)
        raise BadInput(f"{path} is not an attestation that this release's `serve` wrote ({cause})")

    @classmethod
    def on_this_machine(cls, served_names: Sequence[str]) -> "Attestation | None":
        paths = (local_path(name) for name in served_names if is_alias(name))
        return next((cls.read(path) for path in paths if path.is_file()), None)

    def write(self, path: Path) -> None:
        partial = path.with_name(f"{path.name}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
            partial.replace(path)
        except OSError as error:
            raise BadInput(f"cannot write the attestation {path}: {error.strerror}") from None

    def portable(self) -> "Attestation":
        return self.model_copy(update={"measurement": None})

    def changed_items(self) -> list[str]:
        """The names of those whose files now hash otherwise."""
        measured = self.measurement.current_items() if self.measurement else []
        return [item.name for item in measured if item not in self.items]

    def check_describes(self, served_names: Sequence[str], process_start: str | None) -> None:
        if self.alias not in served_names or self.process_start != process_start:
            raise Refused(
                "the attestation does not describe this server process: the server was restarted or is "
                "another one, or the file was edited. Use the one that the running `science-engine "
                "serve` wrote"
            )

    def identity(self, model: str, revision: str | None) -> list[IdentityItem]:
        if self.model != model:
            raise Refused(f"the attestation is not for the plan's model: serve {model}")
        items = {(item.subject, item.name): item for item in self.items}
        if self.measurement:
            items |= {(item.subject, item.name): item for item in self.measurement.current_items()}
        if revision is None:
            return list(items.values())
        commit = items.get(("model", "commit"))
        if commit and (revision == self.asked_revision or confirms(commit.value, model, revision)):
            return [*items.values(), hashed("model", "revision", revision)]
        if not commit and self.asked_revision not in (None, revision):
            raise _another_revision(model, self.asked_revision, revision)
        return [*items.values(), claimed("model", "revision", revision)]


def confirms(commit: str, model: str, revision: str) -> bool:
    """False for a branch or tag, which a commit neither confirms nor rules out."""
    if not re.fullmatch(r"[0-9a-fA-F]{7,40}", revision):
        return False
    if not commit.startswith(revision.lower()):
        raise _another_revision(model, commit, revision)
    return True


def _another_revision(model: str, served: str | None, planned: str) -> Refused:
    return Refused(
        f"the server has {model} at revision {served}, but the plan names {planned}: "
        f"start it with --revision {planned}"
    )


def is_alias(served_name: str) -> bool:
    return _ALIAS.fullmatch(served_name) is not None


def local_path(alias: str) -> Path:
    return platformdirs.user_cache_path("science-engine") / "attestations" / f"{alias}.json"
