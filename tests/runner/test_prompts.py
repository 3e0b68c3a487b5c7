import re
import zlib
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger_core import DataFile, Dataset, Question, read_plan
from ledger_core.designs.specialists.calls import plan_calls
from ledger_core.designs.specialists.contract import DEFAULT, Contract
from ledger_core.designs.specialists.generator import generate, words
from ledger_core.designs.specialists.prompts import arm_prompts
from ledger_core.designs.specialists.reuse import Caching, Reuse
from ledger_core.schema.contract import PlannedCall
from runner.servers.base import Limits
from runner.specialists.dry_run import DoesNotFit, dry_run
from tests.support.simulated_vllm import chat_ids, token_ids
from tests.support.specialists import plan_values

PLAN = read_plan(plan_values())
G, S, S0 = PLAN.arms
DATA = Dataset(
    [
        Question('What is "ant"?', "1", (0,)),
        Question('Compare "ant" with "cow" and "bee".', "1\n3\n2", (0, 1)),
        Question('What is "ant"?', "1", (0,)),
        Question('What is "bee"?', "2", (1,)),
    ],
    [DataFile("a", "ant, 1", 1), DataFile("b", "bee, 2\ncow, 3", 2)],
)


def said(arm, keeps="everything", plan=PLAN, data=DATA):
    return [prompt.messages(" bee, 2\n")[-1]["content"] for prompt in arm_prompts(plan, arm, data, keeps)]


def test_specialists_load_once_and_hand_off_a_record():
    loads = [PlannedCall("load", None, 0, (0,)), PlannedCall("load", None, 1, (1,))]
    assert plan_calls(S, 2, DATA.stream) == loads + plan_calls(S0, 2, DATA.stream)
    assert plan_calls(S0, 2, DATA.stream)[1:3] == [
        PlannedCall("record", 2, 1, (1,)),
        PlannedCall("question", 2, 0, (0,)),
    ]
    assert said(S)[2:] == said(S0)
    assert said(S0)[1:3] == [
        'File:\nbee, 2\ncow, 3\n\nQuestion: What are the values of "cow" and "bee"?',
        'File:\nant, 1\n\nRecord:\nbee, 2\n\nQuestion: Compare "ant" with "cow" and "bee".',
    ]


def test_the_generalist_pays_for_one_marker_a_call_and_only_where_the_server_needs_it():
    assert said(G) == [
        'File:\nant, 1\n\nQuestion: What is "ant"?',
        'File:\nant, 1\n\n# a\nFile:\nbee, 2\ncow, 3\n\nQuestion: Compare "ant" with "cow" and "bee".',
        'File:\nant, 1\n\n# b\nQuestion: What is "ant"?',
        '# c\nFile:\nbee, 2\ncow, 3\n\nQuestion: What is "bee"?',
    ]
    unmarked = [re.sub("# .\n", "", text) for text in said(G)]
    assert said(G, "previous") == said(G.model_copy(update={"cache": "everything"})) == unmarked


@settings(max_examples=25)
@given(seed=st.integers(12, 10**6), files=st.integers(2, 4), share=st.sampled_from([0, 0.3, 1]))
@pytest.mark.slow
def test_no_call_of_the_generalist_shares_more_with_an_older_call_than_with_the_last(seed, files, share):
    shape = {"seed": seed, "files": files, "rows": 2, "questions": 60, "two_file_share": share}
    plan = read_plan(plan_values(corpus=shape))
    texts = said(G, plan=plan, data=generate(plan.corpus, len))
    for tokenize in (token_ids, str.encode):
        prompts = [tokenize(text) for text in texts]
        for block_size in (1, 2, 5, 16):
            limits = Caching(block_size, "everything")
            allowed, kept = Reuse("previous", limits), Reuse("everything", limits)
            assert all(allowed.expect("salt", ids) == kept.expect("salt", ids) for ids in prompts)


@dataclass
class Tokenizer:
    prompt_ids: object

    def limits(self):
        return Limits(1, "everything", 4096, None)

    def count_tokens(self, text):
        return len(token_ids(text))


def test_the_dry_run_refuses_a_tokenizer_that_defeats_the_markers():
    def merging(messages):
        parity = re.sub(
            "# (.)", lambda found: f"# {zlib.crc32(found[1].encode()) % 2}", messages[-1]["content"]
        )
        return token_ids(parity)

    plan = read_plan(plan_values(corpus={"questions": 20}))
    with pytest.raises(DoesNotFit, match="cannot be held to one slot"):
        dry_run(plan, generate(plan.corpus, len), Tokenizer(merging))


def test_the_window_counts_the_record_and_the_reply():
    longest = max(
        len(chat_ids(prompt.messages("x")))
        for prompt in arm_prompts(PLAN, S0, DATA, "everything")
        if prompt.takes_record
    )

    def try_window(window):
        plan = PLAN.model_copy(update={"agents": PLAN.agents.model_copy(update={"window": window})})
        return dry_run(plan, DATA, Tokenizer(chat_ids))

    assert try_window(longest + 2 * 24).longest_prompt == longest + 24
    with pytest.raises(DoesNotFit, match=f"arm S needs {longest + 2 * 24} tokens for question 2"):
        try_window(longest + 2 * 24 - 1)


def test_the_default_contract_fills_a_large_block_and_shows_no_real_name():
    turns = Contract(DEFAULT).turns
    assert [turn["role"] for turn in turns] == ["system", *["user", "assistant"] * 3]
    assert len(chat_ids(turns)) > 128
    names = re.findall(r"^([a-z]+) ([a-z]+), \d", DEFAULT, flags=re.MULTILINE)
    assert names and set(words()).isdisjoint(word for name in names for word in name)
