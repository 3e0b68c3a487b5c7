"""As much of GitHub Actions as the workflow uses. Its `run:` steps are the real ones, read from its YAML.

The origin is a bare repository, and each job starts afresh. `pip` and `gh` only note their words.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support.git import git

ROOT = Path(__file__).parents[2]
REPOSITORY = "team/agent"
TOKEN = "the-jobs-own-token"
_TERM = re.compile(r"'[^']*'|always\(\)|&&|\|\||[a-z][\w.-]*", re.IGNORECASE)


def value_of(expression, context):
    def in_python(term):
        if (text := term[0]) in ("&&", "||", "always()"):
            return {"&&": "and", "||": "or", "always()": "True"}[text]
        return text if text[0] == "'" else repr(context.get(text, ""))

    return eval(_TERM.sub(in_python, expression))


def filled(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(value_of(found[1].strip(), context)), str(text))


def is_due(step, context, *, is_sound):
    condition = step.get("if", "1")
    return (is_sound or "always()" in condition) and bool(value_of(condition, context))


@dataclass
class WorkflowRun:
    results: dict = field(default_factory=dict)
    """By job."""
    artifacts: dict = field(default_factory=dict)
    summary: str = ""
    log: str = ""


class GitHub:
    def __init__(self, scratch, origin, settings):
        """`settings` are the repository's secrets and variables, as `secrets.NAME` and `vars.NAME`."""
        self.origin, self.settings, self._scratch = origin, settings, scratch
        self.step = None
        """The process of the step that is running."""
        self._tools = self._fresh()
        for tool in ("pip", "gh"):
            (self._tools / tool).write_text(f'#!/bin/sh\necho "$@" >>{self._tools}/{tool}.calls\n')
            (self._tools / tool).chmod(0o755)

    def calls_of(self, tool):
        calls = self._tools / f"{tool}.calls"
        return calls.read_text().splitlines() if calls.exists() else []

    def status_of(self, branch):
        """What a rule that requires the status would see at the branch's tip."""
        tip = git(self.origin, "rev-parse", branch).strip()
        states = re.findall(
            rf"repos/{REPOSITORY}/statuses/{tip} -f state=(\w+)", "\n".join(self.calls_of("gh"))
        )
        return states[-1] if states else None

    def pull_request(self, number, branch, *, attempt=1, head=REPOSITORY):
        event = {
            "github.event_name": "pull_request",
            "github.head_ref": branch,
            "github.ref_name": f"{number}/merge",
            "github.event.pull_request.number": number,
            "github.event.pull_request.head.repo.full_name": head,
        }
        return self._run(event, attempt)

    def weekly(self):
        return self._run({"github.event_name": "schedule", "github.ref_name": "main"}, 1)

    def _run(self, event, attempt):
        (name,) = git(self.origin, "ls-tree", "--name-only", "main", ".github/workflows/").split()
        workflow, run = yaml.safe_load(git(self.origin, "show", f"main:{name}")), WorkflowRun()
        context = self.settings | event
        context |= {"github.repository": REPOSITORY, "github.token": TOKEN, "github.run_attempt": attempt}
        variables = {name: filled(value, context) for name, value in workflow["env"].items()}
        context |= {f"env.{name}": value for name, value in variables.items()}
        for name, job in workflow["jobs"].items():
            run.results[name] = "skipped"
            if is_due(job, context, is_sound="failure" not in run.results.values()):
                run.results[name] = self._job(job, after := dict(context), variables, run)
                for output, value in job.get("outputs", {}).items():
                    context[f"needs.{name}.outputs.{output}"] = filled(value, after)
            context[f"needs.{name}.result"] = run.results[name]
        return run

    def _job(self, job, context, variables, run):
        workspace, temporary, is_sound = self._fresh(), self._fresh(), True
        context["runner.temp"] = str(temporary)
        variables = variables | {
            "PATH": os.pathsep.join(map(str, (self._tools, Path(sys.executable).parent, os.environ["PATH"]))),
            "PYTHONPATH": ROOT,
            "HOME": self._fresh(),
            "CI": "true",
            "OMP_NUM_THREADS": 1,
            "RUNNER_TEMP": temporary,
            "GITHUB_EVENT_NAME": context["github.event_name"],
            "GITHUB_RUN_ATTEMPT": context["github.run_attempt"],
            "GITHUB_RUN_ID": 1,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SERVER_URL": "https://github.invalid",
        }
        for step in job["steps"]:
            outcome = "skipped"
            if is_due(step, context, is_sound=is_sound):
                if "run" in step:
                    is_done = self._script(step, context, variables, workspace, run)
                else:
                    inputs = {name: filled(value, context) for name, value in step["with"].items()}
                    is_done = self._action(step["uses"].partition("@")[0], inputs, workspace, run)
                outcome, is_sound = "success" if is_done else "failure", is_sound and is_done
            context[f"steps.{step.get('id')}.outcome"] = outcome
        return "success" if is_sound else "failure"

    def _script(self, step, context, variables, workspace, run):
        files = {name: self._fresh() / name for name in ("script", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for name, file in files.items():
            file.write_text(step["run"] if name == "script" else "")
        own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
        self.step = subprocess.Popen(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", files["script"]],
            cwd=workspace,
            env={name: str(value) for name, value in (variables | files | own).items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        run.log += f"## {step['name']}\n{self.step.communicate(timeout=300)[0]}"
        run.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        for line in files["GITHUB_OUTPUT"].read_text().splitlines():
            name, _, value = line.partition("=")
            context[f"steps.{step['id']}.outputs.{name}"] = value
        return self.step.returncode == 0

    def _action(self, action, inputs, workspace, run):
        match action.removeprefix("actions/"):
            case "checkout":
                git(workspace, "init")
                git(workspace, "remote", "add", "origin", self.origin.as_uri())
                if inputs.get("fetch-depth") == "0":
                    git(workspace, "fetch", "origin")
                git(
                    workspace,
                    "fetch",
                    *["--depth=1"] * ("fetch-depth" not in inputs),
                    "origin",
                    inputs["ref"],
                )
                git(workspace, "-c", "core.autocrlf=false", "checkout", "FETCH_HEAD")
            case "upload-artifact" if (path := Path(inputs["path"])).exists():
                kept = run.artifacts[inputs["name"]] = self._fresh()
                left_out = None if inputs.get("include-hidden-files") else shutil.ignore_patterns(".*")
                if path.is_dir():
                    shutil.copytree(path, kept, ignore=left_out, dirs_exist_ok=True)
                else:
                    shutil.copy(path, kept)
            case "download-artifact":
                shutil.copytree(run.artifacts[inputs["name"]], inputs["path"])
            case other:
                assert other in ("setup-python", "upload-artifact")
        return True

    def _fresh(self):
        return Path(tempfile.mkdtemp(dir=self._scratch))
