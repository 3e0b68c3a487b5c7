"""The command, killed as it is about to send one call: `python -m tests.support.killed_runner CALL WORDS...`.

A real server cannot be held, and a kill from outside lands wherever the machine's load puts it.
"""

import os
import signal
import sys
from itertools import count

import httpx

from runner.cli.app import main


def die_before(fatal_call):
    send, calls = httpx.HTTPTransport.handle_request, count(1)

    def send_or_die(transport, request):
        if request.url.path.endswith("/chat/completions") and next(calls) == fatal_call:
            os.kill(os.getpid(), signal.SIGKILL)
        return send(transport, request)

    httpx.HTTPTransport.handle_request = send_or_die


if __name__ == "__main__":
    die_before(int(sys.argv.pop(1)))
    main("science-engine")
