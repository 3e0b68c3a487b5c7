"""The file's form: what it shows, then one inert element that holds a ZIP archive in base64, then nothing.

The archive holds `report.json`, each ledger under `ledgers/`, and any private texts in `texts.jsonl`.
"""

import base64
import io
import re
import shutil
import zipfile
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ledger_core.chain.canonical import MAX_LINE_BYTES
from ledger_core.chain.excerpt import excerpted
from ledger_core.chain.folder import CHECKPOINT, WITNESSED, line_files, open_file, signed_files
from ledger_core.chain.texts import PrivateText
from ledger_core.errors import BadInput, LedgerError
from ledger_core.render import zips
from ledger_core.schema.events import TextDisclosed
from ledger_core.store.git import require_merged

MAX_FILE_BYTES = 200_000_000
MAX_MANIFEST_BYTES = 10_000_000

_BEFORE = b'<script type="application/zip;base64" id="ledgers">\n'
_AFTER = b"</script>\n</body>\n</html>"
_MANIFEST = "report.json"
_TEXTS = "texts.jsonl"
_NAME = r"(?!\.\.?/)[^/\\:\0]{1,255}"
_MEMBER = re.compile(rf"ledgers/{_NAME}/(?:{CHECKPOINT}|[0-9]{{6}}\.jsonl|{WITNESSED}/(?!\.){_NAME})")


class ReportFailed(LedgerError):
    """The file is not what `report` wrote."""


class Unpacked(NamedTuple):
    shown: bytes
    manifest: bytes
    texts: dict[str, PrivateText]


def copy_ledger(folder: Path, into: Path) -> None:
    require_merged(folder)
    for file in signed_files(folder):
        (copy := into / file).parent.mkdir(parents=True, exist_ok=True)
        with open_file(folder, file) as source, copy.open("xb") as target:
            shutil.copyfileobj(source, target)


def require_fit_name(ledger: str) -> None:
    if not _MEMBER.fullmatch(f"ledgers/{ledger}/{CHECKPOINT}"):
        raise BadInput(f"{ledger}: a report cannot carry a ledger with \\ or : in its name; rename it")


def withhold(copy: Path, shown: Collection[str]) -> bool:
    """Leaves in a verified copy of a ledger only the data of the experiments `shown`. True if it had some."""
    had_some = False
    for file in (copy / name for name in line_files(copy)):
        whole = file.read_bytes()
        *lines, _half_written = whole.replace(b"\r\n", b"\n").split(b"\n")
        file.write_bytes(left := b"".join(excerpted(line, shown) + b"\n" for line in lines))
        had_some |= left != whole
    return had_some


def pack(shown: str, manifest: bytes, ledgers: Path, texts: Iterable[PrivateText]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zips.add(zipped, _MANIFEST, manifest)
        if opened := [TextDisclosed(key=each.key.hex(), text=each.text).model_dump_json() for each in texts]:
            zips.add(zipped, _TEXTS, "\n".join([*opened, ""]))
        for file in sorted(each for each in ledgers.rglob("*") if each.is_file()):
            zips.add(zipped, f"ledgers/{file.relative_to(ledgers).as_posix()}", file.read_bytes())
        zips.require_within_limits(zipped)
        _check_members(zipped.infolist())
    whole = b"".join((shown.encode(), _BEFORE, base64.encodebytes(archive.getvalue()), _AFTER, b"\n"))
    _check_size(len(whole))
    return whole


def is_report(file: Path) -> bool:
    with file.open("rb") as opened:
        return b'data-science-engine="report"' in opened.read(1000)


def unpack(file: Path, into: Path) -> Unpacked:
    """Writes the ledgers into a folder, and returns the rest."""
    if not is_report(file):
        raise BadInput("it is neither a ledger's folder nor a file that `science-engine report` wrote")
    _check_size(file.stat().st_size)
    # A browser reads a file the same with a byte order mark, or with CRLF.
    whole = file.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").rstrip(b" \t\n")
    shown, _, rest = whole.partition(_BEFORE)
    if not rest.endswith(_AFTER):
        raise ReportFailed(
            "it does not end with its ledgers: it was cut short, or something was added. "
            "A browser's “Save page” can do that: download the file itself"
        )
    try:
        archive = base64.b64decode(rest.removesuffix(_AFTER).replace(b"\n", b""), validate=True)
        with zips.opened(archive) as zipped:
            _check_members(zipped.infolist())
            for member in zipped.infolist():
                if member.filename not in (_MANIFEST, _TEXTS):
                    zips.extract(zipped, member, into / member.filename.removeprefix("ledgers/"))
            with zipped.open(_MANIFEST) as manifest:
                return Unpacked(shown, manifest.read(MAX_MANIFEST_BYTES), _read_texts(zipped))
    except zips.DAMAGE as error:
        raise ReportFailed(f"the archive of its ledgers is damaged: {error}") from None


def _read_texts(zipped: zipfile.ZipFile) -> dict[str, PrivateText]:
    if _TEXTS not in zipped.namelist():
        return {}
    texts = {}
    with zipped.open(_TEXTS) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
            try:
                opened = TextDisclosed.model_validate_json(line)
            except ValueError:
                raise ReportFailed(f"line {number} of its {_TEXTS} is not a key and a text") from None
            text = PrivateText.of(bytes.fromhex(opened.key), opened.text)
            texts[text.digest] = text
    return texts


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(f"a report of {size:,} bytes is over the limit of {MAX_FILE_BYTES // 10**6} MB")


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    names = [member.filename for member in members]
    if _MANIFEST not in names or len(set(names)) < len(names):
        raise ReportFailed(f"its archive must hold {_MANIFEST}, and no file twice")
    for member in members:
        is_known = member.filename in (_MANIFEST, _TEXTS) or _MEMBER.fullmatch(member.filename)
        if not is_known or member.compress_type != zipfile.ZIP_DEFLATED:
            raise ReportFailed(f"its archive holds {member.filename[:100]!a}, which is no part of a report")
