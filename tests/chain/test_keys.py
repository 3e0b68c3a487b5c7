import base64
import hashlib

import pytest

from ledger_core.chain.folder import VerificationFailed
from ledger_core.chain.keys import SigningKey, verifier_key
from ledger_core.errors import BadInput
from tests.support.chains import NOTE, REVIEW, Forger, key_of, verify

P = 2**255 - 19
D = -121665 * pow(121666, -1, P) % P
ORDER = 2**252 + 27742317777372353535851937790883648493
WRITER, OWNER, NEW = (key_of(name).verifier.text for name in ("writer", "owner", "new"))


def spelled(name, public):
    raw = b"\1" + public
    key_id = hashlib.sha256(name.encode() + b"\n" + raw).hexdigest()[:8]
    return f"{name}+{key_id}+{base64.b64encode(raw).decode()}"


def doubled(y):
    x_squared = (y * y - 1) * pow(D * y * y + 1, -1, P)
    return (y * y + x_squared) * pow(2 + x_squared - y * y, -1, P) % P


ORDER_8 = int.from_bytes(
    bytes.fromhex("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a"), "little"
)


@pytest.mark.parametrize("sign", [0, 2**255])
@pytest.mark.parametrize("y", [0, 1, P - 1, ORDER_8, P - ORDER_8, P, P + 1])
def test_keys_of_small_order_are_refused(y, sign):
    assert doubled(doubled(doubled(y))) == 1
    with pytest.raises(BadInput, match="small order"):
        verifier_key(spelled("weak", (y + sign).to_bytes(32, "little")))


@pytest.mark.parametrize(
    "text", ["", "a+b", WRITER + "=", "other" + WRITER, spelled("a\x1b", bytes(range(32)))]
)
def test_a_malformed_key_is_refused(text):
    with pytest.raises(BadInput):
        verifier_key(text)


def test_a_private_key_given_by_mistake_is_not_echoed():
    secret = SigningKey.generate("me").secret()
    with pytest.raises(BadInput, match="private key") as caught:
        verifier_key(secret)
    assert secret[-20:] not in str(caught.value)


def test_a_stored_key_signs_as_in_the_first_vector_of_rfc_8032():
    seed = bytes.fromhex("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60")
    key = SigningKey("a", seed)
    assert key.verifier.public.hex() == "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
    assert key.secret().endswith(base64.b64encode(b"\1" + seed).decode())
    assert SigningKey.from_secret(key.secret()).sign(b"").hex() == (
        "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155"
        "5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b"
    )


def test_unusual_signatures_are_refused():
    key = key_of("a")
    good = key.sign(b"message")
    shifted = good[:32] + (int.from_bytes(good[32:], "little") + ORDER).to_bytes(32, "little")
    # Valid by RFC 8032, but with R the neutral point, which only some libraries take.
    seed = hashlib.sha512(hashlib.sha256(b"a").digest()).digest()
    scalar = int.from_bytes(seed[:32], "little") & (2**254 - 8) | 2**254
    neutral = (1).to_bytes(32, "little")
    challenge = int.from_bytes(hashlib.sha512(neutral + key.verifier.public + b"message").digest(), "little")
    odd = neutral + (challenge * scalar % ORDER).to_bytes(32, "little")
    for signature, verdict in [(good, True), (shifted, False), (bytes(64), False), (odd, False)]:
        assert key.verifier.signed(b"message", signature) is verdict


def test_keys_are_added_rotated_and_revoked(tmp_path):
    forger = (
        Forger(notes=1).add("key.rotated/1", {"old": WRITER, "new": NEW}, by="owner").add(NOTE, {}, by="new")
    )
    heir = key_of("heir").verifier.text
    forger.add("key.added/1", {"key": heir, "role": "owner"}, by="owner")
    forger.add("key.revoked/1", {"key": OWNER}, by="heir").add("ledger.sealed/1", {}, by="heir")
    found = verify(forger.write(tmp_path), key=OWNER)
    assert found.sealed
    assert [(k.role, k.added, k.retired) for k in found.keys] == [
        ("owner", 0, 5),
        ("writer", 0, 2),
        ("auditor", 0, None),
        ("writer", 2, None),
        ("owner", 4, None),
    ]


REVOKE = ("key.revoked/1", {"key": WRITER}, "owner")
RENAMED = spelled("another-name", key_of("writer").verifier.public)


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([(NOTE, {}, "stranger")], "not one of this ledger's keys"),
        ([("unknown.type/1", {}, "stranger")], "not one of this ledger's keys"),
        ([(REVIEW, {}, "writer")], "needs the auditor role"),
        ([(NOTE, {}, "auditor")], "needs the writer role"),
        ([(NOTE, {}, "owner")], "needs the writer role"),
        ([("key.added/1", {"key": NEW, "role": "owner"}, "writer")], "needs the owner role"),
        ([("key.added/1", {"key": NEW, "role": "king"}, "owner")], "a role is one of"),
        ([("key.added/1", {"key": NEW}, "owner")], "exactly these strings"),
        ([("key.added/1", {"key": RENAMED, "role": "auditor"}, "owner")], "one role, once"),
        ([("key.added/1", {"key": spelled("weak", bytes(32)), "role": "writer"}, "owner")], "small order"),
        ([REVOKE, (NOTE, {}, "writer")], "revoked at event 1"),
        ([REVOKE, ("key.added/1", {"key": WRITER, "role": "auditor"}, "owner")], "one role, once"),
        ([REVOKE, REVOKE], "current keys"),
        ([("key.rotated/1", {"old": WRITER, "new": NEW}, "owner"), (NOTE, {}, "writer")], "rotated out"),
        ([("key.revoked/1", {"key": OWNER}, "owner")], "last owner"),
        ([("ledger.sealed/1", {}, "writer")], "needs the owner role"),
        ([("ledger.sealed/1", {}, "owner"), (NOTE, {}, "writer")], "sealed"),
        ([("ledger.opened/1", {"format": 1, "keys": []}, "owner")], "already open"),
    ],
)
def test_a_signer_without_authority_at_that_point_fails(tmp_path, events, cause):
    forger = Forger()
    for event in events:
        forger.add(*event)
    with pytest.raises(VerificationFailed, match=cause) as caught:
        verify(forger.write(tmp_path))
    assert caught.value.line == len(events) + 1
