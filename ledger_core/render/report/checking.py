"""Opens a report: verifies and audits its ledgers, draws it again from them, and compares."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from ledger_core.audit.private import openable
from ledger_core.chain.folder import VerificationFailed
from ledger_core.chain.verify import OnProgress
from ledger_core.errors import BadInput, LedgerError, NeedsNewerRelease
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.render import facts
from ledger_core.render.report import container
from ledger_core.render.report.container import ReportFailed
from ledger_core.render.report.layout import Manifest, draw, is_known
from ledger_core.render.report.sentences import Sentences
from ledger_core.schema.plan import EarlierPlan

_CONTEXT_BYTES = 50


@dataclass(frozen=True)
class CheckedReport:
    file: Path
    ledgers: LedgerSet
    """Its ledgers, in a temporary folder."""
    view: ExperimentView
    release: str
    differences: list[str]
    """Where an earlier release's words are not this one's. The reader is always told."""

    def trusting(self, witnesses: Sequence[str]) -> LedgerSet:
        """The file is drawn as if no witness were trusted, since only a reader can choose one."""
        if not witnesses:
            return self.ledgers
        return LedgerSet(self.ledgers.path, witnesses=witnesses, carried=self.ledgers.carried).refresh()

    def named(self, text: str) -> str:
        """With the file's name in place of the temporary folder's."""
        return text.replace(str(self.ledgers.path), str(self.file))

    @property
    def proved(self) -> list[str]:
        what = "figure, label, tag and style" if self.differences else "word, figure, tag and style"
        return [
            f"Every {what} in the file is what release {self.release} draws from its events.",
            f"An audit of those events, made now, gives {self.view.id} the label shown: {self.view.label}.",
        ]

    @property
    def not_proved(self) -> list[str]:
        return [*self.differences, "That its maker had no other ledger, and no later version of these."]


@contextmanager
def open_report(file: Path, progress: OnProgress | None = None) -> Iterator[CheckedReport]:
    """Raises unless the file shows exactly what its events say. It opens no store."""
    with TemporaryDirectory(prefix="science-engine-") as scratch:
        try:
            report = _check(file, Path(scratch), progress)
        except VerificationFailed as error:
            place = file / error.ledger.relative_to(scratch)
            raise VerificationFailed(place, error.file, error.line, error.cause) from None
        except LedgerError as error:
            raise type(error)(f"{file}: {str(error).replace(scratch, str(file))}") from None
        try:
            yield report
        except LedgerError as error:
            error.args = tuple(report.named(each) if isinstance(each, str) else each for each in error.args)
            raise


def _check(file: Path, scratch: Path, progress: OnProgress | None) -> CheckedReport:
    shown, raw_manifest, texts = container.unpack(file, scratch)
    manifest = _read_manifest(raw_manifest)
    layout = manifest.layout
    if texts and layout.format == 1:
        raise ReportFailed("its archive holds private texts, which a report of format 1 cannot")
    # Format 1 says that its ledgers are whole, so they must be.
    carried = LedgerSet(scratch, carried=texts if layout.format > 1 else None).refresh(progress)
    for failure in carried.failures:
        raise ReportFailed("it carries no ledger") if carried.absence else failure
    if stray := {each.name for each in scratch.iterdir()} - {ledger.name for ledger in carried.ledgers}:
        raise ReportFailed(f"its archive holds {min(stray)!a}, which is no ledger")
    view = next((each for each in carried.experiments if each.id == manifest.experiment), None)
    if view is None or view.label is None:
        raise ReportFailed(f"its ledgers hold no audited experiment {manifest.experiment[:200]!a}")
    if layout.format == 1 and not isinstance(view.plan, EarlierPlan):
        raise ReportFailed("its experiment is newer than any that a report of format 1 could hold")
    hashed = next(ledger.hashed for ledger in carried.ledgers if ledger.name == view.ledger)
    if hidden := next((seq for seq in hashed if seq in view.span_of_run), None):
        raise ReportFailed(f"event {hidden} lies within the run and is only a hash, which could hide a call")
    if texts and (strays := texts.keys() - openable(view.read_events())):
        raise ReportFailed(f"{len(strays):,} of the private texts in it are not {view.id}'s: it was edited")
    sentences = Sentences(manifest.sentences if layout.wording != facts.WORDING else None)
    _compare(shown, draw(facts.report(view, carried.ledgers, texts), layout, sentences).encode())
    differences = [
        *(f"That the file's older wording means the same: {each}." for each in sentences.reworded),
        *(
            f"That it shows every caution. This one is newer than the file: {each.text}"
            for each in view.cautions
            if each.kind not in layout.cautions or (layout.format == 1 and each.kind == "rule-version")
        ),
    ]
    return CheckedReport(file, carried, view, layout.release, differences)


def _read_manifest(raw: bytes) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(raw)
    except ValidationError as error:
        first = error.errors()[0]
        if (first["loc"], first["type"]) == (("format",), "less_than_equal"):
            newer = f"it is a report of format {first['input']}, which needs a newer release"
            raise NeedsNewerRelease(newer) from None
        raise ReportFailed(f"its report.json is damaged, at {first['loc']!a:.100}: {first['msg']}") from None
    if manifest.layout.format != manifest.format or not is_known(manifest.layout):
        raise BadInput(
            "what it shows cannot be checked: this release does not know its layout, which is said to be of "
            f"release {manifest.layout.release[:40]!a}. Either it was edited, or it needs a newer release"
        )
    return manifest


def _compare(shown: bytes, due: bytes) -> None:
    if shown == due:
        return
    at = next((n for n, byte in enumerate(due) if shown[n : n + 1] != bytes([byte])), len(due))
    start = max(at - _CONTEXT_BYTES, shown.rfind(b"\n", 0, at) + 1)
    has, should = (
        re.sub(r"\s+", " ", each[start : at + _CONTEXT_BYTES].decode(errors="ignore"))
        for each in (shown, due)
    )
    line = shown.count(b"\n", 0, at) + 1
    raise ReportFailed(
        f"line {line}: what it shows does not follow from its events. "
        f"It has “{has}” where they give “{should}”"
    )
