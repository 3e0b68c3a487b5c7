import subprocess
import sys

import pytest

from ledger_core.chain.line import check_line
from ledger_core.errors import BadInput
from ledger_core.store import two_cores
from ledger_core.store.two_cores import TwoCores
from tests.support.chains import Forger

LINES = Forger(notes=19).lines
BATCHES = LINES[:10], LINES[10:]
FORGED = [*LINES[:9], LINES[9].replace(b'"n":8', b'"n":7')]
BROKEN_HELPERS = {
    "cannot start": ["/no/such/python"],
    "dies": [sys.executable, "-c", "raise SystemExit(1)"],
    "talks nonsense": [sys.executable, "-c", "while True: print('ok' * 100)"],
}


@pytest.fixture(autouse=True)
def helpers(monkeypatch):
    """Every ledger counts as long. Gives the processes that were started."""
    started, start = [], subprocess.Popen

    def noting(*arguments, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(two_cores, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr(subprocess, "Popen", noting)
    return started


def check(*batches):
    with TwoCores() as cores:
        return [linked for batch in batches for linked in cores.check_lines(batch)]


def test_one_helper_takes_its_share_of_each_batch_and_is_gone_afterwards(helpers, monkeypatch):
    here = []
    monkeypatch.setattr(two_cores, "check_line", lambda line: here.append(line) or check_line(line))
    assert check(*BATCHES) == list(map(check_line, LINES))
    assert here == LINES[:5] + LINES[10:15]
    assert len(helpers) == 1 and helpers[0].returncode is not None


def test_a_short_ledger_starts_no_process(helpers, monkeypatch):
    monkeypatch.setattr(two_cores, "_WORTH_A_PROCESS", len(LINES) + 1)
    assert check(*BATCHES) == list(map(check_line, LINES))
    assert not helpers


def test_a_forged_line_in_the_helpers_share_raises_in_its_place_and_prints_nothing(helpers, capfd):
    passed = []
    with pytest.raises(BadInput, match="signature does not match"), TwoCores() as cores:
        passed.extend(cores.check_lines(FORGED))
    assert len(passed) == 9
    assert helpers[0].returncode is not None
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("fault", BROKEN_HELPERS)
def test_a_broken_helper_neither_fails_a_good_line_nor_passes_a_forged_one(monkeypatch, fault):
    monkeypatch.setattr(two_cores, "command_for", lambda _: BROKEN_HELPERS[fault])
    assert check(*BATCHES) == list(map(check_line, LINES))
    with pytest.raises(BadInput, match="signature does not match"):
        check(FORGED)


def test_answers_left_from_one_batch_do_not_pass_the_next():
    with TwoCores() as cores:
        next(cores.check_lines(LINES[:10]))
        with pytest.raises(BadInput, match="signature does not match"):
            list(cores.check_lines(FORGED))


def test_the_helper_imports_nothing_from_a_strangers_folder(tmp_path, monkeypatch):
    for name in ("ledger_core", "orjson", "runpy"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    assert check(*BATCHES) == list(map(check_line, LINES))
    assert not (tmp_path / "ran").exists()
