"""What this install can do."""

from importlib.util import find_spec

INSTALL_THE_MODEL = "in the project's clone, run pip install '.[embedded]'"
INSTALL_INSPECT = "in the project's clone, run pip install '.[inspect]'"


def lacks_for_the_embedded_model() -> list[str]:
    """The base install has neither. It imports nothing, since torch takes seconds."""
    return [package for package in ("torch", "transformers") if find_spec(package) is None]
