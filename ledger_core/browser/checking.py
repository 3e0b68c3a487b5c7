"""What the checker says of a file. It runs in the browser, by the same steps as `verify` and `audit`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ledger_core.chain.folder import SIGSUM, witnessed_files
from ledger_core.chain.keys import verifier_key
from ledger_core.chain.verify import UNAUDITED, OnProgress
from ledger_core.errors import BadInput, LedgerError
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render import archive, facts
from ledger_core.render.choices import newest_first
from ledger_core.render.decision import decision
from ledger_core.render.markup import renderer
from ledger_core.render.report.checking import CheckedReport, open_report
from ledger_core.render.report.container import is_report
from ledger_core.wording.figures import listed

MOST_BYTES = 50_000_000

_render = renderer(address=lambda *_: None)


class Verdict(NamedTuple):
    status: int
    """As the commands exit: 1 if a check fails, and 2 if it cannot be made."""
    html: str


def check(path: str, progress: OnProgress | None = None) -> Verdict:
    file = Path(path)
    try:
        if archive.is_zip(file):
            return _of_ledgers(file, progress)
        if not is_report(file):
            raise BadInput(f"{file.name} is neither a report nor a ZIP of ledgers")
        with open_report(file, progress) as report:
            return _passed(file, report.ledgers.ledgers, [report.view], report)
    except LedgerError as error:
        return _failed(file, [error], file.parent)


def compare_key(given: str, owners: Sequence[str]) -> Verdict:
    try:
        public = verifier_key(given.strip()).public
    except BadInput as error:
        return Verdict(2, _render("checker.no_key", error))
    others = [owner for owner in owners if verifier_key(owner).public != public]
    return Verdict(int(bool(others)), _render("checker.compared", others, len(owners)))


def _of_ledgers(file: Path, progress: OnProgress | None) -> Verdict:
    with TemporaryDirectory(prefix="science-engine-") as scratch:
        folders = archive.unzip(file, Path(scratch))
        ledgers = LedgerSet(scratch, find=lambda _: folders).refresh(progress)
        if ledgers.failures:
            return _failed(file, ledgers.failures, scratch)
        return _passed(file, ledgers.ledgers, newest_first(ledgers.experiments))


def _failed(file: Path, errors: Sequence[LedgerError], folder: Path | str) -> Verdict:
    """The reader never saw the `folder` that the errors name."""
    status = min(error.exit_status for error in errors)
    causes = [str(error).replace(f"{folder}/", "") for error in errors]
    return Verdict(status, _render("checker.failed", file.name, status, causes))


def _passed(
    file: Path,
    ledgers: Sequence[LedgerView],
    views: list[ExperimentView],
    report: CheckedReport | None = None,
) -> Verdict:
    disputes = {
        view.id: view.report.disagreements for view in views if view.report and view.report.disagreements
    }
    verified = {ledger.name: ledger.verification for ledger in ledgers if ledger.verification}
    owners: dict[str, list[str]] = {}
    for name in [report.view.ledger] if report else verified:
        owners.setdefault(verified[name].owner, []).append(name)
    told = {
        "file": file.name,
        "is_report": report is not None,
        "disputes": disputes,
        "differences": report.differences if report else [],
        "owners": owners,
        "experiments": [facts.listed(view) | {"decision": decision(view, "all")} for view in views],
        # A page names its download after the experiment that it is for.
        "named": next((view.id for view in views if file.name.startswith(archive.folder_for(view))), None),
        "unchecked": list(_unchecked(ledgers, views)),
        "unaudited": {view.id: view.report.not_checked for view in views if view.report},
        "ledgers": [
            {
                "name": name,
                "proved": each.proved,
                "not_proved": [gap for gap in each.not_proved if gap != UNAUDITED],
            }
            for name, each in verified.items()
        ],
    }
    return Verdict(int(bool(disputes)), _render("checker.passed", told))


def _unchecked(ledgers: Sequence[LedgerView], views: Sequence[ExperimentView]) -> Iterator[str]:
    """What is in the file, or bears on it, and only the command can check."""
    if stamped := [view.id for view in views if view.timestamp]:
        yield f"Who issued the timestamp of {listed(stamped)}. For that, run verify --tsa-root."
    cosignatures = (
        each for ledger in ledgers if ledger.verification for each in ledger.verification.cosignatures
    )
    if witnesses := sorted({each.witness for each in cosignatures}):
        yield f"The cosignatures in the name of {listed(witnesses)}. For those, run verify --witness."
    if any(file.suffix == SIGSUM for ledger in ledgers for file in witnessed_files(ledger.folder)):
        yield "The Sigsum proofs. For those, run sigsum check."
    yield "That the named model gave these replies. For that, run replay."
    yield "That the owner has no other version. For that, run verify --checkpoint with one that you kept."
