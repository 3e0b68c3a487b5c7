"""What a report holds, in the sentences that both the command and the file itself say."""

from collections.abc import Collection, Iterator, Sequence

from ledger_core.audit.private import openable
from ledger_core.reading.experiment import ExperimentView
from ledger_core.reading.ledger import LedgerView
from ledger_core.rules.series import short_id
from ledger_core.wording.figures import counted, some_of


def contents(view: ExperimentView, ledgers: Sequence[LedgerView], texts: Collection[str]) -> list[str]:
    """`texts` are the digests of the private texts that it carries."""
    return [_of_its_own(view, texts), *_of_the_others(view, ledgers)]


def _of_its_own(view: ExperimentView, texts: Collection[str]) -> str:
    events = f"This file holds {short_id(view.id)}’s {counted(len(view.seqs), 'event')}"
    private = [] if view.plan.publish_texts else openable(view.read_events())
    if not private:
        return f"{events}, with its plan, questions, prompts and replies, which its ledger makes public."
    if not texts:
        return f"{events}, and none of its private texts."
    if set(texts) <= set(view.tag_digests()):
        return f"{events}. Of its private texts, it holds only the names of the tags."
    share = "all" if len(texts) == len(private) else f"{len(texts):,} of"
    return (
        f"{events}, and {share} its {counted(len(private), 'private text')}, which whoever has the file can "
        "read. Those of any earlier plan or rehearsal are among them. Exceptions and providers’ errors are "
        "left out."
    )


def _of_the_others(view: ExperimentView, ledgers: Sequence[LedgerView]) -> Iterator[str]:
    runs = {run.id for run in view.series.runs if run.view} - {view.id} if view.series else set()
    whole = [each.id for ledger in ledgers for each in ledger.experiments if each.id not in {view.id, *runs}]
    withheld = [f"{ledger.name}/{name}" for ledger in ledgers for name in ledger.withheld]
    older = sum(len(ledger.hashed) for ledger in ledgers)
    if runs or whole:
        others = [f"{counted(len(runs), 'earlier run')} of its series"] if runs else []
        others += [some_of(whole)] if whole else []
        yield f"It also holds all that is public of {', and of '.join(others)}."
    else:
        yield "It holds no text of any other experiment."
    if withheld:
        yield f"Of the events of {some_of(withheld)}, it holds only the signed type and time."
    if older:
        yield f"It holds {counted(older, 'older line')} only as hashes, which are unchecked."
