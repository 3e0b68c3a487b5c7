"""What others have signed stays with the side of a fork that it speaks of."""

import shutil

import pytest

from ledger_core import Ledger
from ledger_core.chain.folder import forks_of, witnessed_files
from tests.store.people import MINE, clone, working_in
from tests.support.git import commit, git
from tests.support.ledgers import small_plan
from tests.support.witnesses import SigsumLog, Witness

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


@pytest.fixture
def witness(command):
    with Witness() as running:
        command("witness", "add", running.key, running.url)
        told = command("witness", "list", "--json").json()
        running.logs[told["origin"]] = told["key"]
        yield running


def freeze(name):
    with Ledger() as ledger:
        ledger.preregister(small_plan(name=name)).freeze([(f"{name} {n}?", str(n)) for n in range(4)])
    commit(".")


def cosigned(command, witness, folder):
    (report,) = command("verify", folder, "--witness", witness.key, "--json").json()["ledgers"]
    return [each["size"] for each in report["cosignatures"] if each["is_checked"]]


def test_a_merge_mixes_both_sides_files_and_rebuild_parts_them(witness, command, home, tmp_path, caplog):
    with SigsumLog() as log:
        (policy := tmp_path / "policy").write_text(log.policy())
        author = command("sigsum", "use", policy).out.strip()
        freeze("base")
        laptop = clone("laptop")
        shutil.copytree(home, tmp_path / "laptop-home")
        with working_in(laptop, home="laptop-home"):
            freeze("theirs")
        freeze("ours")  # The witness refuses it, and the log does not.
        git(".", "pull", "--no-rebase", laptop, status=1)
        assert command("rebuild", MINE).status == 0 and "will refuse to cosign this one" in caplog.text
        commit(".")
        assert command("sigsum", "submit").status == 0
        report = command("sigsum", "check", author, policy, "--json").json()
    assert (report["ok"], report["entries"], report["proofs"]) == (True, 3, 4)
    (kept,) = forks_of(MINE)
    base, theirs = cosigned(command, witness, kept)
    assert cosigned(command, witness, MINE) == [base] and base < theirs


def test_the_stores_side_takes_its_cosignatures_along(backend, witness, command):
    freeze("base")
    git(".", "switch", "-c", "other")
    freeze("more")
    git(".", "switch", "main")
    assert command("rebuild", MINE).status == 0
    assert [len(cosigned(command, witness, each)) for each in (MINE, *forks_of(MINE))] == [1, 2]


def test_a_checkpoint_that_speaks_against_every_side_is_left_to_fail(witness, command):
    freeze("base")
    git(".", "switch", "-c", "other")
    freeze("more")
    git(".", "switch", "main")
    (kept,) = witnessed_files(MINE)
    origin, size, _, rest = kept.read_text("utf-8").split("\n", 3)
    kept.write_text(f"{origin}\n{size}\n{'A' * 43}=\n{rest}", "utf-8")
    command("rebuild", MINE)
    done = command("verify", MINE)
    assert done.status == 1 and kept.name in done.err
