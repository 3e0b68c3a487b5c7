"""What the processes in tests/store do. Each reports an append only after it has returned."""

import os
import random
import resource
import signal
import time

from ledger_core.chain.texts import PrivateText
from ledger_core.errors import Refused, StorageFailed
from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.store.mirror import Mirror
from ledger_core.store.writer import Writer
from tests.support.chains import CLAIM, NOTE, Notes


def append_for_ever(report, folder, seed):
    chance = random.Random(seed)
    report(None)
    with Writer(folder, Notes, create=True) as writer:
        while True:
            private = [PrivateText.hide("secret")] if chance.random() < 0.2 else []
            data = {"cites": [text.digest for text in private], "text": "x" * chance.choice([1, 1, 9000])}
            event = writer.append(NOTE, None, data, private=private, checkpoint=chance.random() < 0.5)
            report((event.seq, event.hash))


def die_while_publishing(report, folder, written):
    """Is killed after the store's commit, with `written` bytes of the line in the folder."""
    write_at = Mirror._write_at

    def die(path, offset, content):
        if path.suffix != ".jsonl":
            return write_at(path, offset, content)
        write_at(path, offset, content[:written])
        return os.kill(os.getpid(), signal.SIGKILL)

    writer = Writer(folder, Notes)
    Mirror._write_at = staticmethod(die)
    writer.append(NOTE, None, {"last": True})


def die_after_a_quick_append(report, folder, secret):
    report(Writer(folder, Notes).append(NOTE, None, {}, private=[secret], checkpoint=False).seq)
    os.kill(os.getpid(), signal.SIGKILL)


def append_with_others(report, folder, together, count):
    together.wait()
    with Writer(folder, Notes, create=True) as writer:
        together.wait()
        try:
            writer.append(CLAIM, "prize", {})
            report("won")
        except Refused as error:
            report(str(error))
        for number in range(count):
            report(writer.append(NOTE, None, {"pid": os.getpid()}, checkpoint=number % 5 == 0).hash)


def append_until_full(report, folder, room):
    """The kernel refuses any write past `room` bytes of a file, just as it does on a full disk."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        with Writer(folder, Notes) as writer:
            lock = writer.try_lock("run")
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
            while True:
                report(writer.append(NOTE, None, {"text": "x" * 3000}).hash)
    except StorageFailed as error:
        lock.leave_word(error.public_cause)
        report(error)


def hold_lock(report, folder):
    writer = Writer(folder, Notes)
    lock = writer.try_lock("run")
    if (child := os.fork()) == 0:
        time.sleep(60)
        os._exit(0)
    report((lock.is_held(), child))
    time.sleep(60)


def freeze_with_others(report, folder, together, freeze):
    with Writer(folder, Lifecycle) as writer:
        together.wait()
        try:
            writer.append("experiment.frozen/1", "race", freeze)
            report("won")
        except Refused as error:
            report(str(error))
