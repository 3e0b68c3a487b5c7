"""A C2SP tlog-checkpoint: origin, size and root, then a blank line, then signatures."""

import re
from dataclasses import dataclass

from ledger_core.chain.keys import SigningKey, VerifierKey, from_base64, to_base64, verifier_key
from ledger_core.chain.merkle import Tree
from ledger_core.errors import BadInput, Refused

MAX_CHECKPOINT_BYTES = 65_536
ORIGIN_PREFIX = "science-engine/"

_NOTE = re.compile(
    r"(?P<signed>(?P<origin>science-engine/[0-9a-f]{64})\n(?P<size>[1-9][0-9]{0,15})\n(?P<root>\S+)\n)"
    r"\n(?P<signatures>(?:— [^\s+\x00-\x1f]+ \S+\n){1,100})"
)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    text: str
    origin: str
    size: int
    root: bytes
    body: bytes
    """What is signed: origin, size and root."""
    signatures: tuple[tuple[str, bytes], ...]
    """Each key's name, with its id and signature."""

    @classmethod
    def sign(cls, key: SigningKey, origin: str, tree: Tree) -> "Checkpoint":
        signed = f"{origin}\n{tree.size}\n{to_base64(tree.root())}\n"
        return cls.parse(f"{signed}\n{_signature_line(key, signed.encode())}".encode())

    def also_signed(self, key: SigningKey) -> "Checkpoint":
        if self.is_signed_by(key.verifier):
            return self
        return self.parse((self.text + _signature_line(key, self.body)).encode())

    @classmethod
    def parse(cls, raw: bytes) -> "Checkpoint":
        text = raw.replace(b"\r\n", b"\n").decode(errors="surrogateescape")
        note = _NOTE.fullmatch(text) if len(raw) <= MAX_CHECKPOINT_BYTES else None
        if note is None or not text.replace("\n", "").isprintable():
            raise BadInput("not a checkpoint: expected origin, size, root, a blank line and a signature")
        lines = (line.split(" ") for line in note["signatures"][:-1].split("\n"))
        signatures = tuple((name, from_base64(sig, "the checkpoint's signature")) for _, name, sig in lines)
        root = from_base64(note["root"], "the checkpoint's root", 32)
        return cls(text, note["origin"], int(note["size"]), root, note["signed"].encode(), signatures)

    def is_signed_by(self, key: VerifierKey) -> bool:
        """Signatures by other keys, such as witnesses', are ignored."""
        own = [sig[4:] for name, sig in self.signatures if name == key.name and sig[:4] == key.id]
        return len(own) == 1 and key.signed(self.body, own[0])

    def check(self, origin: str, tree: Tree, signer: str) -> None:
        """Raises Refused unless this is the checkpoint of `tree`, whose last line `signer` signed."""
        self.check_origin(origin)
        if self.root != tree.root():
            raise Refused(
                f"the first {self.size} lines do not have the checkpoint's root: "
                "they were rewritten, or the checkpoint was changed"
            )
        if not self.is_signed_by(verifier_key(signer)):
            raise Refused(f"the checkpoint has no valid signature by {signer}, who signed its last line")

    def check_origin(self, origin: str) -> None:
        if self.origin != origin:
            raise Refused(f"the checkpoint is of another ledger: {self.origin}, not {origin}")


def _signature_line(key: SigningKey, body: bytes) -> str:
    return f"— {key.verifier.name} {to_base64(key.verifier.id + key.sign(body))}\n"
