"""`page`."""

import os
from typing import Annotated

import typer

from runner.cli.options import EVENTS, PathArgument


def page(
    path: PathArgument = EVENTS,
    port: Annotated[int | None, typer.Option(min=1, max=65535, show_default="8501, or the next free")] = None,
) -> None:
    """Serve the page on 127.0.0.1, and open it in a browser if there is one."""
    from streamlit.web import cli

    from ledger_core.page.settings import SCRIPT, STREAMLIT
    from ledger_core.reading.shipped import require_watchable

    require_watchable(path)
    os.environ["SCIENCE_ENGINE_EVENTS"] = str(path)
    settings = {**STREAMLIT, **({"server.port": port} if port else {})}
    cli.main(["run", str(SCRIPT), *(f"--{name}={value}" for name, value in settings.items())], "streamlit")
