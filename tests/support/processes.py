"""Real processes that start at once, because a warm server forks them."""

import multiprocessing
import os

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.store_jobs", "eventsourcing.postgres"])


def start(job, *arguments):
    """Runs `job(report, *arguments)` in a process. Returns it, and the pipe that `report` writes to."""
    reports, sender = _context.Pipe(duplex=False)
    process = _context.Process(target=_run, args=(dict(os.environ), job, sender, arguments))
    process.start()
    sender.close()
    return process, reports


def all_reports(process, reports):
    received = []
    try:
        while True:
            assert reports.poll(120), "the process hangs"
            received.append(reports.recv())
    except EOFError:
        process.join()
    return received


def barrier(parties):
    return _context.Barrier(parties)


def _run(environment, job, sender, arguments):
    os.environ.clear()
    os.environ.update(environment)
    job(sender.send, *arguments)
