"""vLLM and the embedded model, behind one interface."""

from runner.servers.opening import open_server

__all__ = ["open_server"]
