from datetime import UTC, datetime, timedelta

import pytest

from ledger_core.chain.timestamp import check_token, claimed_time
from ledger_core.errors import BadInput, Refused
from ledger_core.witness.timestamp import request_token
from tests.support.timestamps import TimestampAuthority

MESSAGE = bytes(range(32))


@pytest.fixture
def tsa(tmp_path):
    with TimestampAuthority(tmp_path / "tsa") as authority:
        yield authority


def test_a_token_holds_for_its_message_and_root_alone(tsa, tmp_path):
    token = request_token(tsa.url, MESSAGE)
    time = check_token(token, MESSAGE, tsa.root.read_bytes())
    assert abs(time - datetime.now(UTC)) < timedelta(minutes=5)
    assert claimed_time(token, MESSAGE) == time
    with pytest.raises(Refused, match="of something else"):
        claimed_time(token, bytes(32))
    with pytest.raises(Refused, match="against the given root"):
        check_token(token, MESSAGE, TimestampAuthority(tmp_path / "other").root.read_bytes())
    with pytest.raises(BadInput, match="PEM"):
        check_token(token, MESSAGE, b"no certificate")


def test_openssl_accepts_the_token(tsa):
    (tsa.folder / "token").write_bytes(request_token(tsa.url, MESSAGE))
    (tsa.folder / "message").write_bytes(MESSAGE)
    assert b"OK" in tsa.openssl("ts -verify -data message -in token -CAfile root.pem")


@pytest.mark.slow
def test_no_changed_byte_moves_the_time_or_gives_a_traceback(tsa):
    token, root = request_token(tsa.url, MESSAGE), tsa.root.read_bytes()
    times = set()
    for at in range(len(token)):
        try:
            times.add(check_token(token[:at] + bytes([token[at] ^ 1]) + token[at + 1 :], MESSAGE, root))
        except Refused:
            times.add("refused")
    assert times - {claimed_time(token, MESSAGE)} == {"refused"}


def test_a_failing_authority_is_refused_without_its_password(tsa):
    replayed = request_token(tsa.url, MESSAGE)
    url = tsa.url.replace("//", "//me:hunter2@")
    for tsa.answer, message in [
        ((500, b""), "HTTP 500"),
        ((200, b"<html>"), "not an RFC 3161"),
        ((200, bytes.fromhex("30053003020102")), "not granted"),
        ((200, replayed), "another request"),
    ]:
        with pytest.raises(Refused, match=message) as caught:
            request_token(url, MESSAGE)
        assert "hunter2" not in str(caught.value)
    with pytest.raises(Refused, match="no host"):
        request_token("not a url", MESSAGE)


def test_a_grant_with_modifications_is_a_grant(tsa):
    tsa.status = 1
    token = request_token(tsa.url, MESSAGE)
    (tsa.folder / "token").write_bytes(token)
    assert b"Granted with modifications" in tsa.openssl("ts -reply -in token -text")
    assert check_token(token, MESSAGE, tsa.root.read_bytes()) == claimed_time(token, MESSAGE)
    tsa.status = 2
    with pytest.raises(Refused, match=r"not granted \(status 2\)"):
        request_token(tsa.url, MESSAGE)
