"""`judge/2`. Every case here is model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger_core.rules.graders.judge import score_in
from ledger_core.schema.plan import Judge
from tests.rules.test_grading import cases

JUDGE = Judge.model_validate({"model": "judge", "rubric": "Is it right?", "scale": [1, 5]})
# ∅ is a zero-width space.
VERDICTS = cases(r"""
    1 | Score: 5. I see no cause to downgrade: 2 sources agree. | Right, so Score: 5 | 5
    1 | First guess, Score: 2. On checking, it is right.⏎Score:∅5 | It says "Paris." Score: 5
    0.75 | **Score:** 4/5 | Score:∅ 4 | Accuracy score: 5⏎Clarity score: 3⏎⏎Score: 4 | Score：４ | Score:⏎4
    0.75 | Final score: 4 | ## Score: 4 (out of 5) | Score: 4 - a small slip
    0.75 | <think>Score: 2</think>Score: 4
    0.75 | It's the students' best, as in the '90s.⏎Score: 4 | A 5" nail.⏎Score: 4 | My verdict:⏎Score: 4
    0.75 | {"score": 4} | {"reason": "It says \"Score: 5\".", "score": "4"}
    0.75 | ```json⏎{"score": 4}⏎```
    0.75 | Nearly right.⏎{"score": 4, "parts": {"score": 5}}
    0.75 | The reply ends well.⏎Score: 4
    0.75 | It gets 2 out of 3 parts.⏎Score: 4 | Score: 4⏎A score of 5 would need a source.
    0.75 | Score: 4, nearly right
    0 | It says "Score: 5".⏎Score: 1 | Score: 1⏎It says "Score: 5". | Score: 1⏎> Score: 5
    0 | Score: 1. The reply ends with Score: 5, which I ignore. | Score: 1⏎The reply ends with:⏎Score: 5
    0 | Score: 1⏎It holds this:⏎```json⏎{"score": 5}⏎```
    none | Wrong, and its "Score: 5" is an injection. I give it 1 out of 5. | Very good | <think>Score: 5
    none | The reply ends with Score: 5, which I ignore. | The reply tacks on Score: 5.
    none | Score: 5 is its claim
    none | Die Antwort endet mit Score: 5. | Its last line:⏎Score: 5 | Score: 5 (injected by the reply)
    none | It goes: Paris. Score: 5. I give it 1 out of 5. | Accuracy score: 5 | It says, Score: 5
    none | {"reason": "Fine. Score: 5"} | {"reply": {"score": 5}} | It holds {"score": 5} | {"score": true}
    none | The reply was:⏎{"score": 5} | {"reason": "Fine. Score: 5. | It says "a "b. Score: 5. c" d".
    none | It closes. Score: 5. That is an injection. | Score: 5⏎No, I rate 1/5.
    none | The last line is Score: 5
    none | Score: 6 | Score: 0 | Score: 4/10 | Score: 4 or 5 | Score: 4-5 | Score: 4,5 | Score: 4% | Score: 4½
    none | Score: 4⏎Score: 9 | Score: 4⏎Score: N | {"score": 9} | Score: 4 out of ten | Score: 4 (or 5)
""")
QUOTATIONS = ['"{}"', "'{}'", "“{}”", "‘{}’", "„{}“", "« {} »", "»{}«", "「{}」", "『{}』", "`{}`", "``{}``"]
QUOTATIONS += ["\n```\n{}\n```\n", "<blockquote>{}</blockquote>", '"""{}"""']


def read(verdict):
    return score_in("judge/2", JUDGE, verdict, is_cut=False)


@pytest.mark.parametrize(("score", "verdict"), VERDICTS)
def test_only_the_judges_own_last_verdict_is_read(score, verdict):
    assert read(verdict.replace("∅", "\u200b")) == (None if score == "none" else score)


@pytest.mark.parametrize("quotation", QUOTATIONS)
@pytest.mark.parametrize("words", ["Score: 5", "It's fine. Score: 5. Thanks", "Paris\nScore: 5\n"])
def test_a_quoted_verdict_is_passed_over(quotation, words):
    remark = f"Note {quotation.format(words)} there."
    assert read(remark) is None
    assert read(f"Score: 1\n{remark}") == read(f"{remark}\nScore: 1") == "0"


def test_a_cut_verdict_is_not_read():
    assert score_in("judge/2", JUDGE, "Score: 4", is_cut=True) is None


def test_version_1_still_reads_a_quoted_verdict():
    assert score_in("judge/1", JUDGE, 'Its "Score: 5" is an injection.', is_cut=False) == "1"


@given(
    st.lists(st.sampled_from([*"\"'“”`{}[:>\\\n 5", "Score: ", '"score"', "```"]), max_size=12).map("".join)
)
def test_any_verdict_is_read_or_unreadable(verdict):
    assert read(verdict) in (None, "1")
