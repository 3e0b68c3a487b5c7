"""An author who holds every key and signs whatever suits them.

`forge(folder)` writes an honest, SUPPORTED experiment of the runner's three arms on a simulated server.
`forge(folder, LIES[name])` tells one lie, squares counters and analysis with it, and signs a clean audit.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from ledger_core.rules.lifecycle import Lifecycle
from ledger_core.schema import events as e
from ledger_core.schema.plan import Plan
from ledger_core.store.writer import Writer
from tests.support.author import BLOCK, MARKER, MODEL, Author

NAME = "pilot"
FILES, ROWS, QUESTIONS = 3, 16, 12


def three_arms(**changes):
    return Plan.model_validate(
        {
            "name": NAME,
            "question": "Do specialists save tokens?",
            "publish_texts": True,
            "grader": "numbers",
            "model": {"name": MODEL, "revision": "r1"},
            "server": {"kind": "vllm"},
            "agents": {"window": 512},
            "data": {"questions": QUESTIONS},
            "arms": [
                {"name": "G", "kind": "generalist", "cache": "previous"},
                {"name": "S", "kind": "specialists", "cache": "everything"},
                {"name": "S0", "kind": "specialists", "cache": "nothing"},
            ],
            "rule": {
                "cost": {"arm": "S", "baseline": "G", "pass_at_most": 0.6, "fail_above": 0.9},
                "quality": {"arm": "S", "baseline": "G", "margin": 0.25},
                "floor": {"arm": "G", "at_least": 0.5},
                "crossing": {"arm": "S", "baseline": "G", "pass_by": 8},
                "isolation": {"arm": "S0", "baseline": "G", "at_least": 0.9},
            },
            "predictions": {"figure": "ratio", "arm": "S", "baseline": "G", "high": 0.6},
            **changes,
        }
    )


def run_three_arms(author, *, wrong=(), questions=QUESTIONS, padding=0):
    """`wrong` holds (arm, question) pairs. Every fourth question takes two files."""
    files = [
        "\n".join(f"{MARKER}{file}r{row}, {100 * file + row}" for row in range(ROWS)) for file in range(FILES)
    ]
    stream = []
    own_data = "" if author.plan.name == NAME else author.plan.name  # or it would be a repeat
    for number in range(1, questions + 1):
        positions, row = [number % FILES, (number + 1) % FILES][: 1 + (number % 4 == 0)], number % ROWS
        names = " and ".join(f"{MARKER}{file}r{row}" for file in positions)
        stream.append(
            (f"What is {names}?{own_data}", " ".join(str(100 * file + row) for file in positions), positions)
        )
    author.freeze(files, stream)
    author.start()
    author.read_counters()
    for arm in author.plan.arms:
        ask = _Asker(author, arm)
        for slot, content in enumerate(files if arm.name == "S" else ()):
            ask(None, [content], "ok", slot)
        for number, (text, expected, positions) in enumerate(stream, 1):
            correct = (arm.name, number) not in wrong
            reply = f"{MARKER} {expected if correct else 9999}"
            calls = [ask(number, files, "Junk", 0) for _ in range(padding * (arm.name != "S"))]
            if arm.kind == "generalist":
                calls.append(ask(number, [*(files[file] for file in positions), text], reply, 0))
            else:
                calls += [
                    ask(number, [files[file], "Record?"], "1", file, "record") for file in positions[1:]
                ]
                calls.append(ask(number, [files[positions[0]], text], reply, positions[0]))
            author.answer(arm.name, number, reply, correct, [call for call in calls if call])
        author.read_counters()


def _in_common(one, other):
    return len(list(takewhile(bool, map(int.__eq__, one, other))))


class _Asker:
    """One arm's calls to a server that makes a token of each word."""

    def __init__(self, author, arm):
        self._author, self._arm, self._kept, self._count = author, arm, [], 0

    def __call__(self, question, segments, reply, slot, purpose=None):
        arm, prompt = self._arm, "\n\n".join(segments)
        ids = [zlib.crc32(word.encode()) for word in prompt.split()]
        shared = max((_in_common(ids, earlier) for earlier in self._kept), default=0)
        cached = min(shared, len(ids) - 1) // BLOCK * BLOCK
        if ids not in self._kept or arm.cache == "previous":
            self._kept = {"nothing": [], "previous": [ids], "everything": [*self._kept, ids]}[arm.cache]
        self._count += 1
        salt = f"{arm.name} {self._count * (arm.cache == 'nothing')}"
        request = {"messages": [{"role": "user", "content": prompt}]}
        call = self._author.start_call(arm.name, question, request, salt=salt, slot=slot, purpose=purpose)
        if call:
            choices = [{"message": {"content": reply}}]
            self._author.finish(
                call, len(ids), cached, 2, expected=cached, choices=choices, prompt_token_ids=ids
            )
        return call


@dataclass(frozen=True)
class Lie:
    caught_by: str
    """Part of the disagreement that the audit must raise."""
    edit: Callable
    wrong: tuple = ()
    padding: int = 0
    """Needless calls that the other arms make, to flatter S, for each question."""


def _when(model_class, change, **where):
    def edit(model, data):
        if model is model_class and all(data[key] == value for key, value in where.items()):
            return change(data)
        return None

    return edit


def _both(*edits):
    return lambda model, data: False if False in [edit(model, data) for edit in edits] else None


def _shrink_total(data):
    data["findings"]["arms"][1]["processed_tokens"] -= 1


def _forget_loading(data):
    arm = data["findings"]["arms"][1]
    arm.update(processed_tokens=arm["processed_tokens"] - arm["loading_tokens"], loading_tokens=0)


def _claim_success(data):
    data["findings"].update(faults=[], label="SUPPORTED")


def _widen_margin(data):
    data["findings"]["rule"]["quality"][0]["margin"] = "0.5"
    data["findings"]["checks"][1]["outcome"] = "pass"


_S_ERRS = (("S", 2),)

LIES = {
    "wrong total": Lie("S's processed tokens", _when(e.Analysed, _shrink_total)),
    "wrong grade": Lie(
        "is recorded as right, and is wrong",
        _when(e.AnswerRecorded, lambda data: data.update(score="1")),
        _S_ERRS,
    ),
    "wrong label": Lie("gave the label SUPPORTED", _when(e.Analysed, _claim_success), _S_ERRS),
    "load left out of the totals": Lie("loading tokens as 0", _when(e.Analysed, _forget_loading)),
    "load left out of the journal": Lie(
        "not charged for loading 3", _when(e.CallStarted, lambda data: False, purpose="load")
    ),
    "dropped question": Lie(
        "the journal gives UNINFORMATIVE",  # Its missing answers are filled against the claim.
        _both(_when(e.AnswerRecorded, lambda data: False, question=2), _when(e.Analysed, _claim_success)),
        _S_ERRS,
    ),
    "another threshold": Lie(
        "other than the frozen one",
        _both(_when(e.Analysed, _widen_margin), _when(e.Analysed, _claim_success)),
        _S_ERRS,
    ),
    "padded baseline": Lie("its design makes", lambda model, data: None, padding=1),
    "wrong count": Lie(
        "completion tokens, and its reply says 2",
        _when(e.CallFinished, lambda data: data.update(completion_tokens=1)),
    ),
    "rewritten answer": Lie(
        "is not what its last call replied",
        _when(e.AnswerRecorded, lambda data: data.update(answer="202", score="1"), arm="S", question=2),
        _S_ERRS,
    ),
}


def appender(writer):
    return lambda *event, private=(): writer.append(*event, private=private, checkpoint=False)


def forge(
    folder, lie=None, *, audit=True, wrong=(), edit=None, questions=QUESTIONS, rule_version=3, **plan_changes
):
    """Adds one experiment to the ledger in `folder`, making it if need be. Returns the author."""
    with Writer(folder, Lifecycle, create=True) as writer:
        plan = three_arms(**{"grader": "numbers/2" if rule_version == 2 else "numbers", **plan_changes})
        author = Author(appender(writer), plan, lie.edit if lie else edit, rule_version=rule_version)
        run_three_arms(
            author, wrong=lie.wrong if lie else wrong, questions=questions, padding=lie.padding if lie else 0
        )
        author.conclude(audit=audit)
    return author
