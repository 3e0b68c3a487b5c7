"""The author's Sigsum log and key. They belong to this machine's user, and serve every ledger."""

import logging
import re
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ledger_core.chain.event import Event
from ledger_core.chain.folder import SIGSUM
from ledger_core.chain.keys import SigningKey
from ledger_core.chain.sigsum import kept_proofs
from ledger_core.errors import BadInput
from ledger_core.store.keys import HeldKeys
from ledger_core.store.paths import write_private
from ledger_core.store.writer import Writer
from ledger_core.witness.policy import Policy
from ledger_core.witness.remote import PATIENCE_S, NoAnswer
from ledger_core.witness.sigsum import submit

SETTINGS = "sigsum.json"

_log = logging.getLogger(__name__)


class _Settings(BaseModel):
    policy: str
    token: str | None


def use_log(root: Path, policy: str, token: str | None) -> str:
    """Returns the author's verifier key, which is made the first time and never again."""
    if not any(Policy(policy).urls.values()):
        raise BadInput("the Sigsum policy gives no log's URL, so nothing could be submitted")
    if token is not None and not re.fullmatch("[!-~]+ [0-9a-fA-F]{128}", token):
        raise BadInput("a token is a domain, a space and 128 hex digits")
    if not _key_path(root).exists():
        write_private(_key_path(root), SigningKey.generate("author").secret().encode() + b"\n")
    write_private(root / SETTINGS, _Settings(policy=policy, token=token).model_dump_json(indent=2).encode())
    return _author(root).verifier.text


def log_freeze(writer: Writer[Any], event: Event, wait_s: float = PATIENCE_S) -> bool:
    """Submits it to the author's log, if there is one. Returns whether its proof is now kept."""
    root = writer.locator.root
    if not (path := root / SETTINGS).exists():
        return False
    if kept_proofs(writer.locator.mirror.path).get(event.seq):
        return True
    try:
        settings = _Settings.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        raise BadInput(f"{path} cannot be read: `sigsum use` writes it again") from None
    policy, author = Policy(settings.policy), _author(root)
    log = next(log for log, url in policy.urls.items() if url)
    try:
        proof = submit(event.hash, author, policy, log, settings.token, time.monotonic() + wait_s)
    except NoAnswer as fault:
        _log.warning(
            "The Sigsum log gave no proof of event %d: %s. `sigsum submit` tries again.", event.seq, fault
        )
        return False
    writer.keep_evidence(event.seq, event.hash, SIGSUM, proof)
    return True


def _key_path(root: Path) -> Path:
    return HeldKeys(root).folder / "author.key"


def _author(root: Path) -> SigningKey:
    try:
        return SigningKey.from_secret(_key_path(root).read_text("utf-8-sig").strip())
    except (OSError, ValueError, BadInput):
        raise BadInput(f"the author key, {_key_path(root)}, is missing or damaged: restore it") from None
