"""Inspect's own examples run as they are. They are fetched from its source release, once."""

import shutil
import subprocess
import sys
import tarfile
import zlib
from importlib.metadata import version

import pytest
from platformdirs import user_cache_path

from tests.inspecting.tasks import inspect_eval, our_scores, recorded_tokens, scores_in, write_plan

pytestmark = pytest.mark.real


def example(name):
    release = version("inspect_ai")
    folder = user_cache_path("science-engine") / "inspect-source"
    if not (archive := folder / f"inspect_ai-{release}.tar.gz").exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", "inspect-ai", f"inspect-ai=={release}"]
        subprocess.run([sys.executable, "-m", "pip", *download, "--dest", folder], check=True)
    with tarfile.open(archive) as source, open(name, "wb") as copy:  # noqa: PTH123
        shutil.copyfileobj(source.extractfile(f"inspect_ai-{release}/examples/{name}"), copy)


def test_theory_of_mind_with_and_without_its_critique(project, server, run):
    def answer(system, user):
        """Right or wrong by the submission, which differs by the question and by the arm."""
        if "[BEGIN SUBMISSION" in user:
            submission = user.rpartition("[BEGIN SUBMISSION")[2].splitlines()[1]
            return f"GRADE: {'CI'[zlib.crc32(submission.encode()) % 3 == 0]}"
        return f"ANSWER: {zlib.crc32(user.encode())}"

    server.answer, expected = answer, {}
    example("theory_of_mind.py")
    for arm, critique in (("plain", "false"), ("critique", "true")):
        words = ["--model", "openai-api/sim/big", "-T", f"critique={critique}"]
        logs = inspect_eval(project, server, *words, task="theory_of_mind.py", logs=project.parent / arm)
        expected |= {(arm, *key[1:]): score for key, score in scores_in(logs, "model_graded_fact").items()}
    server.tokens.clear()
    write_plan(
        project,
        data={"inspect_task": "theory_of_mind.py"},
        arms=None,
        grid={"model": "big", "task_args": {"plain": {}, "critique": {"critique": True}}},
        rule={"baseline": "plain", "quality": {"margin": 0.3}, "floor": {"at_least": 0.1}},
    )

    done = run()

    assert done.status == 0, done.err
    assert len(expected) == 200 and 100 < sum(expected.values()) < 170
    assert our_scores() == expected
    assert recorded_tokens(project) == server.tokens
