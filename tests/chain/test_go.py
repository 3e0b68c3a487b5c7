"""Go's sumdb/note and sumdb/tlog, from Debian's golang-golang-x-mod-dev, accept what we write."""

import os
import subprocess
from pathlib import Path

import pytest

from ledger_core.chain.proof import prove
from ledger_core.store.writer import Writer
from tests.support.chains import NOTE, Notes

pytestmark = pytest.mark.real


def test_go_accepts_our_checkpoints_and_proofs_and_no_damaged_one(tmp_path):
    program = tmp_path / "check"
    offline = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": str(tmp_path / "cache")}
    source = Path(__file__).with_name("check_with_go.go")
    subprocess.run(["go", "build", "-o", program, source], env=os.environ | offline, check=True)

    folder, proofs = tmp_path / "ledger", {}
    with Writer(folder, Notes, create=True) as writer:
        key, other_key = writer.signer("writer"), writer.signer("owner")
        for size in range(2, 20):
            writer.append(NOTE, None, {"text": "é ✓"})
            for seq in range(size):
                proofs[seq, size] = tmp_path / f"{seq}-{size}.tlog-proof"
                proofs[seq, size].write_bytes(prove(folder, Notes(), seq).encode())

    def go(key, *paths):
        return subprocess.run([program, key, folder / "000000.jsonl", *paths], capture_output=True, text=True)

    done = go(key, *proofs.values())
    assert (done.returncode, done.stdout) == (0, "".join(f"{seq} {size}\n" for seq, size in proofs))
    assert go(other_key, proofs[3, 9]).returncode == 1
    proofs[3, 9].write_bytes(proofs[3, 9].read_bytes().replace(b"index 3", b"index 2"))
    assert "invalid transparency proof" in go(key, proofs[3, 9]).stderr
