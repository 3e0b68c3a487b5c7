"""What this install can do."""

from importlib.util import find_spec

from ledger_core.errors import BadInput

INSTALL_THE_MODEL = "in the project's clone, run pip install '.[embedded]'"


def lacks_for_the_embedded_model() -> list[str]:
    """The base install has neither. It imports nothing, since torch takes seconds."""
    return [package for package in ("torch", "transformers") if find_spec(package) is None]


def require_inspect() -> None:
    if find_spec("inspect_ai") is None:
        raise BadInput("this needs Inspect: in the project's clone, run pip install '.[inspect]'")
