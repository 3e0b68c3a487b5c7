"""Authors at work in git repositories, through the library and the commands."""

import os
import re
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from ledger_core import Ledger
from tests.support.git import commit, git
from tests.support.ledgers import small_plan

MINE = Path("events/mine")


def preregister(name, folder=None):
    with Ledger(folder) as ledger:
        ledger.preregister(small_plan(name=name))


def commit_plan(name):
    preregister(name)
    commit(".")


def listed(command, path="events"):
    """Each experiment that a reader is shown, as LEDGER/EXPERIMENT, with a kept side's hash left out."""
    done = command("list", path, "--json")
    assert done.status == 0, done.err
    return sorted(f"{re.sub('-[0-9a-f]{8}$', '', row['ledger'])}/{row['experiment']}" for row in done.json())


def clone(name):
    git("..", "clone", Path.cwd(), name)
    return Path.cwd().with_name(name)


@contextmanager
def working_in(checkout, *, home=None, **settings):
    """With `home`, as someone else: on a machine with other keys and stores."""
    settings |= {"SCIENCE_ENGINE_HOME": str(checkout.with_name(home))} if home else {}
    with chdir(checkout), mock.patch.dict(os.environ, settings):
        yield
