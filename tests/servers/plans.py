import json

from ledger_core import Dataset, Question, read_plan
from tests.support.simulated_vllm import MODEL

COMMIT = "0123456789abcdef0123456789abcdef01234567"
DATA = Dataset([Question("What is the value?", "1")])


def plan_for(model=MODEL, revision=COMMIT, kind="vllm", window=1024, generalist="previous", **more):
    return read_plan(
        {
            "name": "probe",
            "question": "Does the server count as we expect?",
            "grader": "numbers",
            "model": {"name": model, "revision": revision},
            "server": {"kind": kind},
            "agents": {"window": window},
            "corpus": {"seed": 1, "files": 2, "rows": 5, "questions": 1, "two_file_share": 0},
            "arms": [
                {"name": "G", "kind": "generalist", "cache": generalist},
                {"name": "S", "kind": "specialists", "cache": "everything"},
            ],
            "rule": {
                "cost": {"arm": "S", "baseline": "G", "pass_at_most": 0.5, "fail_above": 1},
                "no_quality_check": "Only counts are tested.",
                "no_isolation_check": "Only counts are tested.",
            },
            **more,
        }
    )


def recorded(ledger, kind):
    """The data of the published events of one type."""
    lines = b"".join(path.read_bytes() for path in sorted(ledger.folder.glob("*.jsonl"))).split(b"\n")[:-1]
    bodies = (json.loads(line)["body"] for line in lines)
    return [body["data"] for body in bodies if body["type"].partition("/")[0] == kind]


def by_name(identity):
    return {item.name: item for item in identity}
