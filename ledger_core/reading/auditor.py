"""The process in which a recorder has its run audited. It only reads, and prints the receipt as JSON."""

import json
import sys
from typing import Any

from ledger_core.errors import LedgerError
from ledger_core.reading.ledgers import LedgerSet
from ledger_core.reading.summary import receipt


def audit(folder: str, experiment: str) -> dict[str, Any]:
    try:
        with LedgerSet(folder, only=experiment, private=True) as ledgers:
            view = ledgers.refresh().find(experiment)
            if view.report is None:
                return {"error": f"it is {view.stage}, and no checkpoint covers an analysis of it"}
            last = view.fetch(view.seqs[-1])
            return {**receipt(view), "last_read": [last.seq, last.hash]}
    except LedgerError as error:
        return {"error": str(error)}


if __name__ == "__main__":
    print(json.dumps(audit(*sys.argv[1:])))
