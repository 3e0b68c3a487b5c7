"""Runs each of docs/guides/*.md as its reader would: the real command, in one bash, from an empty folder.

A guide's fenced blocks, in order:

- `sh` is run, and must succeed. Show a failure that is meant with `… || echo "exit $?"`.
- `console` is not run. It is for installing, a provider's key, and other hosts.
- `text` is the output of the commands before it, standard error included. Each of its lines must be printed,
  whole and in order. Figures, digests, keys, plots and spacing may differ; words, labels, `exit N` and
  `attempt N` may not. A line with `…` alone marks lines that are left out.
- Any other is a file, if the paragraph before it ends with its path in backticks and a colon. The path starts
  from the folder that the commands are then in.

The provider is simulated, and answers the starter's questions rightly. For another model, put a module beside
this file with the guide's name, as `gate_a_pull_request.py` is for `gate-a-pull-request.md`. It may define:

- `answer(model, system, user) -> str`, the reply. `tests.guides.starter` has the starter's right answers.
- `GIVEN`, files of the repository that its reader is told to copy into the folder.
- `REAL_ONLY`, regular expressions for shown lines that no simulated model can bring. Those are not compared.

Run one guide with `pytest -m slow tests/guides -k gate-a-pull-request`.
"""

import contextlib
import os
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import platformdirs
import pytest

from tests.guides.pages import Commands, File, not_printed, steps
from tests.guides.starter import right_answer
from tests.support.providers import SimulatedProviders

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
GUIDES = sorted(HERE.parents[1].glob("docs/guides/*.md"))


def provider(answer):
    asked = threading.local()
    return SimulatedProviders(
        intercept=lambda path, body: setattr(asked, "model", (body or {}).get("model")),
        answer=lambda system, user: answer(asked.model, system, user),
    )


def environment(home, url):
    """Little is inherited, so that a guide cannot lean on the developer's settings or on CI's."""
    home.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")
    if (fetched := platformdirs.user_cache_path("science-engine") / "browser").is_dir():
        shutil.copytree(fetched, home / "science-engine/cache/browser")  # What `site` would download again.
    inherited = ("LD_LIBRARY_PATH", "OMP_NUM_THREADS", "TMPDIR")
    return {name: os.environ[name] for name in inherited if name in os.environ} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "SCIENCE_ENGINE_HOME": str(home / "science-engine"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "unused",
    }


def in_bash(step, outputs):
    if isinstance(step, File):
        folder, path = shlex.quote(str(Path(step.path).parent)), shlex.quote(step.path)
        return f"mkdir -p {folder}\nprintf %s {shlex.quote(step.text)} > {path}\n"
    output = shlex.quote(str(outputs / str(step.line)))
    # `set -e` alone lets `a && b` fail.
    return f"{{\n{step.text}}} > {output} 2>&1\ntest $? = 0\ntouch {output}.done\n"


def follow(page, place, answer=lambda model, system, user: right_answer(user), real_only=(), given=()):
    guide = steps(page)
    blocks = [step for step in guide if isinstance(step, Commands)]
    assert any(block.shown for block in blocks), "the guide shows no output of an sh block"
    for pattern in real_only:
        assert any(re.search(pattern, line) for block in blocks for line in block.shown), f"unused: {pattern}"
    folder, outputs, script = place / "empty", place / "outputs", place / "guide.sh"
    folder.mkdir()
    outputs.mkdir()
    for file in given:
        shutil.copy(HERE.parents[1] / file, folder)
    script.write_text("".join(in_bash(step, outputs) for step in guide), encoding="utf-8")

    with provider(answer) as server:
        bash = subprocess.Popen(
            ["bash", "-e", script],
            cwd=folder,
            env=environment(place / "home", server.url),
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):  # The block that hung is named below.
            bash.wait(timeout=600)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)
        status = bash.wait()

    faults = []
    for block in blocks:
        output = outputs / str(block.line)
        printed = output.read_text(encoding="utf-8") if output.exists() else ""
        compared = [line for line in block.shown if not any(re.search(each, line) for each in real_only)]
        if not output.with_suffix(".done").exists():
            faults += [f"The block at line {block.line} failed, with {status}:", block.text, printed]
            break
        if lacking := not_printed(compared, printed):
            faults += [f"The block at line {block.line} did not print:", *lacking, "\nIt printed:", printed]
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_runs_and_prints_what_it_shows(guide, tmp_path):
    module = HERE / f"{guide.stem.replace('-', '_')}.py"
    own = runpy.run_path(str(module)) if module.exists() else {}
    settings = {name.lower(): own[name] for name in ("answer", "REAL_ONLY", "GIVEN") if name in own}
    follow(guide.read_text(encoding="utf-8"), tmp_path, **settings)


def test_each_simulated_model_has_its_guide():
    modules = {each.stem for each in HERE.glob("*.py")} - {"pages", "starter", "test_guides"}
    assert modules <= {guide.stem.replace("-", "_") for guide in GUIDES}


SMALL = """
```sh
mkdir evals && cd evals
```

Save this as `said/run.txt`:

```toml
it's run-5d1c09ae-7b20f4: NOT SUPPORTED
S    74.3%  −25.7   ──■─┼──
```

```console
false
```

```sh
cat ../evals/said/run.txt
(exit 1) || echo "exit $?" >&2
```

```text
it's run-00c47e2b-abcdef: NOT SUPPORTED
…
S  100% +1,000  │  ─■─
exit 1
```
"""


def test_figures_and_random_names_may_differ(tmp_path):
    follow(SMALL, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("abcdef: NOT SUPPORTED", "abcdef: SUPPORTED", "line 17 did not print"),
        ("\nexit 1", "\nexit 2", "line 17 did not print"),
        ("S  100%", "S  only 100%", "line 17 did not print"),
        ("```text\n", "```text\nexit 1\n", "line 17 did not print"),
        ("cat ../", "false\ncat ../", "line 17 failed"),
        ("mkdir evals &&", "false &&", "line 2 failed"),
        ("cd evals", "cd evals; exit 0", "line 2 failed"),
    ],
)
def test_a_guide_that_is_out_of_date_fails(old, new, fault, tmp_path):
    with pytest.raises(pytest.fail.Exception, match=fault):
        follow(SMALL.replace(old, new), tmp_path)
