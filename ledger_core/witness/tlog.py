"""The client's side of C2SP tlog-witness."""

import re
from contextlib import suppress

from ledger_core.chain.checkpoint import Checkpoint
from ledger_core.chain.cosignature import cosignatures
from ledger_core.chain.keys import VerifierKey, to_base64
from ledger_core.chain.merkle import consistency_path
from ledger_core.errors import BadInput, Refused
from ledger_core.witness.remote import NoAnswer, request


class Inconsistent(Refused):
    """The witness has cosigned a history that this one does not extend."""

    def __init__(self, size: int) -> None:
        super().__init__(f"it has cosigned {size:,} events, and this copy does not start with them")
        self.size = size


def cosign(key: VerifierKey, url: str, checkpoint: Checkpoint, leaves: list[bytes], deadline: float) -> str:
    """Returns the witness's signature line, checked. Raises Inconsistent or NoAnswer."""
    old = 0  # A witness that is further on says where, in a 409.
    while True:
        proof = "".join(f"{to_base64(node)}\n" for node in consistency_path(leaves, old))
        status, reply = request(url, "add-checkpoint", deadline, f"old {old}\n{proof}\n{checkpoint.text}")
        if status != 409 or not re.fullmatch(r"[0-9]{1,19}\n?", reply) or int(reply) == old:
            break
        if (old := int(reply)) > checkpoint.size:
            raise Inconsistent(old)
    if status in (409, 422) and old:
        raise Inconsistent(old)
    if status in (403, 404):
        raise NoAnswer(f"HTTP {status}: check its URL, and give its operator what `witness list` prints")
    if status != 200:
        raise NoAnswer(f"it answered HTTP {status}")
    for line in reply.split("\n", 100)[:-1]:
        with suppress(BadInput):
            alone = Checkpoint.parse(checkpoint.body + f"\n{line}\n".encode())
            if any(each.is_checked for each in cosignatures(alone, [key])):
                return f"{line}\n"
    raise NoAnswer("its reply holds no valid cosignature under the key that was given for it")
