"""Has an experiment audited in a process of its own, from the published folder."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ledger_core.errors import Refused
from ledger_core.schema.fields import Label
from ledger_core.subprocess import command_for


@dataclass(frozen=True)
class Verdict:
    label: Label
    reason: str
    caveats: list[str]
    disagreements: list[str]
    checked: list[str]
    not_checked: list[str]
    cautions: list[dict[str, str]] = field(default_factory=list)
    """Each has a `kind` and a `text`."""
    evidence: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        return " ".join(
            [
                f"{self.label}.",
                self.reason,
                *self.caveats,
                *(f"Caution: {each['text']}" for each in self.cautions),
            ]
        )


def audit_apart(folder: Path, experiment: str, *, sign: bool) -> Verdict:
    command = [*command_for("ledger_core"), "audit", experiment, str(folder), "--json"]
    done = subprocess.run(
        [*command, "--sign"] if sign else command,
        capture_output=True,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        env={**os.environ, "PYTHONIOENCODING": "utf-8"},
    )
    try:
        receipt = json.loads(done.stdout)
        if "label" in receipt:
            sys.stderr.write(done.stderr)  # Its warnings, such as a witness's refusal.
        return Verdict(**{each.name: receipt[each.name] for each in fields(Verdict)})
    except (ValueError, KeyError):
        raise Refused(f"the audit of {experiment} did not finish: {done.stderr.strip()}") from None
