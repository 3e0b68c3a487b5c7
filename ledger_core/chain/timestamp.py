"""RFC 3161 timestamps. A token is the authority's whole DER reply, as `openssl ts -verify` takes it."""

import hashlib
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ledger_core.errors import BadInput, Refused

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from rfc3161_client import TimeStampResponse

_HASHES = ("sha256", "sha384", "sha512")
_GRANTS = (0, 1)
_NO_REPLY = "the token is not an RFC 3161 timestamp reply"
# Status 1 is a grant too, and the library verifies only status 0. No signature covers the status, which is
# the first integer inside the reply's first two sequences.
_GRANTED_WITH_MODIFICATIONS = re.compile(
    rb"\A((?:\x30(?:[\x00-\x7f]|\x81.|\x82..)){2}\x02\x01)\x01", re.DOTALL
)


def claimed_time(token: bytes, message: bytes) -> datetime:
    """The time that the token states for `message`. Its signature is not checked.

    Every audit needs this, also in a browser, so the token is read by a library in pure Python.
    """
    from asn1crypto import core
    from asn1crypto.tsp import PKIStatusInfo, TimeStampResp

    try:
        # A reply that grants nothing has no token, which `TimeStampResp` requires.
        status = int(PKIStatusInfo.load(core.load(token, strict=True).contents)["status"])
        if status not in _GRANTS:
            raise Refused(f"the timestamp was not granted (status {status})")
        signed = TimeStampResp.load(token)["time_stamp_token"]["content"]
        stated = signed["encap_content_info"]["content"].parsed
        imprint = stated["message_imprint"].native
        algorithm = imprint["hash_algorithm"]["algorithm"]
        if algorithm not in _HASHES or hashlib.new(algorithm, message).digest() != imprint["hashed_message"]:
            raise Refused("the timestamp is of something else")
        time = stated["gen_time"].native
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise Refused(_NO_REPLY) from None
    if not (isinstance(time, datetime) and time.tzinfo is UTC):
        raise Refused(_NO_REPLY)
    return time.replace(microsecond=0)


def check_token(token: bytes, message: bytes, root_pem: bytes) -> datetime:
    """The time at which an authority under one of the roots saw `message`. Raises Refused otherwise."""
    from rfc3161_client import VerificationError, VerifierBuilder

    verifier = VerifierBuilder(roots=load_roots(root_pem)).build()
    response = decode_token(token, message)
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


def decode_token(token: bytes, message: bytes) -> "TimeStampResponse":
    from rfc3161_client import decode_timestamp_response

    claimed_time(token, message)
    try:
        return decode_timestamp_response(_GRANTED_WITH_MODIFICATIONS.sub(b"\\g<1>\0", token))
    except ValueError:
        raise Refused(_NO_REPLY) from None
