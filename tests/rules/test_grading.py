"""Every case here is model-labelled. The first ten are kinds of fault reported against public graders."""

import re
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger_core.rules.graders import GRADERS, after_reasoning, grade

REPORTED = [
    ("numbers/2", "7250", "It comes to $7{,}250$ crates.", True),  # OpenCompass 2647
    ("contains/2", "9", "The balance is -9.", False),  # Inspect AI 3916
    ("contains/2", "14", "lemons, 14.75", False),  # Inspect AI 3916
    ("numbers/2", "-35", "-$35", True),  # ai-agent-book 516
    ("numbers/2", "3/4", r"-\frac{3}{4}", False),  # ai-agent-book 516
    ("numbers/2", r"\frac{7}{2}", "3.5", True),  # Math-Verify 2
    ("numbers/2", "6", "6 million", False),  # EvoSkill 59
    ("choice/1", "A", "I choose C, since a ferry is slower.", False),  # lm-evaluation-harness 4188
    ("contains/2", "Lisbon", "<think>Perhaps Lisbon? No.</think>Porto", False),  # lighteval 869
    ("numbers/2", "15", "<think>7 and 8 make 15.</think>15", True),  # lighteval 869
]


def cases(table):
    """Rows of `key | text | text ...` as (key, text) pairs. ⏎ is a line break."""
    rows = [line.strip().replace("⏎", "\n").split(" | ") for line in table.strip().split("\n")]
    return [(key, text) for key, *texts in rows for text in texts]


# A value, and ways to write it.
SPELLINGS = cases(r"""
    7250 | 7,250 | 7{,}250 | 7\,250 | 7,\!250 | 7'250 | ７２５０ | ７，２５０ | $7,250.00 | \$7{,}250 | 7.25k
    7250 | **7,250** | 7.25e3 | 7.25E+03 | 7.25 \times 10^{3} | 7.25×10³ | 7.25 thousand | \boxed{7250}
    12345678 | 12,345,678 | 1,23,45,678 | 12{,}345{,}678
    -35 | -35 | −35 | –35 | －３５ | -$35 | $-35 | -\$35 | −€35 | -US$35 | -USD 35 | -$ 35 | **-35** | -**35**
    -35 | minus 35 | negative 35 | x = - 35 | \approx-35 | (-35) | -\boxed{35} | $-35$ | £-35
    0.5 | .5 | 0.50 | 1/2 | 1 / 2 | ½ | 1⁄2 | \frac12 | \dfrac{1}{2} | \tfrac{ 2 }{ 4 } | \frac{-1}{-2} | 5e-1
    -0.75 | -3/4 | -\frac{3}{4} | \frac{-3}{4} | \frac{3}{-4} | $- \frac{3}{4}$ | - \frac34 | −¾ | -.75
    2.5 | 2 1/2 | 2½ | 2 ½ | 2\frac{1}{2} | 2 \frac{1}{2} | 5/2 | 2 and a half | \frac{2{,}500}{1{,}000}
    -2.5 | -2 1/2 | -2\frac{1}{2} | -2½
    6000000 | 6 million | 6 Million | $6m | 6mn | **6** million | 6\text{ million} | $6$ million | 60 lakh
    6000000 | 6-million | 0.006 billion | 60 hundred thousand | \boxed{6} million | 600万
    6000000 | $6 M | 6{,}\,000{,}\,000
    -0.75 | -(3/4) | -\left(\frac{3}{4}\right) | -75 hundredths
    1024 | 2^10 | 2^{10} | 2¹⁰
    0.001 | 10^-3 | 10⁻³ | 1 x 10^(-3)
""") + [("7250", f"7{space}250") for space in "\u2009\u202f\xa0"]

RIGHT_NUMBERS = cases(r"""
    562⏎839 | The values are: proud envoy, 562; calm pupil, 839 | 562,839 | 562 839 | - 562⏎- 839 | 562-839
    562⏎839 | envoy - 562, pupil - 839 | $562-$839 | **562**-**839** | 562–839 | 562--839 | 562%-839%
    562⏎839 | From 2 files: \boxed{562} and \boxed{839} | Of 2 files.⏎Answer:⏎562⏎839 | 1: \boxed{562, 839}
    1, 2, 345 | 1,2,345
    1200⏎450 | 1,200, 450
    3⏎4⏎2020 | 3/4/2020
    1000000 | 1 000 000 | 1M
    -0.5 | - 1/2 | #### - 1/2
    -5 | 答案是-5 | − 5
    5 | route-5 | It is...5 | No.5 | - 5 | 5. | 5m | 5 km | 5 cm² | 5 \text{ m}^2 | 5 millionaires | 005 | +5
    20 | 20% | 20 percent | 20\%
    20% | 20 | 0.2 | 1/5 | 20.0 %
    7 + 8 = 15⏎#### 15 | 15
    15 | 7 + 8 = 15⏎#### 15 | 7 + 8 = \boxed{15} | 7 + 8 = 15. The answer is 15.
    15 | 7+8 <answer>15</answer>
    15 | 7 + 8⏎**Answer:** She has 15 apples. | 7 + 8⏎**Final Answer**⏎15 | \boxed{15} after 3 days
    15 | #### 1. Add 7 and 8⏎#### Step 2⏎\boxed{15} | Final answer: after 3 days, \boxed{15}
    15 | 7 + 8 = \boxed{15}⏎Answer: 15 | The answer is 15 because 7 + 8 = 15 | 14 or 15? Answer: 15
    15 | \boxed{15} or \boxed{30/2} | 7 + 8: \boxed{\frac{30}{2}} | Answer: 7 + 8 = \boxed{15}
    2\pi | 2π
""")
WRONG_NUMBERS = cases(r"""
    15 | 150 | 1.5 | 15 or 16 | 14, 15, 16 | 7 + 8 = 15 | fifteen | 15/0 | 15^2 | 15² | \sqrt{15} | 15\pi
    15 | ±15
    15 | \frac{x}{15} | 15.0.1 | 15 and a half | 15e999999999 | \boxed{15} million | 15M | 15 dozen
    15 | \boxed{15} or \boxed{16} | \boxed{16}⏎\boxed{15} | \boxed{15} or 16 | 16 or $\boxed{15}$
    15 | Answer: 15 or 16 | Answer: 16⏎Answer: 15 | Answer: 15⏎16⏎17 | The answer is 15. It is 16.
    15 | \boxed{15}. Wait, it should be 16. | The answer is 16, so \boxed{15} | 15 is close. Answer: 16
    15 | Of 14 and 16, the answer is not 15 | 7 + 8 = \boxed{15 | 16. A wrong answer is 15
    15 | The answer is 15 because of 7, or perhaps 16 | #### 15⏎#### 16
    562⏎839 | 839, 562 | 562 | 562, 839, 1 | 562839
    7,250 | 7 and 250 | 7.250
    1⏎0 | 1,000
    1/3 | 0.33 | 1, 3
    0.5 | 0.5% | 5
    50% | 0.5% | 5000
    22/3 | 4 10/3
    9007199254740993 | 9007199254740992
""")
RIGHT_CONTAINS = cases(r"""
    9 | It is 9. | (9) | $9 | 9.0 | 9% | 8-9 | 8, 9, 10 | 8,9,10 | gate-9 | - 9 | **9** | 9/10/2020
    New York⏎Paris | In NEW  york, then Paris.
    O'Neill | O’Neill
    it’s | It's
    a*b | So a*b.
    million | 9 million
    $7,250 | $7250.00
    9% | 9 percent | 9\%
    Room 6B | room 6b
    agent 007 | Agent 007.
    3.11.7 | Python 3.11.7.
    2024-01-15 | On 2024-01-15.
    lemons, 14⏎limes, 3 | Lemons, 14; limes, 3.
""")
WRONG_CONTAINS = cases(r"""
    9 | -9 | −9 | -$9 | 9.5 | 0.9 | .9 | 19 | 9,000 | 9/10 | 10/9 | 9 million | 9½ | 9e3 | 9th | A9 | 9^2
    9 | 9.0.1
    914 | 1,914 | 1{,}914 | 1\,914
    -9 | 9 | 8-9 | -9.5
    $9 | €9 | 9 | -$9
    9% | 9 | 19% | 0.9%
    9 apples | -9 apples | 1.9 apples
    007 | 7
    Paris | Parisian | <think>Paris
    New York⏎Paris | Paris, then New York
    yes⏎yes | yes
    A* | A
""")
# The option that each reply chooses.
CHOICES = cases(r"""
    B | B | b | (b) | **B** | B. | [B] | Ｂ | B) text | b. 4 | "B" | $B$ | _B_ | Option B | It's B. | 答案是B
    B | The answer is B | the answer is b. | ANSWER: **B** | \boxed{B} | $\boxed{\text{(B)}}$
    B | {"answer": "B"}
    B | <answer>B</answer> | Answer:⏎⏎B | Answer: B because A is wrong | The answer is B, A is wrong
    B | The answer is B because a car moves. | I would pick B — a safe choice. | I think it is B.
    B | The answer is B. Note that A is a common distractor. | I considered (A). Final answer: B.
    B | B, not A | Not A, but B | A is wrong. B is correct. | A and C are wrong, so B | B rather than C
    B | A ferry is slower, so B. | B) Vitamin C | B) E. coli | B. John F. Kennedy | B) A ferry | B) 5 m
    B | A) Paris⏎B) Rome⏎C) Oslo⏎⏎The answer is B. | B⏎⏎A) is too far.⏎C) is too small.
    B | Answer: B) Rome⏎⏎Explanation:⏎A) Paris lies in France. | The answer is B. It can't be A or C.
    B | \boxed{x = 5}⏎Answer: B | Answer: Answer: B | I'd say B, e.g. for an X-ray | Die Antwort ist B.
    B | The correct option is (B). | **B**: Rome | **B.** Rome | The wrong answer is A. The right answer is B.
    B | Take each option:⏎⏎A) Paris: too far⏎B) Rome⏎C) Oslo⏎⏎So the answer is **B**. | It's B, as x is 5
    B | The correct answer is **B) Rome**.⏎⏎The others:⏎- A) Paris is in France⏎- C) Oslo is in Norway
    B | A could be correct, but it is slow. Final answer: B | Check each answer:⏎A) no⏎B) yes⏎Answer: B
    A | A | a | (a) | A. | A) a ferry | **A** Paris | The answer is A because B is slow | A is correct.
    A | Option A fits best | Answer: a | I choose A, a ferry. | The answer is (A) rather than (B).
    A | I choose A over B | The answer is A given the speed | A not B | Answer: A with certainty
    I | I | (I) | The answer is I. | I think the answer is I because it fits
    C | The answer is C because I computed it. | Answer seems to be C.
""")
NO_CHOICE = cases(r"""
    lists | A, B, C, D | A B C D | ABCD | A⏎B⏎C⏎D | A) x⏎B) y | (A) one (B) two (C) three | a) one b) two
    lists | Answer:⏎A) one⏎B) two | Answer: A. one B. two C. three | The answer is A, B, C or D | \boxed{A, B}
    lists | Each of A, B, C and D is correct | A: one⏎⏎B: two | A-D | Answer: A⏎B⏎C⏎D | Answer: A. B. C. D.
    lists | Answer: A) one⏎⏎B) two | Answer: A) one⏎C) three | A) B) C) D) | (A) (B)
    hedges | A or B | B/C | Either (B) or (C) | The answer is B or C | The answer is B, or maybe C | B and C
    hedges | \boxed{A} \boxed{B} | A or \boxed{B} | Answer: A⏎Answer: B | B is correct. C is also correct.
    hedges | Answer: B. Actually, it is C. | Answer: A (Paris) or B (Rome) | B) Rome, but it could be C
    hedges | The answer is B, but C might be right | A is correct, and so is B
    none | I don't know. | I am not sure | A ferry is slower. | The answer is a ferry. | Answer: A ferry | N/A
    none | Not B | B is wrong | The answer is not B | I would not choose B | Vitamin C helps | It is 5 °C
    none | <think>The answer is B | Answer | Because | İ) one
""")


@pytest.mark.parametrize(("grader", "expected", "reply", "right"), REPORTED)
def test_the_reported_faults(grader, expected, reply, right):
    assert GRADERS[grader](reply, expected) is right


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("I think so", "I think so"),
        ("<think>a</think>b", "b"),
        ("<THINKING>a\n</Thinking>b", "b"),
        ('<reasoning effort="low">a</reasoning>b', "b"),
        ("<seed:think>a</seed:think>b", "b"),
        ("<think>a</think>c<thought>a</thought>b", "b"),
        ("<think>a <reasoning> c</think>b", "b"),
        ("a</think>b", "b"),
        ("<think>a</think>", ""),
        ("<think />b", "<think />b"),
        ("[THINK]a[/THINK]b", "b"),
        ("◁think▷a◁/think▷b", "b"),
        ("<|channel>thought\na<channel|>b", "b"),
        ("<|begin_of_thought|>a<|end_of_thought|><|begin_of_solution|>b<|end_of_solution|>", "b"),
        ("<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b<|end|>", "b"),
        ("<|channel|>final <|constrain|>json<|message|>b<|return|>", "b"),
        ("analysisWe add.assistantfinalb", "b"),
        ("analysis shows b", "analysis shows b"),
        ("<think>a", None),
        ("<think>a</think>b<think>c", None),
        ("<think>a<reflection>c</reflection>b", None),
        ("[THINK]a", None),
        ("<|channel|>analysis<|message|>a<|end|>", None),
        ("analysisWe add", None),
    ],
)
def test_what_follows_the_reasoning(reply, answer):
    assert after_reasoning(reply) == answer


@pytest.mark.parametrize("grader", ["numbers/2", "contains/2"])
@pytest.mark.parametrize(("value", "written"), SPELLINGS)
def test_a_number_is_read_whole(grader, value, written):
    reply, opposite = f"It is {written} in all.", value[1:] if value.startswith("-") else f"-{value}"
    assert GRADERS[grader](reply, value) and GRADERS[grader](written, value)
    assert GRADERS[grader](written, written) and GRADERS["numbers/2"](value, written)
    for other in {opposite, *re.findall("[0-9]+", written)} - {value}:
        assert not GRADERS[grader](reply, other)


@pytest.mark.parametrize(
    ("grader", "expected", "reply", "right"),
    [
        *(("numbers/2", *case, True) for case in RIGHT_NUMBERS),
        *(("numbers/2", *case, False) for case in WRONG_NUMBERS),
        *(("contains/2", *case, True) for case in RIGHT_CONTAINS),
        *(("contains/2", *case, False) for case in WRONG_CONTAINS),
        ("exact/2", "café", "<think>tea</think>\n cafe\u0301\n", True),
        ("exact/2", "a\nb", "a\r\nb", True),
        ("exact/2", "Paris", "paris", False),
        ("exact/2", "7250", "7,250", False),
        ("contains/2", "café", "A cafe\u0301.", True),
        *(("choice/1", expected, "B", True) for expected in ("b", "(B)", "B.", " B) ")),
    ],
)
def test_grades(grader, expected, reply, right):
    assert GRADERS[grader](reply, expected) is right
    assert GRADERS[grader](expected, expected)


@pytest.mark.parametrize(("option", "reply"), CHOICES + NO_CHOICE)
def test_a_reply_is_right_for_the_option_it_chooses_alone(option, reply):
    right = [letter for letter in "ABCDEFIN" if GRADERS["choice/1"](reply, letter)]
    assert right == ([option] if len(option) == 1 else [])


@pytest.mark.parametrize(
    ("grader", "expected"),
    [
        *((grader, expected) for grader in GRADERS for expected in ("", " \n", "<think>1")),
        *cases("numbers/2 | none | 1/0 | 1e999999999 | π\nchoice/1 | Paris | 2 | AB | A or B | Vitamin C"),
    ],
)
def test_an_unusable_expected_answer_does_not_match_itself(grader, expected):
    assert not GRADERS[grader](expected, expected)


@given(st.integers(-(10**15), 10**15), st.integers(1, 10**6))
def test_a_fraction_matches_its_value_and_not_its_neighbour(top, bottom):
    reply = rf"So $\frac{{{top:,}}}{{{bottom:,}}}$."
    for grader in (GRADERS["numbers/2"], GRADERS["contains/2"]):
        assert grader(reply, str(Fraction(top, bottom)))
        assert not grader(reply, str(Fraction(top + 1, bottom)))


PIECES = [*"019٣.,/^e-{}()%$ \nAbıİſ\u212a½²\ud800"]
PIECES += [r"\frac", r"\boxed{", "Answer: ", " million", "</think>", " or ", "万", " mil", "是", "\u200b"]
JUMBLES = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(JUMBLES, JUMBLES)
def test_any_text_gets_a_grade(reply, expected):
    for grader in GRADERS.values():
        assert type(grader(reply, expected)) is type(grader(reply, reply)) is bool


FLOODS = ["9", "(", " ", "*", "1,", ",000", "1/", "1.", "9^9", "1e499 ", "A ", "\u0301\u0323"]
FLOODS += [r"\boxed{", r"\frac{1}{", "<think ", "Answer: ", "1万", "111 ", "答案", "'a ", "\u200b"]


@pytest.mark.parametrize("piece", FLOODS)
@pytest.mark.slow
def test_a_flood_is_wrong(piece):
    reply = piece * (20_000 // len(piece))
    assert not any(
        grader(reply, "C" if name.startswith("choice") else "7") for name, grader in GRADERS.items()
    )


def test_the_manuals_examples():
    page = (Path(__file__).parents[2] / "docs" / "graders.md").read_text(encoding="utf-8")
    table = page.split("## Examples")[1].split("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in table.split("\n") if line.startswith("| `")]
    seen = set()
    for row in rows:
        grader, expected, reply, verdict = (cell.strip(" `").replace("⏎", "\n") for cell in row)
        seen.add(grader)
        assert verdict == ("right" if grade(grader, reply, expected) else "wrong"), row
    assert seen == {"answer/1", "numbers/3", "contains/3", "choice/2", "exact/2"}
