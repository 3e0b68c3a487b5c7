"""RFC 3161 timestamps. A token is the authority's whole DER reply, as `openssl ts -verify` takes it."""

import hashlib
from datetime import datetime
from typing import TYPE_CHECKING

from ledger_core.errors import BadInput, Refused

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from rfc3161_client import TimeStampResponse

_TIMEOUT_S = 20
_MAX_TOKEN_BYTES = 65_536
_HASHES = {
    "2.16.840.1.101.3.4.2.1": "sha256",
    "2.16.840.1.101.3.4.2.2": "sha384",
    "2.16.840.1.101.3.4.2.3": "sha512",
}


def request_token(url: str, message: bytes) -> bytes:
    """Asks the authority at `url` to timestamp `message`, of which it sees only a hash."""
    import httpx
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    request = TimestampRequestBuilder().data(message).hash_algorithm(HashAlgorithm.SHA256).build()
    headers = {"Content-Type": "application/timestamp-query"}
    token = b""
    # The URL may hold a password, so messages name only its host.
    authority = "the timestamp authority"
    try:
        authority += f" at {httpx.URL(url).netloc.decode() or 'an address with no host'}"
        with httpx.stream(
            "POST", url, content=request.as_bytes(), headers=headers, timeout=_TIMEOUT_S
        ) as reply:
            if reply.status_code != httpx.codes.OK:
                raise Refused(f"{authority} answered HTTP {reply.status_code}")
            for block in reply.iter_bytes():
                token += block
                if len(token) > _MAX_TOKEN_BYTES:
                    raise Refused(f"{authority} sent more than {_MAX_TOKEN_BYTES:,} bytes")
    except httpx.InvalidURL:
        raise Refused(f"{authority} has an invalid URL") from None
    except httpx.HTTPError as error:
        raise Refused(f"{authority} could not be reached: {error}") from None
    try:
        if _decode(token, message).tst_info.nonce != request.nonce:
            raise Refused("the token answers another request")
    except Refused as error:
        raise Refused(f"{authority}: {error}") from None
    return token


def claimed_time(token: bytes, message: bytes) -> datetime:
    """The time that the token states for `message`. Its signature is not checked."""
    return _decode(token, message).tst_info.gen_time


def check_token(token: bytes, message: bytes, root_pem: bytes) -> datetime:
    """The time at which an authority under one of the roots saw `message`. Raises Refused otherwise."""
    from rfc3161_client import VerificationError, VerifierBuilder

    verifier = VerifierBuilder(roots=load_roots(root_pem)).build()
    response = _decode(token, message)
    try:
        verifier.verify_message(response, message)
    except (VerificationError, ValueError) as error:
        raise Refused(f"the timestamp does not verify against the given root: {error}") from None
    return response.tst_info.gen_time


def load_roots(root_pem: bytes) -> "list[Certificate]":
    from cryptography import x509

    try:
        return x509.load_pem_x509_certificates(root_pem)
    except (ValueError, x509.InvalidVersion):
        raise BadInput("the timestamp root is not a certificate in PEM form") from None


def _decode(token: bytes, message: bytes) -> "TimeStampResponse":
    from rfc3161_client import decode_timestamp_response

    try:
        response = decode_timestamp_response(token)
        if response.status != 0:
            raise Refused(f"the timestamp was not granted (status {response.status})")
        imprint = response.tst_info.message_imprint
        algorithm = _HASHES.get(imprint.hash_algorithm.dotted_string)
        if algorithm is None or hashlib.new(algorithm, message).digest() != imprint.message:
            raise Refused("the timestamp is of something else")
    except ValueError:
        raise Refused("the token is not an RFC 3161 timestamp reply") from None
    return response
