"""The client's side of RFC 3161."""

from ledger_core.chain.timestamp import decode_token
from ledger_core.errors import Refused

_TIMEOUT_S = 20
_MAX_TOKEN_BYTES = 65_536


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
        if decode_token(token, message).tst_info.nonce != request.nonce:
            raise Refused("the token answers another request")
    except Refused as error:
        raise Refused(f"{authority}: {error}") from None
    return token
