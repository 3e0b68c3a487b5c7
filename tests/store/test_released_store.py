"""release-1/ stands for what users have stored. Never write it again; add another beside it."""

import shutil
from pathlib import Path

from ledger_core import Ledger, read_experiment
from ledger_core.store.paths import ledger_home
from ledger_core.store.sqlite import store_path

RELEASED = Path(__file__).with_name("release-1")
ROOT_HASH = "aFnXu4E4DfXNTETyB3FNz0nU58B5tUQ1qK+kLa/Wlek="


def test_a_released_store_gives_back_its_whole_experiment(tmp_path, own_home):
    # The folder holds only its first event, so the rest must come from the store.
    folder = shutil.copytree(RELEASED / "ledger", tmp_path / "ledger")
    origin = (folder / "checkpoint").read_text(encoding="utf-8").split()[0]
    ledger_home(own_home, origin).mkdir(parents=True)
    shutil.copy(RELEASED / "store.db", store_path(own_home, origin, folder))
    with Ledger(folder) as ledger:
        assert ledger.experiment("trial").data.questions[0].text == "What is 1 + 1?"
    assert (folder / "checkpoint").read_text(encoding="utf-8").split()[2] == ROOT_HASH
    assert read_experiment("trial", folder).label == "SUPPORTED"
