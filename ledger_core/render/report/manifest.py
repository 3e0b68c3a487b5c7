"""What a report needs besides its ledgers, to be drawn again. None of it is signed."""

from pydantic import BaseModel, ConfigDict

from ledger_core.render.report.layout import Layout
from ledger_core.render.report.sentences import Kept

FORMAT = 1


class Stated(BaseModel):
    model_config = ConfigDict(strict=True)

    format: int


class Manifest(Stated):
    experiment: str
    """LEDGER/EXPERIMENT."""
    layout: Layout
    sentences: Kept
