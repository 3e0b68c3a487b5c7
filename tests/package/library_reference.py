"""Writes docs/library-reference.md from the docstrings: `python -m tests.package.library_reference`.

A docstring is Markdown, with sections such as `Args:`, `Raises:`, `Attributes:` and `Example:`.
"""

import ast
import inspect
import re
import textwrap
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import get_type_hints

import ledger_core

PAGE = Path(__file__).parents[2] / "docs" / "library-reference.md"
OPENING = """# The library's reference

<!-- Made from the docstrings by `python -m tests.package.library_reference`. Edit those. -->

Import every name from `ledger_core` itself. What is not on this page may change in any release.
[The library](library.md) is the place to start. The examples here use its `plan.toml`, `questions.csv`
and `agents.py`, and those that read results follow its run.
"""
JOBS = {
    "Record an experiment": ("Ledger Experiment Run Call Usage Verdict Findings ArmTotals", ""),
    "Read results": (
        "read_experiment PublishedExperiment calls_frame answers_frame experiments_frame",
        "Each function verifies the ledgers and audits their runs first. None needs a key.",
    ),
    "Plans and questions": (
        "read_plan plan_toml Plan Arm read_questions questions_of Question Dataset DataFile",
        "[The plan](plan.md) explains each key, and [question files](questions.md) each column.",
    ),
    "Intervals": (
        "score_interval ratio_interval paired_interval",
        "[Statistics](formats/statistics.md) defines them.",
    ),
    "Gate a checkout": ("Checkout Series", "[The gate](ci.md) is built on these."),
    "Watch and test a server": (
        "Monitor VllmMonitor IdentityItem Counters Endpoint Preflight hash_files",
        "You need these only to teach the recorder about a server of your own.",
    ),
    "Estimate the specialists": (
        "estimate Estimate find_calibration Calibration FileSize Prices read_files read_pasted PastedFile "
        "Agents Corpus",
        "These serve [the specialists' experiment](specialists.md).",
    ),
    "Errors": ("LedgerError BadInput NeedsNewerRelease Refused Paused StorageFailed RunBroken", ""),
}
ONLY = {
    "Plan": "models inspect_task price_of",
    "Question": "targets",
    "Dataset": "",
    "Usage": "",
    "Prices": "",
    "Checkout": "afresh",
    "Endpoint": "of",
    "VllmMonitor": "identity counters endpoint",
    "Estimate": "measure curves rival pays_off_from conclusion verdicts lines as_json",
}
"""The other methods of these classes serve the package itself."""
CONSTRUCTED = "Ledger Checkout Series VllmMonitor Question Dataset DataFile Usage FileSize Prices"
"""The classes that a user calls. A function or a method returns the others."""
OF_RELEASED_FILES = {
    "Agents": "The plan's `[agents]`: the context window, reply length and instructions of the specialists.",
    "Corpus": "The plan's `[corpus]`: the shape of generated files and questions.",
    "Counters": "A server's running totals. The audit compares their growth with the recorded calls.",
    "IdentityItem": "One fact about the model, server, data or code that a freeze fixes. Its `basis` "
    "says whether it was hashed, or only claimed.",
}
"""Their files hold released formats, and are never edited."""


def readable(hint):
    text = hint.__name__ if isinstance(hint, type) and hint is not type(None) else str(hint)
    text = re.sub(r"typing\.Literal\[(?:[^],]+, ){8}[^]]+\]", "str", text)  # Too many values to list.
    text = re.sub(r"<class '([\w.]+)'>", r"\1", text).replace("NoneType", "None").replace("'", '"')
    text = re.sub(r"\b(?!httpx\.|pd\.)(?:[a-z_][a-z_0-9]*\.)+(?=[A-Za-z])", "", text)
    return re.sub(r"Optional\[((?:[^][]|\[[^][]*\])+)\]", r"\1 | None", text)


def signature(name, function):
    found, words = inspect.signature(function), []
    for each in found.parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if each.name not in ("self", "cls"):
            default = "" if each.default is each.empty else f" = {each.default!r}".replace("'", '"')
            stars = "**" * (each.kind is each.VAR_KEYWORD)
            words.append(f"{stars}{each.name}: {readable(each.annotation)}{default}")
    result = readable(found.return_annotation)
    if hasattr(function, "__wrapped__"):
        result = result.replace("Iterator[", "ContextManager[")
    start = f"{'async ' * inspect.iscoroutinefunction(function)}{name}("
    end = ")" if function.__name__ == "__init__" else f") -> {result}"
    if len(line := f"{start}{', '.join(words)}{end}") > 90:
        line = "\n".join([start, *(f"    {word}," for word in words), end])
    return f"```python\n{line}\n```"


def sections(docstring):
    """By heading. The text before the first has the heading ""."""
    parts = re.split(r"(?m)^([A-Z][a-z]+):\n(?=    )", docstring)
    pairs = zip(["", *parts[1::2]], parts[::2], strict=True)
    return {title: textwrap.dedent(text).strip() for title, text in pairs}


def items(section):
    return dict(item.split(": ", 1) for item in re.sub(r"\n +", " ", section).splitlines())


def described(docstring):
    for title, text in sections(docstring).items():
        if title == "Example":
            yield f"Example:\n\n```{'pycon' if text.startswith('>>>') else 'python'}\n{text}\n```"
        elif title in ("Args", "Raises", "Columns"):
            opening = {"Args": "", "Raises": "Raises:\n\n", "Columns": "Its columns:\n\n"}[title]
            listed = (f"- `{names.replace(', ', '`, `')}`: {said}" for names, said in items(text).items())
            yield opening + "\n".join(listed)
        elif title != "Attributes":
            yield text


def fields(owner):
    """Each with the string that follows it in the source, or with its line under `Attributes:`."""
    said = {}
    for base in reversed(ours(owner)):
        for field, after in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                said[field.target.id] = " ".join(after.value.value.split())
    attributes = items(sections(docstring_of(owner)).get("Attributes", ""))
    models = getattr(owner, "model_fields", None) or getattr(owner, "__dataclass_fields__", ())
    if not models:
        listed = [f"- `{name}`: {words}" for name, words in attributes.items()]
        return "\n".join(["Attributes:\n", *listed]) if listed else ""
    said, hints = said | attributes, {name: readable(hint) for name, hint in get_type_hints(owner).items()}
    listed = [f"- `{name}: {hints[name]}`. {said[name]}" for name in models if name in said]
    if plain := ", ".join(f"`{name}: {hints[name]}`" for name in models if name not in said):
        listed.insert(0, f"- {plain}.")
    return "Fields:\n\n" + "\n".join(listed)


def ours(owner):
    return [base for base in owner.__mro__ if base.__module__.startswith("ledger_core")]


def docstring_of(owner):
    """As it is written: a dataclass makes one up, and a class may inherit one."""
    written = ast.get_docstring(ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0])
    return OF_RELEASED_FILES.get(owner.__name__) or written or ""


def members(owner):
    """Its public methods and properties, as (name, function, whether it is a property)."""
    found = {name: each for base in reversed(ours(owner)) for name, each in vars(base).items()}
    for name in ONLY[owner.__name__].split() if owner.__name__ in ONLY else found:
        each = found[name]
        function = (
            getattr(each, "fget", None) or getattr(each, "func", None) or getattr(each, "__func__", each)
        )
        if inspect.isfunction(function) and not name.startswith(("_", "model_post")):
            yield name, function, isinstance(each, property | cached_property)


def entry(name):
    owner = getattr(ledger_core, name)
    yield f"### {name}"
    if inspect.isfunction(owner):
        yield from [signature(name, owner), *described(docstring_of(owner))]
        return
    if name in CONSTRUCTED.split():
        yield signature(name, owner.__init__)
    yield from [*described(docstring_of(owner)), fields(owner)]
    for member, function, is_property in members(owner):
        yield f"#### {name}.{member}"
        result = readable(inspect.signature(function).return_annotation)
        yield f"```python\n{member}: {result}\n```" if is_property else signature(member, function)
        yield from described(docstring_of(function))


def link(name):
    """A second heading with the same letters, as `Estimate` after `estimate`, gets a number."""
    return f"[`{name}`](#{name.lower()}{'-1' * (name == 'Estimate')})"


def page():
    parts = [OPENING.strip(), "| To | Use |\n|---|---|"]
    for job, (names, _) in JOBS.items():
        parts[-1] += f"\n| {job} | {', '.join(map(link, names.split()))} |"
    for job, (names, words) in JOBS.items():
        parts += [f"## {job}", words, *(part for name in names.split() for part in entry(name))]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
