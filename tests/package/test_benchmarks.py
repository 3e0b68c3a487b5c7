import pytest

from benchmarks.measure import python


@pytest.mark.slow
def test_a_commands_peak_memory_is_its_own():
    held_by_the_benchmark = b"x" * 200_000_000
    assert python("-c", "pass")[1] < 50
    assert 100 <= python("-c", "b'x' * 100_000_000")[1] < 150
    del held_by_the_benchmark


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(SystemExit, match="exited 3"):
        python("-c", "raise SystemExit(3)")
