"""An author who holds every key and signs whatever suits them.

`forge(folder)` writes an honest, SUPPORTED experiment of the runner's three arms on a simulated server.
`forge(folder, LIES[name])` tells one lie, squares counters and analysis with it, and signs a clean audit.
"""

import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from ledger_core.chain.canonical import canonical
from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.experiment.analysis import Analysis
from ledger_core.experiment.lifecycle import Lifecycle
from ledger_core.experiment.models import events as e
from ledger_core.experiment.models.plan import Plan
from ledger_core.store.writer import Writer

NAME = "pilot"
MODEL = "simulated/model"
MARKER = "xyzzy"
"""In every file, question and answer."""
BLOCK, FILES, ROWS, QUESTIONS = 4, 3, 16, 12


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
                "quality": {"arm": "S", "baseline": "G", "margin": 0.2},
                "floor": {"arm": "G", "at_least": 0.5},
                "crossing": {"arm": "S", "baseline": "G", "pass_by": 8},
                "isolation": {"arm": "S0", "baseline": "G", "at_least": 0.9},
            },
            "predictions": {"figure": "ratio", "arm": "S", "baseline": "G", "high": 0.6},
            **changes,
        }
    )


class Author:
    """`edit(model, data)` may change each event's data before it is signed, or return False to drop it."""

    def __init__(self, append, plan, edit=None):
        self.plan, self._append, self._edit = plan, append, edit or (lambda model, data: None)
        self.hidden, self._quotes, self._analysis = [], [], None
        self.counters = dict.fromkeys(("prompt_tokens", "cached_tokens", "completion_tokens", "requests"), 0)

    def sign(self, model_class, /, **data):
        if self._edit(model_class, data) is False:
            return None
        already_hidden = len(self.hidden)
        for key in ("request", "reply", "answer"):
            if isinstance(data.get(key), str):
                data[key] = self.text(data[key])
        event = self._append(model_class.TYPE, self.plan.name, data, private=self.hidden[already_hidden:])
        if self._analysis:
            self._analysis.add(event.seq, model_class.model_validate(data))
        if model_class is e.CallFinished:
            for figure in self.counters:
                self.counters[figure] += data.get(figure, 1) or 0
        return event

    def text(self, text):
        if not self.plan.publish_texts:
            self.hidden.append(PrivateText.hide(text))
            return [{"hmac": self.hidden[-1].digest}]
        for quote in self._quotes:
            before, found, after = text.partition(quote)
            if found:
                return [before, {"sha256": sha256_hex(quote)}, after]
        return [text]

    def freeze(self, files, questions):
        """`questions` are (text, expected, positions of files)."""
        plan = self.plan.model_dump()
        self.sign(e.Preregistered, plan=plan)
        data = {
            "files": [
                {
                    "name": self.text(f"{MARKER}-{position}"),
                    "content": self.text(content),
                    "rows": content.count("\n") + 1,
                    "bytes": len(content.encode()),
                }
                for position, content in enumerate(files)
            ],
            "questions": [
                {"text": self.text(text), "expected": self.text(expected), "files": positions}
                for text, expected, positions in questions
            ],
            "seed": None,
        }
        digests = {
            f"file {number}": sha256_hex(content) if self.plan.publish_texts else file["content"][0]["hmac"]
            for number, (file, content) in enumerate(zip(data["files"], files, strict=True), 1)
        }
        digests["questions"] = _digest([question["text"] for question in data["questions"]])
        digests["expected answers"] = _digest([question["expected"] for question in data["questions"]])
        self._edit(e.DataRecorded, data)
        recorded = self._append(e.DataRecorded.TYPE, self.plan.name, data, private=list(self.hidden))
        stated = {
            "model": {"name": self.plan.model.name, "revision": self.plan.model.revision},
            "server": {"kind": self.plan.server.kind, "block size": str(BLOCK), "cache keeps": "everything"},
            "data": digests,
        }
        self.identity = [
            {
                "subject": subject,
                "name": name,
                "value": value,
                "basis": "hashed" if subject == "data" else "claimed",
            }
            for subject, items in stated.items()
            for name, value in items.items()
            if value is not None
        ]
        for content in files if self.plan.publish_texts else ():
            self._quotes.append(json.dumps(content)[1:-1])
            self.sign(e.TextRecorded, text=self._quotes[-1])
        self._questions = len(questions)
        arms = [[arm.kind, arm.cache, arm.name * (arm.kind == "own")] for arm in self.plan.arms]
        self.frozen = self.sign(
            e.Frozen,
            plan_sha256=_digest(plan),
            data=recorded.seq,
            design=[_digest([sorted(arms), sorted(files), sorted(list(each[:2]) for each in questions)])],
            identity=self.identity,
            notes=[],
        )

    def start(self):
        frozen = e.Frozen.model_validate(self.frozen.data)
        self._analysis = Analysis(self.plan, self._questions, frozen.identity)
        self.sign(e.RunStarted, identity=self.identity)

    def start_call(self, arm, question, request, *, salt=None, slot=0, purpose=None, model=MODEL):
        started = self.sign(
            e.CallStarted,
            arm=arm,
            slot=slot,
            question=question,
            purpose=purpose or ("question" if question else "load"),
            model=model,
            salt_sha256=salt and sha256_hex(salt),
            request=json.dumps({"model": model, "cache_salt": salt, **request}),
        )
        return started and started.seq

    def finish(
        self, call, prompt, cached, completion, *, expected=None, model=MODEL, microseconds=1000, **reply
    ):
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        self.sign(
            e.CallFinished,
            call=call,
            reply=json.dumps({"model": model, "usage": usage, **reply}),
            model=model,
            prompt_tokens=prompt,
            cached_tokens=cached,
            completion_tokens=completion,
            counted_by="reply",
            expected_cached_tokens=expected,
            microseconds=microseconds,
        )

    def fail(self, call, outcome, status=None, reply=None):
        self.sign(
            e.CallFailed,
            call=call,
            outcome=outcome,
            cause="busy",
            status=status,
            reply=reply,
            microseconds=700,
        )

    def answer(self, arm, question, text, correct, calls, raised=False):
        self.sign(
            e.AnswerRecorded,
            arm=arm,
            question=question,
            answer=text,
            raised=raised,
            correct=correct,
            calls=calls,
        )

    def read_counters(self):
        self.sign(
            e.CountersRead, arm=None, counters={**self.counters, "preemptions": 0, "process_start": "1"}
        )

    def conclude(self, *, audit=True):
        self.sign(e.RunEnded, fault=None, identity=self.identity)
        analysis, self._analysis = self._analysis, None
        analysed = self.sign(e.Analysed, findings=analysis.findings().model_dump())
        if audit and analysed:
            label = analysed.data["findings"]["label"]
            self.sign(e.Audited, label=label, disagreements=[], checked=["Everything."], not_checked=[])


def _digest(value):
    return hashlib.sha256(canonical(value)).hexdigest()


def run_three_arms(author, *, wrong=(), questions=QUESTIONS):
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
            if arm.kind == "generalist":
                calls = [ask(number, [*(files[file] for file in positions), text], reply, 0)]
            else:
                calls = [ask(number, [files[file], "Record?"], "1", file, "record") for file in positions[1:]]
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
        _when(e.AnswerRecorded, lambda data: data.update(correct=True)),
        _S_ERRS,
    ),
    "wrong label": Lie("gave the label SUPPORTED", _when(e.Analysed, _claim_success), _S_ERRS),
    "load left out of the totals": Lie("loading tokens as 0", _when(e.Analysed, _forget_loading)),
    "load left out of the journal": Lie(
        "not charged for loading 3", _when(e.CallStarted, lambda data: False, purpose="load")
    ),
    "dropped question": Lie(
        "found no fault",
        _both(_when(e.AnswerRecorded, lambda data: False, question=2), _when(e.Analysed, _claim_success)),
        _S_ERRS,
    ),
    "another threshold": Lie(
        "other than the frozen one",
        _both(_when(e.Analysed, _widen_margin), _when(e.Analysed, _claim_success)),
        _S_ERRS,
    ),
    "wrong count": Lie(
        "completion tokens, and its reply says 2",
        _when(e.CallFinished, lambda data: data.update(completion_tokens=1)),
    ),
    "rewritten answer": Lie(
        "is not what its last call replied",
        _when(e.AnswerRecorded, lambda data: data.update(answer="202", correct=True), arm="S", question=2),
        _S_ERRS,
    ),
}


def appender(writer):
    return lambda *event, private=(): writer.append(*event, private=private, checkpoint=False)


def forge(folder, lie=None, *, audit=True, wrong=(), edit=None, questions=QUESTIONS, **plan_changes):
    """Adds one experiment to the ledger in `folder`, making it if need be. Returns the author."""
    with Writer(folder, Lifecycle, create=True) as writer:
        author = Author(appender(writer), three_arms(**plan_changes), lie.edit if lie else edit)
        run_three_arms(author, wrong=lie.wrong if lie else wrong, questions=questions)
        author.conclude(audit=audit)
    return author
