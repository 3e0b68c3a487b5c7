import base64
import json
import random

import pytest

from ledger_core.errors import BadInput, LedgerError, Refused
from ledger_core.witness.proofs import check_proof, prove
from tests.support.chains import NOTE, REVIEW, Forger, Notes, key_of

OWNER = key_of("owner").verifier.text


@pytest.fixture
def forger():
    forger = Forger(notes=3)
    forger.add("key.added/1", {"key": key_of("guest").verifier.text, "role": "writer"}, by="owner")
    return forger.add(NOTE, {"by": "guest"}, by="guest").add(REVIEW, {}, by="auditor")


def test_every_event_is_proved_without_the_ledger(tmp_path, forger):
    forger.write(tmp_path)
    for seq, line in enumerate(forger.lines):
        proof = prove(tmp_path, Notes(), seq).encode()
        for spelling in (proof, proof.replace(b"\n", b"\r\n")):
            proved = check_proof(spelling, Notes(), OWNER)
            assert (proved.event.seq, proved.event.data) == (seq, json.loads(line)["body"]["data"])


def test_a_proof_from_another_owner_is_refused(tmp_path, forger):
    proof = prove(forger.write(tmp_path), Notes(), 2).encode()
    with pytest.raises(Refused, match="owner is"):
        check_proof(proof, Notes(), key_of("auditor").verifier.text)


def test_a_proof_must_lead_from_the_owner_to_the_signer(tmp_path, forger):
    header, extra, rest = prove(forger.write(tmp_path), Notes(), 5).encode().split(b"\n", 2)
    content = json.loads(base64.b64decode(extra[6:]))
    content["keys"].pop()
    extra = b"extra " + base64.b64encode(json.dumps(content, separators=(",", ":")).encode())
    with pytest.raises(Refused, match="not one of this ledger's keys"):
        check_proof(b"\n".join([header, extra, rest]), Notes(), OWNER)


def test_a_changed_byte_anywhere_breaks_a_proof(tmp_path, forger):
    proof = prove(forger.write(tmp_path), Notes(), 2).encode()
    chance = random.Random(5)
    for at in [*chance.sample(range(len(proof)), 150), *range(len(proof) - 400, len(proof))]:
        with pytest.raises(LedgerError):
            check_proof(proof[:at] + bytes([proof[at] ^ 1 << chance.randrange(8)]) + proof[at + 1 :], Notes())


def test_only_a_covered_event_has_a_proof(tmp_path, forger):
    forger.write(tmp_path, covered=3)
    assert check_proof(prove(tmp_path, Notes(), 2).encode(), Notes()).checkpoint.size == 3
    with pytest.raises(Refused, match="does not cover event 3"):
        prove(tmp_path, Notes(), 3)
    with pytest.raises(BadInput, match="no event 7"):
        prove(tmp_path, Notes(), 7)
