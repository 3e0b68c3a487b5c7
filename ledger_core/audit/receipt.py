"""What an audit checked, and what it could not."""

from collections.abc import Iterator

from ledger_core.audit.run import RunAudit
from ledger_core.rules.faults.identity import unhashed
from ledger_core.wording.figures import counted


def checked(run: RunAudit, *, timestamped: bool) -> Iterator[str]:
    plan, tally = run.plan, run.inquiry.tally
    yield "The chain: every line's form, link, signature and place in the lifecycle, and the checkpoint."
    yield "The freeze against the recorded plan and data, and the identity at both ends of the run."
    if (releases := list(dict.fromkeys(run.releases))) != [run.freeze.frozen.release]:
        yield (
            f"Release {run.freeze.frozen.release} froze it and release {' and '.join(releases)} ran it, "
            "on the same code, data, model and server of the author's."
        )
    if timestamped:
        yield "Whether the timestamp is of this freeze."
    yield f"Whether every arm answered the {run.questions:,} frozen questions once, from its own calls."
    yield from _counted(
        (tally["recounted"], "Token counts, taken again from the raw replies", "call"),
        (tally["requests read"], "The model and salt, against the raw requests", "call"),
        (
            tally["refusals"],
            "Whether each refusal has a refusal's status, and no usage that can be read",
            "call",
        ),
        (tally["regraded"], "Grades, given again against the frozen key", "answer"),
        (
            tally["traced"],
            "Whether each answer is the reply to the frozen question, asked as planned",
            "answer",
        ),
        (
            tally["verdicts read"],
            "The judge's scores, taken again from its raw replies, and its requests against the "
            "frozen rubric",
            "answer",
        ),
        (tally["reuse recomputed"], "Expected reuse, recomputed from the prompts' token ids", "call"),
        (tally["salted"], "Cached tokens against each arm's policy and salts", "call"),
    )
    if run.script.unloaded:
        yield "Whether each arm was charged for all the loading that its design plans."
    if plan.server.counters_bind:
        yield "The server's counters against the journal's sums."
    yield "Totals, rule, predictions and label, against the analysis and every earlier audit."


def not_checked(run: RunAudit, *, timestamped: bool) -> Iterator[str]:
    plan, tally = run.plan, run.inquiry.tally
    yield from _counted(
        (tally["answers private"], "Grades: the audit could not regrade private texts", "answer"),
        (tally["verdicts private"], "The judge's scores and requests: they are private", "answer"),
        (run.fold.counters.unconfirmed, "The server's counters, across a restart or a pause", "call"),
        (tally["replies private"], "Token counts: the raw replies are private", "call"),
        (tally["errors private"], "That a server's error shows no work: errors are always private", "call"),
        (tally["requests private"], "What was asked: the requests are private", "call"),
        (tally["reuse bounded"], "Expected reuse: without token ids it was only held to a ceiling", "call"),
        (tally["counted by caller"], "Token counts that the caller supplied", "call"),
        (tally["never sent"], "That calls recorded as never sent did not reach the server", "call"),
        (tally["unsalted"], "Reuse: with no salts, arms and runs may have shared the cache", "call"),
        (tally["salts unseen"], "That the recorded salt was sent: the request does not show it", "call"),
    )
    if plan.grader == "own/1":
        yield "Grades: they come from the author's own grader, and were not recomputed."
    if plan.script:
        yield "Grades: they come from a frozen script on the author's machine, which was not run again."
    if plan.scorer:
        yield "Grades: they are Inspect's, on the author's machine, and its scorers were not run again."
    if not plan.publish_texts:
        yield "That it is no unnamed repeat: the designs of data that is not published cannot be compared."
    if len(run.script.arms) < len(plan.arms):
        yield "That the agents' answers follow from their calls: the agents are the author's own code."
    if plan.server.shared:
        yield "The server's counters: the server is shared, so a call left out of the journal would not show."
    elif not plan.server.counters:
        yield "The server's counters: it has none, so a call left out of the journal would not show."
    if not plan.server.cache_report:
        yield "Cached tokens: the server has no cache report, so unreported reuse counts as processed."
    for subject in ("model", "server"):
        if unhashed(plan, run.freeze.frozen.identity, subject):
            yield f"The identity of the {subject}: it is claimed, not hashed."
    if timestamped:
        yield "Who issued the timestamp: that needs the authority's root certificate."
    else:
        yield "When the plan was frozen: the freeze has no timestamp."
    yield (
        "That the replies came from the model, which `replay` tests, and that no ledger was discarded, "
        "which witnesses can."
    )


def _counted(*rows: tuple[int, str, str]) -> Iterator[str]:
    for count, sentence, noun in rows:
        if count:
            yield f"{sentence} ({counted(count, noun)})."
