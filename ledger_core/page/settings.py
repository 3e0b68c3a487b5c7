"""Streamlit's settings, for `science-engine page`. A test holds .streamlit/config.toml to them."""

from pathlib import Path

SCRIPT = Path(__file__).parent / "script" / "page_script.py"

STREAMLIT: dict[str, str | bool | float] = {
    # Turns off the browser's cache of messages. A request lists what the browser holds, and the reply refers
    # to that; but an earlier run that ends in between evicts it, and the miss closes the connection for good.
    "global.minCachedMessageSize": 1e15,
    # A list's two pagers set each other, and a pager always has a default.
    "global.disableWidgetStateDuplicationWarning": True,
    "browser.gatherUsageStats": False,
    "server.address": "127.0.0.1",
    "server.showEmailPrompt": False,
    "server.fileWatcherType": "none",
    "runner.magicEnabled": False,
    "client.toolbarMode": "minimal",
    "client.showErrorDetails": "none",
    "client.showErrorLinks": "false",
    "theme.baseRadius": "3px",
    "theme.light.primaryColor": "#1f6399",
    "theme.light.backgroundColor": "#fdfcf9",
    "theme.light.secondaryBackgroundColor": "#f3f1ea",
    "theme.light.textColor": "#1f2124",
    "theme.dark.primaryColor": "#5aa5dd",
    "theme.dark.backgroundColor": "#16181b",
    "theme.dark.secondaryBackgroundColor": "#23262b",
    "theme.dark.textColor": "#e6e4df",
}
