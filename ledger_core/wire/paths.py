"""What a request's path says."""

from urllib.parse import unquote


def route(path: str) -> str:
    """The path as a server matches it: decoded, with no query or trailing slash."""
    return "/" + unquote(path.partition("?")[0]).strip("/")


def model_in(path: str) -> str | None:
    """From Google's `/models/NAME:verb`, and `/tunedModels/NAME:verb` or `/endpoints/NAME:verb`."""
    resource = route(path).rpartition(":")[0]
    _, found, name = resource.rpartition("/models/")
    return (name if found else "/".join(resource.split("/")[-2:])) or None
