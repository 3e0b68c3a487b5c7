"""Ledgers with no experiments in them, for testing the chain and the store alone."""

import base64
import hashlib
import json

import rfc8785

from ledger_core.chain.keys import SigningKey
from ledger_core.errors import NeedsNewerRelease, Refused
from ledger_core.store.reader import LedgerReader

NOTE = "note.made/1"
CLAIM = "name.claimed/1"
REVIEW = "note.reviewed/1"


class Notes:
    """Rules with one restriction: a name is claimed once."""

    def __init__(self):
        self.count, self.claimed = 0, []

    def role(self, event_type):
        if event_type not in (NOTE, CLAIM, REVIEW):
            raise NeedsNewerRelease(f"{event_type} needs a newer release")
        return "auditor" if event_type == REVIEW else "writer"

    def check(self, event):
        if event.type == CLAIM and event.experiment in self.claimed:
            raise Refused(f"{event.experiment} is already claimed")

    def apply(self, event):
        self.count += 1
        if event.type == CLAIM:
            self.claimed.append(event.experiment)

    def snapshot(self):
        return json.dumps([self.count, self.claimed]).encode()

    def restore(self, snapshot):
        self.count, self.claimed = json.loads(snapshot)


def verify(folder, **options):
    return LedgerReader(folder, Notes(), **options).advance()


def events_in(folder):
    events = []
    LedgerReader(folder, Notes()).advance(lambda event, _: events.append(event))
    return events


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def key_of(name):
    return SigningKey(name, hashlib.sha256(name.encode()).digest())


def with_digest(body, encode=rfc8785.dumps):
    """What is signed of a body."""
    if "data_salt" not in body:
        return body
    hidden = {name: body[name] for name in ("data", "data_salt")}
    shown = {name: value for name, value in body.items() if name not in hidden}
    return shown | {"data_sha256": hashlib.sha256(encode(hidden)[1:-1]).hexdigest()}


def leaf(line):
    try:
        parsed = json.loads(line)
        is_salted = "data_salt" in parsed["body"]
        return rfc8785.dumps(parsed | {"body": with_digest(parsed["body"])}) if is_salted else line
    except ValueError:
        return line


def tree_root(lines):
    """RFC 6962, section 2.1, as written."""
    if len(lines) == 1:
        return hashlib.sha256(b"\0" + leaf(lines[0])).digest()
    split = 1
    while split * 2 < len(lines):
        split *= 2
    return hashlib.sha256(b"\1" + tree_root(lines[:split]) + tree_root(lines[split:])).digest()


class Forger:
    """Writes a ledger from docs/formats/ledger.md alone, and will sign anything."""

    def __init__(self, notes=0, **opening):
        self.keys = {role: key_of(role) for role in ("owner", "writer", "auditor")}
        self.lines, self.signers, self.format = [], [], 1
        keys = [{"key": key.verifier.text, "role": role} for role, key in self.keys.items()]
        self.add("ledger.opened/1", {"format": 2, "keys": keys, **opening}, by="owner")
        for number in range(notes):
            self.add(NOTE, {"n": number, "text": "naïve \u2028 ✓\n"})

    def add(self, type, data, by="writer", encode=rfc8785.dumps, salted=None, **changes):
        key = self.keys.get(by) or key_of(by)
        body = {
            "seq": len(self.lines),
            "prev": tree_root(self.lines[-1:]).hex() if self.lines else None,
            "time": "2026-01-31T12:00:00Z",
            "type": type,
            "experiment": None,
            "signer": key.verifier.text,
            "data": data,
        }
        is_own = type.startswith(("ledger.", "key."))
        if self.format > 1 and not is_own if salted is None else salted:
            body["data_salt"] = f"{len(self.lines):032x}"
        if type.startswith("ledger."):
            self.format = data.get("format", self.format)
        body |= changes
        signed = b"science-engine/event/v1\n" + encode(with_digest(body, encode))
        self.lines.append(b'{"body":%b,"sig":"%b"}' % (encode(body), base64.b64encode(key.sign(signed))))
        self.signers.append(key)
        return self

    def checkpoint(self, size=None, by=None):
        size = size or len(self.lines)
        key = self.keys[by] if by else self.signers[size - 1]
        root = base64.b64encode(tree_root(self.lines[:size])).decode()
        text = f"science-engine/{tree_root(self.lines[:1]).hex()}\n{size}\n{root}\n"
        signature = base64.b64encode(key.verifier.id + key.sign(text.encode())).decode()
        return f"{text}\n— {key.verifier.name} {signature}\n".encode()

    def write(self, folder, covered=None, lines=None):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "000000.jsonl").write_bytes(b"".join(line + b"\n" for line in lines or self.lines))
        (folder / "checkpoint").write_bytes(self.checkpoint(covered))
        return folder
