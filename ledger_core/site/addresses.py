"""Where each thing is in a site. Every page's <base> is the front page, so these serve as links too."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView

FRONT = "index.html"
QUESTIONS_IN_A_FILE = 25

_PLAIN = re.compile(r"[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?")


class Addresses:
    def __init__(self, experiments: Sequence[ExperimentView]) -> None:
        self._folders = {
            view.id: f"experiments/{_slug(view.ledger)}/{_slug(view.name)}" for view in experiments
        }
        latest = {
            view.id: view.series for view in experiments if view.series and view.series.latest == view.id
        }
        owners = Counter(series.name for series in latest.values())
        self.of_series: dict[str, str] = {}
        """By the id of its latest run, which is shown there too."""
        for id, series in latest.items():
            name = series.name if owners[series.name] == 1 else f"{series.name} {series.owner}"
            self.of_series[id] = f"series/{_slug(name)}/{FRONT}"

    def __call__(self, experiment: str, question: int | None = None) -> str | None:
        if experiment not in self._folders:
            return None
        if question is None:
            return self.beside(experiment, FRONT)
        return f"{self.of_questions(experiment, question)}#question-{question}"

    def beside(self, experiment: str, name: str) -> str:
        return f"{self._folders[experiment]}/{name}"

    def of_questions(self, experiment: str, question: int) -> str:
        return self.beside(experiment, f"questions-{(question - 1) // QUESTIONS_IN_A_FILE + 1}.html")


def archive_name(ledgers: Sequence[LedgerView]) -> str:
    """Experiments that need the same ledgers share one ZIP."""
    return f"{_slug(' '.join(sorted(ledger.name for ledger in ledgers)))}-ledgers"


def _slug(name: str) -> str:
    """One that any host takes, and that no other name gets, even where letter case does not count."""
    if _PLAIN.fullmatch(name):
        return name
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40] or "name"
    return f"{words}~{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:8]}"
