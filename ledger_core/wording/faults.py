"""Each fault in two voices: to the author as a run stops, and by event in an audit.

Both are signed into a public ledger, so they name events and counts, never a text.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ledger_core.rules.faults.base import Fault
from ledger_core.rules.faults.identity import Identity, departures_from
from ledger_core.schema.events import IdentityItem
from ledger_core.schema.plan import Plan

_MOST_TO_THE_AUTHOR = 20
_CALL = "The call at event {call.seq}"
_ANSWER = "{answer.arm}'s answer to question {answer.question}"
_REUSE = (
    "{call.arm}'s call at event {call.seq} had {call.cached_tokens:,} cached tokens "
    "where {expected:,} were expected"
)
_SECOND_ANSWER = (
    "{answer.arm} answered question {answer.question} more than once, or after a pause had closed it."
)
_SENTENCES = {
    "stopped": ("{cause}", "{cause}"),
    "open call": ("a call was still open", "The call at event {seq} was still open when the run ended."),
    "abandoned": ("it was abandoned after a pause: {cause}", "It was abandoned after a pause: {cause}."),
    "unanswered": (
        "{arm} answered {answered:,} of the {due:,} questions",
        "{arm} left {left:,} of {due:,} questions unanswered.",
    ),
    "unplanned model": (
        "it asked for the model {call.model}, which the plan does not name",
        _CALL + " requested a model that the plan does not name.",
    ),
    "swapped model": (
        "the model was swapped: {served} answered, after {first}",
        "The reply at event {call.end_seq} names another model than earlier replies did.",
    ),
    "one model for two": (
        "it asked for {call.model}, and was answered by {served}, which is the plan's {other}. "
        "Serve each model under its own name",
        "The reply at event {call.end_seq} comes from another of the plan's models than was asked for.",
    ),
    "asked again": (
        "the question was asked again after a pause",
        _CALL + " asks a question again after a pause.",
    ),
    "too many lost": (
        "{cause}; its cost is unknown, and the plan allows {allowed} such calls",
        "The call lost at event {call.end_seq} is more than the plan allows.",
    ),
    "too many retries": (
        "it was retried past the plan's cap of {retries}",
        _CALL + " is a retry past the plan's cap.",
    ),
    "refused": ("{cause}", "A call was refused at event {call.end_seq}, and the runner never retries."),
    "repeats nothing": (
        "it is charged to nobody, but repeats no earlier call of the arm's design",
        _CALL + " is charged to nobody, but repeats no earlier one.",
    ),
    "more than warming": (
        "it did more than send an earlier prompt again",
        _CALL + " did more than warm the cache.",
    ),
    "unplanned judge": (
        "it is not the plan's judge, asked once about a recorded answer",
        _CALL + " is not the plan's judge, asked once about an answer.",
    ),
    "graded apart": (
        "{answer.arm} was graded by {ours} and {arm} by {theirs}, so their scores cannot be compared. Name "
        'one model for all, as grader = {{ model = "NAME" }}. A scorer gets it from get_model(role="grader")',
        _ANSWER + " was graded by {ours}, and {arm}'s by {theirs}.",
    ),
    "no salt": ("it had no cache salt", _CALL + " has no salt."),
    "second salt": (
        "it used a second slot",
        "{call.arm} is held to one slot, but used a second salt at event {call.seq}.",
    ),
    "shared salt": (
        "it shared a cache with {owner}",
        "{call.arm} used a salt of {owner} at event {call.seq}.",
    ),
    "ignored salt": (
        "it reused {call.cached_tokens:,} tokens under a new salt, so the server ignores cache_salt",
        _REUSE + ": reuse that the arm may not have.",
    ),
    "too much reuse": (
        "it reused {call.cached_tokens:,} tokens, and its cache policy allows {expected:,}",
        _REUSE + ": reuse that the arm may not have.",
    ),
    "eviction": (
        "it reused {call.cached_tokens:,} tokens, not {expected:,}: the server evicted them, or restarted",
        _REUSE + ": an eviction.",
    ),
    "no expectation": (
        "its reuse could not be predicted, since the reply had no token ids",
        _CALL + " has no expected reuse.",
    ),
    "no cache report": (
        "the server never reported cached tokens, and the plan does not say cache_report = false",
        "The plan expects a cache report, and nothing shows that the server gives one.",
    ),
    "answered twice": (_ANSWER + " was given twice", _SECOND_ANSWER),
    "answered when closed": (_ANSWER + " came after a pause had closed it", _SECOND_ANSWER),
    "no call cited": (_ANSWER + " came from no journalled call", _ANSWER + " (event {seq}) cites no call."),
    "foreign call cited": (
        _ANSWER + " cites a call that is not its own",
        _ANSWER + " (event {seq}) cites a call that is not its own.",
    ),
    "fractional score": (
        _ANSWER + " is neither right nor wrong, as the plan's method needs",
        _ANSWER + " (event {seq}) is neither right nor wrong, as the plan's method needs.",
    ),
    "no verdict": (
        _ANSWER + " has a score that no call of the judge gave",
        "The score at event {seq} comes from no call of the judge.",
    ),
    "no first reading": (
        "calls were made before the server's counters were first read",
        "No reading of the counters precedes the call at event {seq}.",
    ),
    "no last reading": (
        "the server's counters were not read after the last call",
        "No reading of the counters follows the call at event {seq}.",
    ),
    "restart": (
        "the server restarted during the run",
        "The server restarted before the reading at event {seq}.",
    ),
    "preemption": (
        "the server preempted a request, and does not count what it then recomputes",
        "The server's preemptions changed before the reading at event {seq}.",
    ),
}
"""By kind: to the author, and in an audit. Each is filled in from the fault's facts."""
_MOMENTS = {
    "start": ("at the start", "at the start of the run"),
    "resumption": ("on resuming", "on resuming"),
    "end": ("at the end", "at the end of the run"),
}


def to_author(faults: Iterable[Fault]) -> list[str]:
    sentences = (
        each for fault in faults if not fault.is_a_sequel for each in _to_author(fault.kind, fault.facts)
    )
    return list(dict.fromkeys(sentences))[:_MOST_TO_THE_AUTHOR]


def in_an_audit(faults: Sequence[Fault]) -> list[str]:
    times = Counter(fault.group for fault in faults)
    first = {fault.group: fault for fault in reversed(faults)}
    return [
        with_repeats(_in_an_audit(first[group].kind, first[group].facts), times[group]) for group in times
    ]


def with_repeats(sentence: str, times: int) -> str:
    more = f" There {'is' if times == 2 else 'are'} {times - 1:,} more like it."
    return sentence + more * (times > 1)


def departures(plan: Plan, identity: Identity) -> list[str]:
    return to_author(departures_from(plan, identity))


def changes(before: Identity, now: Identity) -> list[str]:
    def shown(identity: Identity, name: str) -> str:
        return next((f"{item.value} ({item.basis})" for item in identity if _name(item) == name), "absent")

    return [
        f"{name} was frozen as {shown(before, name)} and is now {shown(now, name)}"
        for name in _differing(before, now)
    ]


def _to_author(kind: str, facts: dict[str, Any]) -> list[str]:
    after = f"after {facts['after']}, " if facts.get("after") else ""
    match kind:
        case "miscount":
            figures = sorted(facts["wrong"], key=lambda figure: figure != "requests")
            return [after + _miscount(figure, *facts["wrong"][figure]) for figure in figures]
        case "unplanned identity":
            found = "missing" if facts["value"] is None else facts["value"]
            return [f"the {facts['item']} is {found}, but the plan says {facts['planned']}"]
        case "unhashed":
            return [
                f"the plan requires a hashed {facts['subject']}, but its {part} was not hashed "
                "(start the server with `science-engine serve`)"
                for part in facts["parts"]
            ]
        case "changed identity":
            moment = _MOMENTS[facts["moment"]][0]
            return [f"{moment}, {each}" for each in changes(facts["before"], facts["now"] or ())]
        case "too many lost":
            facts = {**facts, "allowed": facts["allowed"] or "no"}
    sentence = _SENTENCES[kind][0].format_map(facts)
    if call := facts.get("call"):
        which = f"call for question {call.question}" if call.question else f"load of slot {call.slot}"
        return [f"{call.arm}'s {which}: {sentence}"]
    return [after + sentence]


def _miscount(figure: str, counted: int, journalled: int) -> str:
    hint = ", so someone else used the server" if figure == "requests" and counted > journalled else ""
    return f"the server counted {counted:,} {figure.replace('_', ' ')} and the journal {journalled:,}{hint}"


def _in_an_audit(kind: str, facts: dict[str, Any]) -> str:
    match kind:
        case "miscount":
            counted, journalled = facts["wrong"][facts["figure"]]
            return (
                f"By the reading at event {facts['seq']} the server had counted {counted:,} more "
                f"{facts['figure'].replace('_', ' ')}, and the journal {journalled:,}."
            )
        case "unplanned identity":
            return f"The frozen {facts['item']} is not the plan's."
        case "unhashed":
            return f"The plan requires a hashed {facts['subject']}; not hashed: {', '.join(facts['parts'])}."
        case "changed identity":
            names = ", ".join(sorted(_differing(facts["before"], facts["now"] or ())))
            how = "none was recorded" if facts["now"] is None else f"it differs in {names}"
            return f"The identity {_MOMENTS[facts['moment']][1]} is not the frozen one: {how}."
    return _SENTENCES[kind][1].format_map(facts)


def _differing(before: Identity, now: Identity) -> list[str]:
    unmatched = set(before) ^ set(now)
    return list(dict.fromkeys(_name(item) for item in (*before, *now) if item in unmatched))


def _name(item: IdentityItem) -> str:
    return f"{item.subject} {item.name}"
