"""A series whose scores, costs, commits and citations are given, recorded through the library."""

from contextlib import suppress
from unittest.mock import patch

from ledger_core import Ledger, Paused
from ledger_core.chain.keyring import FOLLOWS, ROLES
from ledger_core.chain.keys import SigningKey
from ledger_core.recording.log import Log
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.rules.series import run_name
from ledger_core.schema.events import Frozen
from ledger_core.store.keys import HeldKeys
from ledger_core.store.paths import home
from ledger_core.store.writer import Writer
from tests.support.ledgers import answer_everything, plan_values, sums

RULE = {
    "quality": {"arm": "lean", "baseline": "base", "margin": 0.3},
    "floor": {"arm": "base", "at_least": 0.5},
}


class History:
    def __init__(self, events, first=1):
        """`first` numbers its runs' names."""
        self.events, self.names, self._first = events, [], first
        self.keys = {role: SigningKey.generate(role) for role in ROLES}
        self.citations = {}
        for key in self.keys.values():
            HeldKeys(home()).keep(key)

    def run(self, *, after=None, wrong=0, prompts=None, questions=None, stage="audited", edit=None, **plan):
        """Returns its name. It cites the last run, or those `after`. lean gets the first `wrong` wrong."""
        name = run_name("gate", f"{self._first + len(self.names):08}", "0" * 6)
        with Writer(self.events / name, Lifecycle, create=True, keys=self.keys) as writer:
            for cited in self.names[-1:] if after is None else after:
                writer.append(FOLLOWS, None, self.citations[cited])
        with _editing({Frozen: {"commits": []}, **(edit or {})}), Ledger(self.events / name) as ledger:
            experiment = ledger.preregister(
                plan_values(**{"name": "gate", "series": True, "rule": RULE, **plan})
            )
            if stage == "withdrawn":
                experiment.withdraw("Not wanted.")
            else:
                experiment.freeze(questions or sums(20))
                with suppress(Paused), experiment.run() as run:
                    if stage == "paused":
                        run.pause("the budget is spent")
                    answer_everything(run, prompts, {("lean", n + 1) for n in range(wrong)})
            if stage == "audited":
                experiment.conclude()
            chain = ledger._writer.replica.chain
        self.citations[name] = {"ledger": name, "origin": chain.origin, "head": chain.head}
        self.names.append(name)
        return name


def _editing(changes):
    """`changes` gives, for a type of event, the fields to sign in place of the recorder's."""
    append = Log.append

    def edited(log, data, *rest, **options):
        return append(log, data.model_copy(update=changes.get(type(data))), *rest, **options)

    return patch.object(Log, "append", edited)


def spoil(folder):
    """Its last line no longer verifies."""
    file = folder / "000000.jsonl"
    before, _, after = file.read_bytes().rpartition(b'"time":"2')
    file.write_bytes(before + b'"time":"3' + after)
