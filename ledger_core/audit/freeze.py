"""What the freeze fixed, and whether it is what the ledger recorded."""

import base64
import hashlib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ledger_core.audit.complaints import Complaints
from ledger_core.audit.texts import Texts
from ledger_core.chain.canonical import canonical
from ledger_core.chain.texts import sha256_hex
from ledger_core.chain.timestamp import claimed_time
from ledger_core.errors import Refused
from ledger_core.schema.events import DataRecorded, Frozen, IdentityItem, RecordedFile
from ledger_core.schema.fields import Private
from ledger_core.schema.plan import Arm, Plan
from ledger_core.schema.terms import PlannedCall, TermsByArm

_MUST_BE_HASHED = {"model": ("weights", "tokenizer", "chat template"), "server": ("program",)}


@dataclass(frozen=True)
class Freeze:
    seq: int
    hash: str
    time: str
    signer: str
    frozen: Frozen
    plan: Plan
    data: DataRecorded
    terms: TermsByArm

    @property
    def is_fixed(self) -> bool:
        return all(each.is_fixed for each in self.terms.values())

    def planned_calls(self, arm: Arm) -> list[PlannedCall] | None:
        stream = [question.files for question in self.data.questions]
        return self.terms[arm.name].calls(arm, len(self.data.files), stream)

    def value(self, subject: str, name: str) -> str | None:
        items = self.frozen.identity
        return next((item.value for item in items if (item.subject, item.name) == (subject, name)), None)

    @property
    def block_size(self) -> int | None:
        stated = self.value("server", "block size") or ""
        return int(stated) or None if stated.isascii() and stated.isdigit() and len(stated) < 10 else None

    @property
    def keeps_only_previous(self) -> bool:
        return self.value("server", "cache keeps") == "previous"

    def unhashed(self, subject: str) -> list[str]:
        hashed = {i.name for i in self.frozen.identity if i.subject == subject and i.basis == "hashed"}
        return [name for name in _MUST_BE_HASHED[subject] if name not in hashed]

    def stamped_at(self, token: str) -> datetime | None:
        """The time that a token states, or None if it is no timestamp of this freeze."""
        try:
            return claimed_time(base64.b64decode(token), bytes.fromhex(self.hash))
        except (Refused, ValueError):
            return None


def _digest_of(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def check_identity(freeze: Freeze, faults: Complaints) -> None:
    plan = freeze.plan
    for subject, name, planned in (
        ("model", "name", plan.model.name),
        ("model", "revision", plan.model.revision),
        ("server", "kind", plan.server.kind),
    ):
        if planned is not None and freeze.value(subject, name) != planned:
            faults.add(f"{subject} {name}", f"The frozen {subject} {name} is not the plan's.")
    for subject in plan.require_hashed:
        if missing := freeze.unhashed(subject):
            sentence = f"The plan requires a hashed {subject}; not hashed: {', '.join(missing)}."
            faults.add(f"unhashed {subject}", sentence)


def check_contents(freeze: Freeze, texts: Texts, disagreements: Complaints) -> None:
    frozen, data = freeze.frozen, freeze.data
    stated: dict[tuple[str, str], str] = {}
    for item in frozen.identity:
        if stated.setdefault((item.subject, item.name), item.value) != item.value:
            disagreements.add("twice", f"The freeze states two values for one item of the {item.subject}.")
    for arm in freeze.plan.arms:
        if any(freeze.terms[arm.name].mistakes(freeze.plan, arm)):
            disagreements.add("design", f"The plan is not one that the design of {arm.name} accepts.")
    corpus = freeze.plan.corpus
    if corpus and (len(data.files), len(data.questions)) != (corpus.files, corpus.questions):
        disagreements.add(
            "shape",
            f"The plan has {corpus.files:,} files and {corpus.questions:,} questions, "
            f"and the frozen data {len(data.files):,} and {len(data.questions):,}.",
        )
    questions = data.model_dump(include={"questions"})["questions"]
    digests: dict[str, str | None] = {
        "questions": _digest_of([question["text"] for question in questions]),
        "expected answers": _digest_of([question["expected"] for question in questions]),
    }
    for number, file in enumerate(data.files, 1):
        content = texts.read(file.content)
        digests[f"file {number}"] = _file_digest(file, content)
        if content is not None and len(content.encode()) != file.bytes:
            disagreements.add("size", f"File {number} does not have its recorded size.")
    for name, digest in digests.items():
        if digest is not None and stated.get(("data", name)) != digest:
            disagreements.add("digest", f"The frozen digest of {name} is not that of the recorded data.")


def check_design(freeze: Freeze, texts: Texts, disagreements: Complaints) -> None:
    """A made-up design would let a repeat pass as a first run."""
    contents = [texts.read(file.content) for file in freeze.data.files]
    pairs = [[texts.read(each.text), texts.read(each.expected)] for each in freeze.data.questions]
    if None in contents or any(None in pair for pair in pairs):
        return
    arms = [[arm.kind, arm.cache, "" if freeze.is_fixed else arm.name] for arm in freeze.plan.arms]
    lists: list[list[Any]] = [arms, contents, pairs]
    stated = texts.read(freeze.frozen.design)
    if stated is None and not freeze.plan.publish_texts:
        return
    if stated != _digest_of([sorted(each) for each in lists]):
        disagreements.add(
            "design", "The frozen design is not that of the arms and data, so a repeat would not show."
        )


def _file_digest(file: RecordedFile, content: str | None) -> str | None:
    if hmacs := [part.hmac for part in file.content if isinstance(part, Private)]:
        return "".join(hmacs)
    return None if content is None else sha256_hex(content)


def differing(frozen: Iterable[IdentityItem], now: Iterable[IdentityItem]) -> str:
    """Names the items that are not the same. Empty if there is none."""
    names = sorted({f"{item.subject} {item.name}" for item in set(frozen) ^ set(now)})
    return f"it differs in {', '.join(names)}" if names else ""


def clusters_of(freeze: Freeze, texts: Texts, disagreements: Complaints) -> list[int]:
    """The recorded ones, with any questions of one text put together."""
    data, first_with = freeze.data, dict[object, int]()
    clusters = list(data.clusters or range(1, len(data.questions) + 1))
    for place, question in enumerate(data.questions):
        text = texts.read(question.text)
        same = (
            tuple(question.text)
            if text is None
            else " ".join(unicodedata.normalize("NFC", text).casefold().split())
        )
        if (cluster := first_with.setdefault(same, clusters[place])) != clusters[place]:
            clusters[place] = cluster
            if data.clusters is not None:
                disagreements.add(
                    "cluster", f"Question {place + 1} repeats an earlier one, but is counted as independent."
                )
    return clusters
