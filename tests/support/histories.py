"""A series whose scores, costs, commits and citations are given, recorded through the library."""

from functools import partial
from unittest.mock import patch

from ledger_core import Ledger
from ledger_core.chain.keyring import FOLLOWS, ROLES
from ledger_core.chain.keys import SigningKey
from ledger_core.schema import events
from tests.support.ledgers import answer_everything, plan_values, sums
from ledger_core import read_plan

RULE = {
    "quality": {"arm": "lean", "baseline": "base", "margin": 0.3},
    "floor": {"arm": "base", "at_least": 0.5},
}


class History:
    def __init__(self, folder, name="gate"):
        self.folder, self.name = folder, name
        self._keys = {role: SigningKey.generate(role) for role in ROLES}
        self._heads, self._last = {}, []

    def run(
        self,
        *,
        after=None,
        wrong=0,
        tokens=40,
        questions=None,
        stage="audited",
        commits=None,
        prompts=None,
        **plan,
    ):
        """Returns its name. lean is `wrong` on its first questions. It cites the last run, or those `after`."""
        name = f"{self.name}-{len(self._heads) + 1}"
        plan = read_plan(plan_values(**{"name": name, "rule": RULE, **plan})).model_copy(
            update={"series": self.name}
        )
        with patch.object(SigningKey, "generate", self._keys.get), Ledger(self.folder / name) as ledger:
            writer = ledger._writer
            for cited in self._last if after is None else after:
                writer.append(FOLLOWS, None, self._heads[cited])
            experiment = ledger.preregister(plan)
            if stage == "withdrawn":
                experiment.withdraw("Not wanted.")
            else:
                with patch("ledger_core.recording.freezing.e", Frozen(commits or [])):
                    experiment.freeze(questions or sums(20))
                from contextlib import suppress
                from ledger_core import Paused

                with suppress(Paused), experiment.run() as run:
                    if stage == "paused":
                        run.pause("the budget is spent")
                    answer_everything(
                        run, prompts or {"base": 100, "lean": tokens}, {("lean", n + 1) for n in range(wrong)}
                    )
                if stage == "audited":
                    experiment.conclude()
            chain = writer.replica.chain
            self._heads[name], self._last = (
                {"ledger": name, "origin": chain.origin, "head": chain.head},
                [name],
            )
        return name


class Frozen:
    def __init__(self, commits):
        self.commits = commits

    def __getattr__(self, name):
        return partial(events.Frozen, commits=self.commits) if name == "Frozen" else getattr(events, name)
