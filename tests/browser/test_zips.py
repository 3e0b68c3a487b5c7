"""A ZIP of ledgers as people make one. The browser runs this same code."""

import asyncio
import zipfile

import pytest

from ledger_core.browser.checking import check, compare_key
from ledger_core.browser.stand_ins import signatures
from ledger_core.render import zips
from tests.report.files import zipped
from tests.support.chains import contents, key_of

MAC = {"__MACOSX/mine/._000000.jsonl": b"\0", "__MACOSX/mine/._checkpoint": b"\0", "mine/.DS_Store": b"\0"}


@pytest.fixture
def verdict(events, tmp_path):
    def of(*folders, beside=None, compression=zipfile.ZIP_DEFLATED):
        ledger = contents(events / "mine")
        files = {folder + name: raw for folder in folders for name, raw in ledger.items()}
        (file := tmp_path / "sent.zip").write_bytes(zipped(files | (beside or {}), compression))
        return check(file)

    return of


@pytest.mark.parametrize(
    ("folder", "beside", "name"),
    [
        ("mine/", {"mine/": b""}, "mine"),
        ("mine/", MAC, "mine"),
        ("", {}, "sent"),
        ("events\\mine\\", {}, "mine"),
        ("project-main/events/mine/", {"project-main/a.jsonl": b"{}", "model/checkpoint": b"step 4"}, "mine"),
        ("/home/me/events/mine/", {"a/checkpoint": b"", "b/a/checkpoint": b""}, "mine"),
    ],
)
def test_it_is_found_wherever_it_lies(verdict, folder, beside, name):
    for compression in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
        status, html = verdict(folder, beside=beside, compression=compression)
        assert status == 0 and f"{name}/trial" in html and ">SUPPORTED<" in html


@pytest.mark.parametrize(
    ("folders", "beside", "status", "cause"),
    [
        ([], {"notes.txt": b""}, 2, "sent.zip holds no ledger"),
        (["a/mine/", "b/mine/"], {}, 2, "sent/a/mine and sent/b/mine are two ledgers of one name"),
        (["../mine/"], {}, 2, "lies outside it"),
        (["mine/", "mine\\"], {}, 2, "is there twice"),
        (["mine/"], {"mine/more.jsonl": b""}, 1, "is no part of a ledger"),
        (["mine/"], {"mine/witnessed/1.cosigned": b"forged"}, 1, "sent/mine: witnessed/1.cosigned"),
        (["mine/"], {"mine/witnessed": b"", "mine/witnessed/x": b""}, 2, "damaged"),
        (["mine/"], {"other/000000.jsonl": b"{}\n"}, 1, "sent/other: checkpoint: the file is missing"),
    ],
)
def test_what_is_wrong_is_named_and_no_label_is_shown(verdict, folders, beside, status, cause):
    found = verdict(*folders, beside=beside)
    assert found.status == status and cause in found.html and "SUPPORTED" not in found.html


def test_what_it_unpacks_is_bounded(verdict, monkeypatch):
    assert "packed in an unusual way" in verdict("mine/", compression=zipfile.ZIP_BZIP2).html
    monkeypatch.setattr(zips, "MAX_UNPACKED_BYTES", 1000)
    assert "are over the limit" in verdict("mine/").html


@pytest.mark.parametrize(("content", "cause"), [(b"", "neither a report nor a ZIP"), (b"PK\3\4", "damaged")])
def test_another_file_is_not_checked(tmp_path, content, cause):
    (file := tmp_path / "file").write_bytes(content)
    status, html = check(file)
    assert status == 2 and cause in html and str(tmp_path) not in html


def test_a_key_must_own_every_ledger():
    one, other = (key_of(name).verifier.text for name in ("one", "other"))
    assert [compare_key(one, owners).status for owners in ([one], [other], [one, other])] == [0, 1, 1]


class Browser(list):
    ask = list.append

    async def answers(self):
        return [not self.pop(0).endswith(b"bad") for _ in range(len(self))]


def test_no_result_or_error_rests_on_a_signature_that_the_browser_refused():
    signed = signatures.ed25519(b"key")

    def first_good():
        return next(each for each in (b"1 bad", b"2 bad", b"3", b"4") if signed(each, b""))

    def raises_if_good(message):
        return 1 / (not signed(message, b""))

    assert asyncio.run(signatures.confirmed(first_good, Browser())) == b"3"
    assert asyncio.run(signatures.confirmed(lambda: raises_if_good(b"bad"), Browser())) == 1
    with pytest.raises(ZeroDivisionError):
        asyncio.run(signatures.confirmed(lambda: raises_if_good(b"good"), Browser()))
    with pytest.raises(ValueError, match="unpack"):
        signed(b"with no browser to ask", b"")
