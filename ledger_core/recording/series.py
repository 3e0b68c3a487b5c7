"""A series: a run for each change to a plan and its files, each in its own ledger, which cites the last."""

import hmac
import logging
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger_core.chain.keyring import FOLLOWS
from ledger_core.errors import BadInput, Refused
from ledger_core.git import work_tree_of
from ledger_core.recording.checkout import Checkout
from ledger_core.recording.ledger import Ledger
from ledger_core.recording.own_ledger import FIRST
from ledger_core.recording.series_runs import runs_of
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.rules.series import run_name
from ledger_core.store.keys import HeldKeys, KeySet, secret_of
from ledger_core.store.paths import home
from ledger_core.store.project_keys import ProjectKeys
from ledger_core.store.writer import Writer
from ledger_core.subprocess import KEY_VARIABLE

_log = logging.getLogger(__name__)


class Series:
    """The runs under `events` of a plan with `series = true`. Raises `Refused` without their keys."""

    def __init__(self, checkout: Checkout) -> None:
        if checkout.plan.series is None:
            raise BadInput(f"{checkout.file} does not say series = true")
        self.name, self._checkout = checkout.plan.series, checkout
        self._held = HeldKeys(home())
        self._runs = runs_of(self.name, FIRST.parent, self._held)
        if not self._runs:
            self._require_none_elsewhere()

    def run_of_the_checkout(self) -> tuple[Path, str] | None:
        """The folder and name of a run of this very checkout: an unfinished one, or the latest, or None."""
        if not self._runs:
            return None
        stem = run_name(self.name, self._contents(self._keys()))
        alike = [run for run in reversed(self._runs) if run.experiment.name.startswith(stem)]
        for run in sorted(alike, key=lambda run: run.experiment.state.stage == "audited"):
            if run.experiment.state.stage != "withdrawn":
                with Ledger(run.folder, create=False) as ledger:
                    if not ledger.experiment(run.experiment.name).changes_in(self._checkout):
                        return run.folder, run.experiment.name
        return None

    @contextmanager
    def next_ledger(self) -> Iterator[Ledger]:
        """Opens a new ledger for the next run. A series' plan can be preregistered in no other.

        Its folder has the run's name. It is removed again if nothing is preregistered in the block.
        """
        keys = self._keys()
        folder = FIRST.with_name(run_name(self.name, self._contents(keys), secrets.token_hex()))
        cited = {each["head"] for run in self._runs for each in run.follows}
        with Writer(folder, Lifecycle, create=True, keys=keys) as writer:
            for run in self._runs:
                if run.outline.head not in cited:  # Also one that was resumed after it was cited.
                    writer.append(FOLLOWS, None, run.citation)
        is_begun = True
        try:
            with Ledger(folder, create=False) as ledger:
                try:
                    yield ledger
                finally:
                    is_begun = any(each.hash for each in ledger.experiments())
        finally:
            if not is_begun:
                shutil.rmtree(folder)

    def _require_none_elsewhere(self) -> None:
        """From another folder of the project it would begin again, with no attempt counted."""
        plans = self._checkout.file.resolve().parent
        top = work_tree_of(plans) or plans
        for folder in dict.fromkeys((plans, *plans.parents, *Path.cwd().parents)):
            if folder.is_relative_to(top) and runs_of(self.name, folder / FIRST.parent, self._held):
                raise Refused(f"The runs of {self.name} are in {folder / FIRST.parent}: run it from {folder}")

    def _contents(self, keys: KeySet) -> str:
        """Keyed, so that a name lets nobody test a guess at a private text."""
        return hmac.digest(secret_of(keys["owner"], "series"), self._checkout.digest, "sha256").hex()

    def _keys(self) -> KeySet:
        if not self._runs:
            return ProjectKeys(FIRST).found() or _first_keys(self.name)
        last = self._runs[-1]
        keys = self._held.one_in_each_role(last.keyring)
        if keys is None or keys["owner"].verifier.text != last.owner:
            raise Refused(
                f"The next run of {self.name} needs the owner's key that opened {last.folder}, and its "
                f"writer's and auditor's. If one is not in {KEY_VARIABLE}, export the keys again. If it was "
                "retired, rename the series"
            )
        return keys


def _first_keys(series: str) -> KeySet:
    is_in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    if is_in_ci and not os.environ.get("SCIENCE_ENGINE_HOME"):  # A job that names a home may keep it.
        raise Refused(
            f"{KEY_VARIABLE} is not set, and keys that are made in CI are lost with the job, so {series} "
            "could never have a second run. Run `science-engine key export` in your own checkout, and keep "
            f"its line as the secret {KEY_VARIABLE}"
        )
    _log.warning(
        "Made the keys of %s, in %s. Any other machine needs them: `science-engine key export` prints them",
        *(series, HeldKeys(home()).folder),
    )
    return ProjectKeys(FIRST).make()
