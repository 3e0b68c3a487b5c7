"""The ZIP of signed ledgers, from which a reader gets what the page shows of one experiment."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ledger_core.chain.folder import WITNESSED, is_ledger, is_signed_file, open_file, signed_files
from ledger_core.errors import BadInput
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.render import zips


def bearing_on(view: ExperimentView, ledgers: Sequence[LedgerView]) -> list[LedgerView]:
    """Its own first; then any with an attempt, a rehearsal, a citation or a run of its series; and forks."""
    attempts, cited = (each.id for each in view.other_attempts), (link.target for link in view.links)
    names = {id.rpartition("/")[0] for id in (view.id, *attempts, *view.rehearsed_in, *cited) if id}
    names |= {run.ledger for run in view.series.runs} if view.series else set()
    origins = {ledger.origin for ledger in ledgers if ledger.name in names and ledger.verification}
    found = [ledger for ledger in ledgers if ledger.origin in origins]
    return sorted(found, key=lambda ledger: ledger.name != view.ledger)


def folder_for(view: ExperimentView) -> str:
    return f"{view.name}-ledgers"


def zipped(ledgers: Sequence[LedgerView], folder: str) -> bytes:
    """They unpack side by side in `folder`."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        for ledger in ledgers:
            for name in signed_files(ledger.folder):
                with open_file(ledger.folder, name) as file:
                    zips.add(packed, f"{folder}/{ledger.name}/{name}", file.read())
    return archive.getvalue()


def is_zip(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(2) == b"PK"


def unzip(file: Path, into: Path) -> list[Path]:
    """Returns the ledgers' folders, however deep they lie and whatever is beside them."""
    try:
        with zips.opened(file.read_bytes()) as packed:
            members = _by_path(packed, file)
            folders = {path.parent for path in members if is_signed_file(path.name)}
            for path, member in members.items():
                if (path.parent.parent if path.parent.name == WITNESSED else path.parent) in folders:
                    zips.extract(packed, member, into / path)
    except (*zips.DAMAGE, OSError) as error:
        raise BadInput(f"{file}: the ZIP is damaged, or has a password: {error}") from None
    except BadInput as error:
        raise BadInput(f"{file}: {error}") from None
    by_name: dict[str, PurePosixPath] = {}
    for folder in sorted(each for each in folders if is_ledger(into / each)):
        if (first := by_name.setdefault(folder.name, folder)) != folder:
            raise BadInput(f"{file}: {first} and {folder} are two ledgers of one name. Zip only one of them")
    if not by_name:
        raise BadInput(f"{file} holds no ledger: no folder in it has a ledger's files")
    return [into / by_name[name] for name in sorted(by_name)]


def _by_path(packed: zipfile.ZipFile, file: Path) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """Under the ZIP's own name, which a ledger at its top then has. No reader looks at a hidden file."""
    members = {}
    for member in packed.infolist():
        name = member.filename.replace("\\", "/")  # As older Windows writes it.
        path = PurePosixPath(file.stem.strip(".") or "ledger", name.lstrip("/"))
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput("it is packed in an unusual way. Unzip it, and zip it again")
        if ".." in path.parts or path in members:
            raise BadInput(f"it holds {name[:100]!a}, which is there twice or lies outside it")
        if not (name.endswith("/") or path.name.startswith(".")):
            members[path] = member
    return members
