"""Runs a command, and prints its seconds and its peak memory in MB.

A process starts with its parent's peak, so the parent must be as small as this one.
"""

import os
import subprocess
import sys
import time


def main(command: list[str]) -> int:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    unit = 1 if sys.platform == "darwin" else 1024
    print(time.perf_counter() - start, usage.ru_maxrss * unit // 10**6)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
