"""Signs an experiment's events one by one, past the recorder and its checks."""

import hashlib
import json

from ledger_core import designs
from ledger_core.chain.canonical import canonical
from ledger_core.chain.texts import PrivateText, sha256_hex
from ledger_core.release import RELEASE
from ledger_core.schema import events as e
from ledger_core.schema.codec import TYPES
from ledger_core.schema.upcasts import UPCASTS
from tests.oracle.analysis import Analysis

MODEL = "simulated/model"
MARKER = "xyzzy"
"""In every file, question and answer."""
BLOCK = 4
WIRE = "openai-chat/1"
PLAIN_ENDING = {
    "wire": WIRE,
    "cache_write_tokens": 0,
    "cache_write_1h_tokens": 0,
    "is_cut": False,
    "hindrance": None,
    "surcharges": [],
    "sequences": 1,
}
_REASONS = {"cut": "length", "blocked": "content_filter", "refused": "refusal"}
_NEW_IN_VERSION_3 = {
    *("earlier", "served", "since", "characters", "token_limit", "hindrance", "surcharges"),
    *("max_tokens", "attempt", "failed_calls", "doubt", "was_warmed"),
}


class Author:
    """`edit(model, data)` may change each event's data before it is signed, or return False to drop it.

    With `rule_version=2` it signs version 2 of the events, so the plan must be one that version 2 can state.
    """

    def __init__(self, append, plan, edit=None, *, rule_version=3):
        self.rule_version = rule_version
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
        signed_as = _in_version_2(model_class) if self.rule_version == 2 else model_class
        if signed_as is not model_class:
            data = signed_as.model_validate(_less_version_3(data)).model_dump()
        event = self._append(signed_as.TYPE, self.plan.name, data, private=self.hidden[already_hidden:])
        if self._analysis:
            self._analysis.add(event.seq, _as_today(signed_as.model_validate(data)))
        if model_class is e.CallFinished:
            for figure in self.counters:
                self.counters[figure] += data.get(figure, data["sequences"]) or 0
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

    def freeze(self, files, questions, clusters=(), *, earlier=0, served=()):
        """`questions` are (text, expected, positions of files). `served` are the trial's (asked, served)."""
        plan = self.plan.as_signed()
        if self.rule_version == 2:
            plan = _less_version_3(self.plan.model_dump())
            plan = _in_version_2(e.Preregistered)(plan=plan).plan.model_dump()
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
            "clusters": list(clusters),
            "tags": [],
            "names": None,
            **({"tag_names": None} if self.rule_version > 2 else {}),
        }
        digests = {
            f"file {number}": sha256_hex(content) if self.plan.publish_texts else file["content"][0]["hmac"]
            for number, (file, content) in enumerate(zip(data["files"], files, strict=True), 1)
        }
        digests["questions"] = _digest([question["text"] for question in data["questions"]])
        digests["expected answers"] = _digest([question["expected"] for question in data["questions"]])
        self._edit(e.DataRecorded, data)
        model = _in_version_2(e.DataRecorded) if self.rule_version == 2 else e.DataRecorded
        recorded = self._append(model.TYPE, self.plan.name, data, private=list(self.hidden))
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
        self._questions, self._clusters = len(questions), clusters
        arms = [[arm.kind, arm.cache, arm.name * (arm.kind == "own")] for arm in self.plan.arms]
        self.frozen = self.sign(
            e.Frozen,
            plan_sha256=_digest(plan),
            data=recorded.seq,
            design=[_digest([sorted(arms), sorted(files), sorted(list(each[:2]) for each in questions)])],
            identity=self.identity,
            notes=[],
            release=RELEASE,
            earlier=_attempts(earlier),
            served=[{"asked": asked, "served": name} for asked, name in served],
        )

    def start(self, since=0):
        self._analysis = Analysis(
            self.plan,
            designs.of(self.plan),
            self._questions,
            _as_today(TYPES[self.frozen.type].model_validate(self.frozen.data)),
            clusters=self._clusters,
            seed=self.frozen.hash,
            rule_version=self.rule_version,
        )
        self.sign(
            e.RunStarted,
            identity=self.identity,
            release=RELEASE,
            rule_version=self.rule_version,
            overlaps=[],
            since=_attempts(since),
        )

    def pause(self, arm=None):
        self.sign(e.RunPaused, cause="its process died", arm=arm)

    def resume(self):
        self.sign(e.RunResumed, identity=self.identity, release=RELEASE, overlaps=[])

    def start_call(self, arm, question, request, *, salt=None, slot=0, purpose=None, model=MODEL, sample=1):
        text = json.dumps({"model": model, "cache_salt": salt, **request})
        started = self.sign(
            e.CallStarted,
            arm=arm,
            slot=slot,
            question=question,
            sample=sample,
            wire=WIRE,
            repeats=None,
            purpose=purpose or ("question" if question else "load"),
            model=model,
            salt_sha256=salt and sha256_hex(salt),
            request=text,
            characters=len(text),
            token_limit=request.get("max_tokens"),
        )
        return started and started.seq

    def finish(
        self,
        call,
        prompt,
        cached,
        completion,
        *,
        expected=None,
        model=MODEL,
        microseconds=1000,
        written=0,
        hindrance=None,
        tier=None,
        sequences=1,
        **reply,
    ):
        """The reply shows each of these as a server would. `tier` is "priority" or "flex"."""
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        if written:
            usage["prompt_tokens_details"]["cache_write_tokens"] = written
        if tier:
            reply["service_tier"] = tier
        if hindrance in _REASONS or sequences > 1:
            choice = {"message": {"content": ""}, "finish_reason": _REASONS.get(hindrance, "stop")}
            reply["choices"] = [{"index": index, **choice} for index in range(sequences)]
        ending = {
            "cache_write_tokens": written,
            "is_cut": hindrance == "cut",
            "hindrance": hindrance,
            "surcharges": [f"{tier} tier"] if tier else [],
            "sequences": sequences,
        }
        body = {"usage": usage, **reply}
        if hindrance == "trimmed":  # Only llama.cpp reports it, and it has no tiers or cache writes.
            counts = {
                "tokens_evaluated": prompt,
                "tokens_predicted": completion,
                "timings": {"cache_n": cached},
            }
            body, ending = {**counts, "truncated": True}, {"wire": "llama.cpp/1", "hindrance": hindrance}
        self.sign(
            e.CallFinished,
            call=call,
            reply=json.dumps({"model": model, **body}),
            model=model,
            prompt_tokens=prompt,
            cached_tokens=cached,
            completion_tokens=completion,
            counted_by="reply",
            expected_cached_tokens=expected,
            microseconds=microseconds,
            **PLAIN_ENDING | ending,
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

    def answer(self, arm, question, text, correct, calls, raised=False, sample=1):
        self.sign(
            e.AnswerRecorded,
            arm=arm,
            question=question,
            answer=text,
            raised=raised,
            sample=sample,
            score=str(int(correct)),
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


def _attempts(count):
    return [
        {
            "ledger": "elsewhere",
            "experiment": f"try-{number}",
            "hash": _digest(number),
            "outcome": "rehearsal",
        }
        for number in range(count)
    ]


def _in_version_2(model_class):
    return TYPES[model_class.TYPE.replace("/3", "/2")]


def _less_version_3(value):
    if isinstance(value, dict):
        return {key: _less_version_3(each) for key, each in value.items() if key not in _NEW_IN_VERSION_3}
    return [_less_version_3(each) for each in value] if isinstance(value, list) else value


def _as_today(data):
    return UPCASTS[type(data)](data) if type(data) in UPCASTS else data


def _digest(value):
    return hashlib.sha256(canonical(value)).hexdigest()
