"""Faults that the random runs seldom reach, as the author and as an audit are told of them."""

import pytest

from ledger_core import designs
from ledger_core.rules.run import RunFold
from ledger_core.schema import events as e
from ledger_core.schema.codec import parse
from ledger_core.wording.faults import in_an_audit, to_author
from tests.audit.memory import MemoryLedger
from tests.support.forgery import Author, three_arms


class Journal:
    """A run of the specialists' design in which G has finished one call, of 8 prompt tokens."""

    def __init__(self):
        self.ledger, self._repeats = MemoryLedger(), None
        self.author = Author(self.ledger.append, three_arms(publish_texts=False), self._edit)
        self.author.freeze([], [("Well?", "1", [])])
        self.author.start()
        self.author.read_counters()
        self.first = self.author.start_call("G", 1, {}, salt="G")
        self.author.finish(self.first, 8, 0, 2, expected=0)

    def _edit(self, model, data):
        if model is e.CallStarted:
            data["repeats"] = self._repeats

    def warm(self, prompt, completion, arm="G"):
        self._repeats = self.first
        self.author.finish(
            self.author.start_call(arm, None, {}, salt=arm, purpose="warm"), prompt, 0, completion
        )

    def faults(self, rule_version=3):
        plan, frozen = self.author.plan, self.ledger.audit.freeze.frozen
        fold = RunFold(plan, designs.of(plan), 1, frozen, rule_version=rule_version)
        for event in self.ledger.events:
            fold.apply(event.seq, parse(event))
        return to_author(fold.faults), in_an_audit(fold.faults)


@pytest.fixture
def journal():
    return Journal()


def test_to_send_an_earlier_prompt_again_is_no_fault(journal):
    journal.warm(8, 1)
    assert journal.faults() == ([], [])


@pytest.mark.parametrize(("prompt", "completion"), [(9, 1), (8, 2)])
def test_a_warming_that_does_more(journal, prompt, completion):
    journal.warm(prompt, completion)
    assert journal.faults() == (
        ["G's load of slot 0: it did more than send an earlier prompt again"],
        ["The call at event 7 did more than warm the cache."],
    )


def test_a_warming_with_another_arms_prompt(journal):
    journal.warm(8, 1, arm="S")
    assert journal.faults()[1] == ["The call at event 7 is charged to nobody, but repeats no earlier one."]


def test_a_second_salt_is_a_second_slot_unless_the_run_was_resumed(journal):
    journal.author.pause()
    journal.author.resume()
    journal.author.start_call("G", None, {}, salt="on another machine")
    assert journal.faults() == ([], [])
    journal.author.start_call("G", None, {}, salt="another")
    assert journal.faults() == (
        ["G's load of slot 0: it used a second slot"],
        ["G is held to one slot, but used a second salt at event 10."],
    )


def test_a_refusal_of_the_runners_call_is_a_fault_only_under_the_first_rule(journal):
    journal.author.fail(journal.author.start_call("S", 1, {}, salt="S"), "refused", 429)
    assert journal.faults() == ([], [])
    assert journal.faults(rule_version=1) == (
        ["S's call for question 1: busy"],
        ["A call was refused at event 8, and the runner never retries."],
    )


def test_what_stopped_a_run_comes_first_and_only_an_audit_lists_what_followed(journal):
    journal.author.start_call("S", 1, {})
    journal.author.sign(e.RunEnded, fault="the disk failed", identity=None)
    assert journal.faults() == (
        ["the disk failed", "S's call for question 1: it had no cache salt"],
        [
            "the disk failed",
            "The call at event 7 was still open when the run ended.",
            "The call at event 7 has no salt.",
            "No reading of the counters follows the call at event 5.",
        ],
    )
