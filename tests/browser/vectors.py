"""Signatures on which Ed25519 libraries disagree, and JSON on which parsers do."""

import hashlib
import itertools
import random

P = 2**255 - 19
D = -121665 * pow(121666, -1, P) % P
ORDER = 2**252 + 27742317777372353535851937790883648493
NEUTRAL = (0, 1)


def added(one, other):
    (x1, y1), (x2, y2) = one, other
    t = D * x1 * x2 * y1 * y2
    return (x1 * y2 + x2 * y1) * pow(1 + t, -1, P) % P, (y1 * y2 + x1 * x2) * pow(1 - t, -1, P) % P


def times(scalar, point):
    total = NEUTRAL
    for bit in f"{scalar:b}":
        total = added(total, total)
        total = added(total, point) if bit == "1" else total
    return total


def with_y(y):
    """None if no point has it."""
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    roots = [x for x in (root, root * pow(2, (P - 1) // 4, P) % P) if x * x % P == square]
    return (min(roots[0], P - roots[0], key=lambda x: x % 2), y) if roots else None


def encoded(point):
    return (point[1] + (point[0] % 2 << 255)).to_bytes(32, "little")


BASE = with_y(4 * pow(5, -1, P) % P)
OF_ORDER_8 = with_y(0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826)


def signed(message, *, secret=7, nonce=11, in_key=0, in_r=0, key=None, r=None, more=0):
    """A key, a signature and the message. `in_key` and `in_r` add that many times a point of order 8."""
    key = key or encoded(added(times(secret, BASE), times(in_key, OF_ORDER_8)))
    r = r or encoded(added(times(nonce, BASE), times(in_r, OF_ORDER_8)))
    challenge = int.from_bytes(hashlib.sha512(r + key + message).digest(), "little") % ORDER
    return key, r + ((nonce + challenge * secret) % ORDER + more).to_bytes(32, "little"), message


GOOD = signed(b"")
ONLY_WITH_THE_COFACTOR = signed(b"", in_r=1)


def signatures():
    """Each kind of ed25519-speccheck, with messages enough that the parts of order 8 sometimes cancel."""
    for secret, nonce, in_key, in_r in itertools.product((0, 7), (0, 11), (0, 1, 4), (0, 1, 4)):
        for number in range(8):
            yield signed(bytes([number]), secret=secret, nonce=nonce, in_key=in_key, in_r=in_r)
    for multiple in (1, 8, 15):
        yield signed(b"large S", more=multiple * ORDER)
    for spelling in (P + 1, 1 + 2**255, P - 1 + 2**255, P):
        raw = spelling.to_bytes(32, "little")
        yield signed(b"R spelt another way", nonce=0, r=raw)
        yield signed(b"key spelt another way", secret=0, key=raw)
    no_point = next(y for y in itertools.count(2) if with_y(y) is None).to_bytes(32, "little")
    yield signed(b"no point", key=no_point)
    yield signed(b"no point", r=no_point)
    key, signature, message = signed(b"message")
    yield from [
        (key, signature[:-1], message),
        (key, signature + b"m", b"essage"),
        (key, signature, b"other"),
    ]


_ODD = [
    *(b"", b" ", b"\xef\xbb\xbf1", b"1 \x0c", b"\t1\r\n", b"1 1", b"[1,]", b'{"a":1,}', b"{1:1}", b"'a'"),
    *(
        b"NaN",
        b"Infinity",
        b"-Infinity",
        b"-0",
        b"-0.0",
        b"01",
        b"1.",
        b".1",
        b"+1",
        b"1e400",
        b"1e-400",
        b"1E5",
    ),
    *(b"%d" % n for n in (2**53, 2**63, 2**64 - 1, 2**64, -(2**63), -(2**63) - 1, 10**308, 10**309)),
    *(b"1" * 5000, b"0." + b"1" * 5000, "١".encode(), "1".encode("utf-16"), b"1\0", b"/**/1"),
    *(
        b'"\\ud800"',
        b'"\\uDC00"',
        b'"\\ud83d\\ude00"',
        b'"\\udc00\\ud800"',
        b'"\\ud800\\u0041"',
        b'"\\\\ud800"',
    ),
    *(
        b'"\\ud83d\\ude00\\ude00"',
        b'{"a":"\\ud800","a":1}',
        b'"\\u0000"',
        b'"\\x41"',
        b'"\\u00_1"',
        b'"\\u+041"',
    ),
    *(
        b'"\xff"',
        b'"\xed\xa0\x80"',
        b'"\xc0\xaf"',
        b'"\xf4\x90\x80\x80"',
        b'"\t"',
        b'"\x7f"',
        b'{"a":1,"a":2}',
    ),
    *(b"[" * n + b"]" * n for n in (32, 33, 1024, 1025, 100_000)),
    *(b'{"a":' * n + b"1" + b"}" * n for n in (1024, 1025)),
    *(b'["' + b"[" * 2000 + b'"]', b'["\\"","\\\\",' + b"[]," * 2000 + b"1]", b"[NaN," + b"[" * 2000),
]


def documents():
    """The odd ones, then seeded damage to one that has every kind of value."""
    yield from _ODD
    canonical = '{"a":[1,-20,9007199254740991,true,false,null],"b":{"c":"é\\n\\u001f\\"\\\\ 😀"}}'.encode()
    with_the_rest = canonical[:-1] + b',"d":"\\ud83d\\ude00","e":1.5e3}'
    chance, marks = random.Random(0), b'"\\[]{},:-+.0189eEudD \n\0\xff'
    for source in (canonical, with_the_rest):
        for _ in range(1500):
            at = chance.randrange(len(source))
            yield (
                source[:at]
                + bytes(chance.choices(marks, k=chance.randrange(3)))
                + source[at + chance.randrange(3) :]
            )
