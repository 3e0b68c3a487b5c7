"""Finds credentials in what is about to be signed, since a signed line cannot be taken back."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.alias_generators import to_snake

from ledger_core.errors import BadInput
from ledger_core.inputs.system_file import system_text
from ledger_core.schema.plan import Plan
from ledger_core.subprocess import KEY_PREFIX

_Steps = tuple[str | int, ...]
"""The keys and positions that lead to a text of a plan."""

SHORTEST_KEY = 12
"""What is shorter, such as EMPTY or ollama, is a placeholder, which a text may hold by chance."""
_AS_JSON = ("params", "task_args")
_INSTEAD = {
    "task_args": "Have the task read it from an environment variable",
    "command": "Put it in an environment variable, which the command inherits",
    "params": "Leave it out: the key comes from the provider's variable, such as OPENAI_API_KEY",
    "tool_hosts": "Name only the host, and give the agent the rest in an environment variable",
}
_INSTEAD_IN_A_TEXT = "Take it out. If it is made up, put EXAMPLE in it"

_SHAPES = {
    "an API key": r"sk-(?=[\w-]{20})[\w-]{0,200}?[A-Za-z0-9]{16}"
    r"|(gsk_|hf_|r8_|xai-|pplx-|csk-|[sr]k_live_)[A-Za-z0-9]{24}|nvapi-[\w-]{40}",
    "a Google key": r"AIza[\w-]{35}|ya29\.[\w.-]{30}",
    "an AWS key": r"A[KS]IA[A-Z0-9]{16}\b|ABSK[A-Za-z0-9+/]{60}",
    "a token": r"gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40}|glpat-[\w-]{20}|xox[abprs]-[0-9][\w-]{20}"
    r"|eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10}|Bearer (?=[\w.-]{0,40}[0-9])[\w.~+/-]{20}",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s++[\w+/]{20}|PRIVATE\+KEY\+\S{1,128}\+\S{44}",
    "a ledger's exported keys": rf"{KEY_PREFIX}[\w-]{{20}}",
}

# Names are matched in snake case, by their last words: so `api_key_file` and `max_tokens` are neither.
_SECRET_NAME = re.compile(
    r"((api|access|secret|private|auth|subscription|account|master|license)_?keys?|pass(word|wd|phrase)"
    r"|secret|token|authorization|bearer|cookie|credentials?)$"
)
_DOUBTFUL_NAME = re.compile(r"(key|(^|_)(auth|pass|pwd|pat|sig|signature))$")
"""A credential's, if its value looks random."""
_INNOCENT_NAME = re.compile(
    r"^(no|use|ask|skip|show|require)_"
    r"|(^|_)([be]os|eot|pad|unk|sep|cls|mask|stop|start|end|first|last|next|max|min|per|special|think"
    r"|image|page|continuation)_token$"
    r"|(cache|idempotency|public|primary|partition|sort|routing|object)_key$"
)
_RANDOM = re.compile(r"(?=.{0,40}[0-9])(?=.{0,40}[A-Za-z])[\w+/=%-]*?[A-Za-z0-9]{16}")
_STANDS_FOR_ONE = re.compile(
    r"""(Bearer|Basic|Token)?\ ?(
        (\$[({A-Za-z_] | [`<{@] | %\w+%).*                  # a variable, or a blank to fill in
      | (env:|os\.environ|process\.env|[a-z_.]+[(\[)]).*    # code that fetches it
      | (\.\.?|~)/.* | /[a-z0-9_./-]+ | .*\.(json|txt|pem|env|toml|ya?ml)
      | --.* | [01*.]{0,3} | \*+ | (?i:true|false|yes|no|none|null|empty|dummy|unused|your[_-].*)
    )""",
    re.VERBOSE,
)
_MADE_UP = re.compile("EXAMPLE|xxxxx|XXXXX")

_VALUE = r"""(?P<value>(?:(?:Bearer|Basic|Token) )?[^\s"'&]{1,500})"""
_NAME = r"(?P<name>[A-Za-z][\w.-]{0,100}+)"
_IN_A_URL = re.compile(rf"[?&#;]{_NAME}=(?={_VALUE})")
_IN_A_COMMAND = [
    re.compile(rf"(?<![\w.-]){form}", re.MULTILINE)
    for form in (
        rf"""-{{0,2}}{_NAME}=(?=["']?{_VALUE})""",
        rf"""--?{_NAME}\s++(?=["']?{_VALUE})""",
        rf"""{_NAME}["']? *+[=:] *+(?=["']{_VALUE})""",  # as in code, or JSON
        rf"""{_NAME}: *+(?={_VALUE}(["';]|$))""",  # a header
    )
]
_LOGIN = re.compile(r"://(?!user(name)?:pass(word)?@)(?P<user>[^\s/:@?#]*+)(:(?P<password>[^\s/@]*+))?@")
_CURLS_LOGIN = re.compile(r"""\bcurl\s(?s:.{0,2000}?)(?<!\S)(-u|--user)\s*+["']?[^\s:]++:""" + _VALUE)
_LOGIN_OF_A_HOST = re.compile(r"(\w+://)?+([^/]*|[^/:]*:(?![0-9]+/).*)@")


def credentials_in(plan: Plan, folder: Path) -> Iterator[str]:
    """For each, its place and what to do instead. None repeats the credential."""
    keys = _keys_in_the_environment()
    for path, text in (*_texts(plan), *_system_files(plan, folder)):
        part = next((step for step in path if step in _INSTEAD), None)
        if what := next(_in_any_text(text, keys), None) or next(_by_its_place(text, part, path), None):
            yield _complaint(_place(path, keys), what, _INSTEAD.get(str(part), _INSTEAD_IN_A_TEXT))


def require_no_credential(text: str, place: str) -> None:
    """For a text beside the plan, such as a note."""
    for what in _in_any_text(text, _keys_in_the_environment()):
        raise BadInput(_complaint(place, what, _INSTEAD_IN_A_TEXT))


def _complaint(place: str, what: str, instead: str) -> str:
    return f"{place}: holds {what}, which would be signed into the ledger for good. {instead}"


def _texts(plan: Plan) -> Iterator[tuple[_Steps, str]]:
    """A command is one text, with a word on each line."""
    left: list[tuple[_Steps, Any]] = [((), plan)]
    while left:
        path, value = left.pop()
        if isinstance(value, BaseModel):
            fields = dict(value)
            fields |= {key: json.loads(fields[key]) for key in _AS_JSON if isinstance(fields.get(key), str)}
            left += [((*path, key), each) for key, each in reversed(fields.items())]
        elif isinstance(value, dict):
            yield from (((*path, ""), key) for key in value)
            left += [((*path, key), each) for key, each in reversed(value.items())]
        elif isinstance(value, list) and path[-1] == "command":
            yield path, "\n".join(map(str, value))
        elif isinstance(value, list):
            left += reversed([((*path, number), each) for number, each in enumerate(value, 1)])
        elif isinstance(value, str):
            yield path, value


def _system_files(plan: Plan, folder: Path) -> Iterator[tuple[_Steps, str]]:
    for number, arm in enumerate(plan.arms, 1):
        with suppress(BadInput, OSError):  # One that cannot be read is refused when it is needed.
            if arm.system_file and (arm.git_ref or (folder / arm.system_file).is_file()):
                yield ("arms", number, "system_file"), system_text(arm, folder)


def _place(path: _Steps, keys: Mapping[str, str]) -> str:
    """It stops before a key that is unfit to print."""
    place = ""
    for step in path:
        if isinstance(step, str) and (
            not re.fullmatch(r"[\w-]{1,40}", step) or any(_in_any_text(step, keys))
        ):
            break
        place += f"[{step}]" if isinstance(step, int) else f".{step}"
    return place.removeprefix(".")


def _keys_in_the_environment() -> dict[str, str]:
    values = {name: value.strip() for name, value in os.environ.items()}
    return {name: key for name, key in values.items() if len(key) >= SHORTEST_KEY and _is_secret(name, key)}


def _in_any_text(text: str, keys: Mapping[str, str]) -> Iterator[str]:
    yield from (f"the value of {name}" for name, key in keys.items() if key in text)
    for kind, shape in _SHAPES.items():
        for found in re.finditer(rf"(?<![A-Za-z0-9])({shape})[\w-]*+", text):
            if not _MADE_UP.search(found[0]):
                yield f"what looks like {kind}"
    for login in _LOGIN.finditer(text):
        if _is_secret("password", login["password"] or "") or _is_secret("key", login["user"]):
            yield "a URL with a password or a token"
    for url in re.finditer(r"://\S++", text):
        if any(_is_secret(*each.group("name", "value")) for each in _IN_A_URL.finditer(url[0])):
            yield "a URL with a password or a token"


def _by_its_place(text: str, part: str | int | None, path: _Steps) -> Iterator[str]:
    """What would be innocent in a prompt."""
    names = [step for step in path if isinstance(step, str)]
    if part in _AS_JSON and (_is_secret(names[-1], text) or re.fullmatch(r"Bearer [\w.~+/=-]{8,}", text)):
        yield "a credential"
    if part == "tool_hosts" and _LOGIN_OF_A_HOST.match(text):
        yield "a login"
    if part in ("command", "tool_hosts") or any("header" in name.lower() for name in names):
        for setting in (found for form in _IN_A_COMMAND for found in form.finditer(text)):
            if _is_secret(setting["name"], setting["value"]):
                yield f"a credential, as {setting['name']}"
        if any(_is_secret("password", login["value"]) for login in _CURLS_LOGIN.finditer(text)):
            yield "a password for curl"


def _is_secret(name: str, value: str) -> bool:
    name = re.sub(r"[\W_]+", "_", to_snake(name[-100:])).strip("_0123456789")
    if _INNOCENT_NAME.search(name) or _STANDS_FOR_ONE.fullmatch(value) or _MADE_UP.search(value):
        return False
    return bool(_SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and _RANDOM.match(value)))
