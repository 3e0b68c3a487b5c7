"""Fills in `gate.yml` for one plan, and says what is left for its owner to set up."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from ledger_core import BadInput, Plan, Refused, designs
from ledger_core.git import work_tree_of
from ledger_core.inputs.project import is_hidden
from ledger_core.subprocess import KEY_VARIABLE
from ledger_core.wire.registry import PROVIDERS

_TEMPLATE = Path(__file__).with_name("gate.yml")
_SOURCE, _SERVER = "SCIENCE_ENGINE_SOURCE", "SCIENCE_ENGINE_SERVER"


@dataclass(frozen=True)
class Workflow:
    plan: Plan
    plan_file: Path
    repository: Path
    project: Path
    """Where the gate runs, so where `events` is."""

    @classmethod
    def of(cls, plan: Plan, plan_file: Path) -> Self:
        """The file need not be written yet."""
        folder, here = plan_file.parent.resolve(), Path.cwd()
        if (repository := work_tree_of(folder)) is None:
            raise Refused(f"{folder} is in no git repository, so nothing was written: run `git init` first")
        places = [each for each in (here, folder, repository) if work_tree_of(each) == repository]
        project = next((each for each in places if (each / "events").is_dir()), places[0])
        return cls(plan, folder / plan_file.name, repository, project)

    @property
    def file(self) -> Path:
        return self.repository / ".github" / "workflows" / f"science-engine-{self.plan.name}.yml"

    def text(self) -> str:
        extras, source = ",".join(self._extras()), installed_from()
        values = {
            "name": self.plan.name,
            "name_of_a_branch": self.plan.name.replace(".", "-"),
            "project": _quoted(self.project.relative_to(self.repository).as_posix()),
            "events": _quoted((self.project / "events").relative_to(self.repository).as_posix()),
            "plan": _quoted(self._way_to_the_plan()),
            "python": "{}.{}".format(*sys.version_info),
            "source": _quoted(source) if source else f"${{{{ vars.{_SOURCE} }}}}",
            "extras": f"[{extras}]" if extras else "",
            "options": "".join(f" {option}" for option in self._options()),
        }
        lines = {
            "checkout": [*self._checkout_options()],
            "variables": [
                *(f"{name}: ${{{{ secrets.{name} }}}}" for name in self._keys()),
                *(f"{name}: ${{{{ vars.{name} }}}}" for name in self._addresses()),
            ],
        }

        def filled(blank: re.Match[str]) -> str:
            if blank["lines"]:
                return "".join(f"{blank['indent']}{line}\n" for line in lines[blank["lines"]])
            return values[blank["value"]]

        blanks = r"(?m)^(?P<indent> +)<<(?P<lines>\w+)>>\n|<<(?P<value>\w+)>>"
        return re.sub(blanks, filled, _TEMPLATE.read_text(encoding="utf-8"))

    def lacks_of_the_plan(self) -> Iterator[str]:
        if not self.plan.series:
            yield "series = true, above its first table. The gate needs that, to give each change a run."
        if not any(arm.git_ref for arm in self.plan.arms):
            yield 'git_ref = "origin/main" on the baseline, if the branch is to be compared with main.'

    def left_to_do(self) -> Iterator[str]:
        there = "" if self.project == Path.cwd() else f"cd {shlex.quote(str(self.project))} && "
        yield f"Set the keys' secret: {there}science-engine key export | gh secret set {KEY_VARIABLE}"
        for name in self._keys():
            yield f"Set the secret {name}, if the server needs a key."
        for name in self._addresses():
            yield f"Set the variable {name} to the server's URL" + (
                "." if name == _SERVER else ", unless that is the provider's own."
            )
        if not installed_from():
            yield (
                f"Set the variable {_SOURCE} to where pip can get Science Engine, such as "
                "git+https://HOST/OWNER/science-engine@COMMIT. This copy does not say where it came from."
            )
        if designs.commands_of(self.plan):
            yield "Have the workflow install what the plan's commands need, where its comment says."
        yield f"Commit and push, and make the status science-engine/{self.plan.name} a required check."

    def _way_to_the_plan(self) -> str:
        top = next(each for each in self.plan_file.parents if self.project.is_relative_to(each))
        up = "../" * len(self.project.relative_to(top).parts)
        return f"{up or './'}{self.plan_file.relative_to(top).as_posix()}"

    def _extras(self) -> Iterator[str]:
        if self.plan.server.kind == "embedded":
            yield "embedded"
        if self.plan.inspect_task:
            yield "inspect"

    def _options(self) -> Iterator[str]:
        files = [arm.system_file for arm in self.plan.arms if arm.system_file]
        if designs.commands_of(self.plan) or any(map(is_hidden, files)):
            yield "--allow-commands"
        if self.plan.server.kind == "vllm":
            yield f'--server "${{{_SERVER}:?set that repository variable}}"'

    def _checkout_options(self) -> Iterator[str]:
        if (self.repository / ".gitmodules").exists():
            yield "submodules: recursive"
        attributes = (each / ".gitattributes" for each in (self.repository, self.plan_file.parent))
        if any(each.is_file() and b"filter=lfs" in each.read_bytes() for each in attributes):
            yield "lfs: true"

    def _wires(self) -> list[str]:
        server = self.plan.server
        wires = (server.wire if server.kind == "other" else None, self.plan.judge_wire)
        return [*dict.fromkeys(filter(None, wires))]

    def _keys(self) -> list[str]:
        of_vllm = ["VLLM_API_KEY"] * (self.plan.server.kind == "vllm")
        return [*of_vllm, *(PROVIDERS[wire].key_variables[0] for wire in self._wires())]

    def _addresses(self) -> list[str]:
        of_vllm = [_SERVER] * (self.plan.server.kind == "vllm")
        return [*of_vllm, *(PROVIDERS[wire].base_url_variables[0] for wire in self._wires())]


def installed_from() -> str | None:
    """As pip noted it (PEP 610), if anyone could install the very same from there."""
    with suppress(PackageNotFoundError, ValueError, KeyError):
        noted = json.loads(distribution("science-engine").read_text("direct_url.json") or "")
        if (url := urlsplit(noted["url"])).scheme != "https" or url.username or url.query:
            return None
        if vcs := noted.get("vcs_info"):
            source, fragment = f"{vcs['vcs']}+{noted['url']}@{vcs['commit_id']}", []
        else:
            source, fragment = noted["url"], [f"sha256={noted['archive_info']['hashes']['sha256']}"]
        fragment += [f"subdirectory={noted['subdirectory']}"] if "subdirectory" in noted else []
        return f"{source}#{'&'.join(fragment)}" if fragment else source
    return None


def _quoted(text: str) -> str:
    """For YAML. No quotes keep GitHub from working out an expression."""
    if "${{" in text or not text.isprintable():
        raise BadInput(f"{text!r} cannot stand in a workflow, so nothing was written: rename it")
    return json.dumps(text, ensure_ascii=False)
