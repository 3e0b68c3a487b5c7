"""What programs can be written against, as plain values: names, parameters, flags and `--json` keys."""

import dataclasses
import inspect

from pydantic import BaseModel


def parameters(function):
    """In order. `*` marks one that is keyword-only, and `=` one that has a default."""
    return [
        "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def members(cls):
    """Each public attribute, with its parameters if it can be called."""
    if issubclass(cls, BaseModel):
        fields = list(cls.model_fields)
    else:
        fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    found = dict.fromkeys(fields)
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("ledger_core"):
            for name, value in vars(base).items():
                if not name.startswith(("_", "model_config")):
                    found[name] = parameters(value) if inspect.isfunction(value) else None
    return found


def flags(command, words=()):
    """For each verb, its options and then its arguments in order."""
    if hasattr(command, "commands"):
        return {
            verb: found
            for name, inner in command.commands.items()
            for verb, found in flags(inner, (*words, name)).items()
        }
    options = [each for each in command.params if each.param_type_name == "option"]
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    return {
        " ".join(words): {
            "options": sorted(flag for each in options for flag in (*each.opts, *each.secondary_opts)),
            "arguments": ["required" if each.required else "optional" for each in arguments],
        }
    }


def keys(document, path=""):
    """The path of every key in a JSON document."""
    if isinstance(document, list):
        return {key for each in document for key in keys(each, f"{path}[]")}
    if isinstance(document, dict):
        return {
            key
            for name, each in document.items()
            for key in (f"{path}.{name}", *keys(each, f"{path}.{name}"))
        }
    return set()
