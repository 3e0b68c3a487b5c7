"""`answer/1`. Every case here is model-labelled."""

import csv
from pathlib import Path

import pytest

from ledger_core.rules.graders import grade
from tests.rules.test_grading import NO_CHOICE, SPELLINGS, cases

RIGHT = cases(r"""
    Atown | Atown | atown. | **Atown** | *Atown* | "Atown" | 'Atown' | `Atown` | Atown! | - Atown | (Atown)
    Atown | Answer: Atown | The answer is Atown. | **Answer:** Atown | **Final Answer**⏎Atown | Answer:⏎⏎Atown
    Atown | \boxed{Atown} | $\boxed{\text{Atown}}$ | <answer>Atown</answer> | {"answer": "Atown"}
    Atown | Btown or Ctown? No, neither.⏎Answer: Atown | Btown is larger. So the capital is Atown.
    Atown | Answer: Btown⏎Wait, it moved.⏎Answer: Atown | Answer: Btown⏎Final answer: Atown
    Atown | Answer: Let's work through it.⏎The answer is Atown. | The answer is \boxed{Atown}.
    Atown | The capital of X is Atown. | Atown is the capital of X. | It's Atown. | Capital: Atown
    Atown | The capital of Trinidad and Tobago is Atown. | Atown is the capital and largest city of X.
    Atown | The capital of the U.S. is Atown. | The capital of X is the city of Atown. | It is in Atown.
    Atown | The capital of X is Atown, which lies on the coast. | The capital of X is Atown. It is
    Atown | The capital of X is Atown. It is known for its port. | Sure! The capital of X is **Atown**.
    Atown | What is the capital of X? Atown | The answer is Atown because Btown is not a capital.
    Atown | Answer: Atown⏎⏎Explanation:⏎Btown lost that role in 1960. | <think>Btown?</think>Atown
    Atown | Die Hauptstadt von X ist Atown. | La capital de X es Atown. | La capitale de X est Atown.
    Atown | A capital de X é Atown. | Mji mkuu wa X ni Atown. | Atown ist die Hauptstadt. | Es ist Atown.
    Atown | Antwort: Atown | Réponse : Atown | La respuesta correcta es Atown. | Jibu ni Atown | 答案：Atown
    Atown | # Answer⏎Atown | The capital of X is:⏎⏎**Atown** | It could be Btown, but the answer is Atown.
    Atown | {"answer": "Atown", "reason": "it is the seat"} | Answer: Atown⏎Confidence: high | Atown ✅
    Париж | Столица Франции — Париж. | Париж — столица Франции. | Ответ: париж
    北京 | 中国的首都是北京。 | 北京是中国的首都。 | 答案是北京 | 北京。 | 中华人民共和国的首都是北京
    東京 | 日本の首都は東京です。 | 東京は日本の首都です。 | 答えは「東京」です。 | 東京です
    서울 | 한국의 수도는 서울입니다. | 서울은 한국의 수도입니다. | 정답: 서울 | 서울이 수도입니다.
    กรุงเทพ | เมืองหลวงของไทยคือกรุงเทพ | คำตอบคือกรุงเทพครับ | กรุงเทพเป็นเมืองหลวงของไทย
    ঢাকা | বাংলাদেশের রাজধানী ঢাকা। | উত্তর: ঢাকা | উত্তর হলো ঢাকা।
    ఢిల్లీ | భారతదేశ రాజధాని ఢిల్లీ. | సమాధానం: ఢిల్లీ
    दिल्ली | भारत की राजधानी दिल्ली है। | उत्तर: दिल्ली | उत्तर दिल्ली है।
    5 | 5 | 5.0 | 2 + 3 = 5 | 2+3=5. | The sum of 2 and 3 is 5. | She has 5 apples. | $5 | ৫ | 5 cm²
    5 | 5 is the sum of 2 and 3. | 2 + 3 = 4 + 1 = 5 | 2 + 3⏎#### 5 | \boxed{5} after 3 days | 5 + 0 = 5
    5 | She had 2 and got 3. So she has 5 apples. | 2 + 3 = 5 apples | 2加3等于5。 | 答案是5个。 | x = 5
    5 | Answer: 2 + 3 = \boxed{5} | 2 + 3 equals 5 | If she buys 3, the answer is 5. | Die Antwort ist also 5.
    4.2 | 4,2 | Die Antwort ist 4,2.
    20% | 0.2 | 20 percent
    B | B | (b) | B) Porto | Answer: B | The answer is (B). | Option B | Antwort: B | B is correct. | B. Porto
    B | A is wrong. B is correct. | Answer: B (Porto) | B) Not enough is known
    A | A | The answer is A. | A) a ferry | The answer is A because a ferry is slow.
    yes | Yes. | Yes, it is. | Answer: yes
    no | No, it is not. | No. It has no coast. | The answer is no.
    false | False. The moon is smaller. | The statement is false.
    The Hague | the hague | It is The Hague. | Hague
    Shakespeare | Hamlet was written by Shakespeare. | Shakespeare wrote Hamlet.
    Apollo 11 | It was Apollo 11.
    Zn | Zinc has the chemical symbol Zn. | Zinc has a chemical symbol of Zn. | It has the symbol 'Zn'.
    slept | The past tense of 'sleep' is simply 'slept'.
""")
WRONG = cases(r"""
    Atown | Btown | Atown or Btown | Btown or Atown | Not Atown | It is not Atown, it is Btown | Atownia
    Atown | Atown, Btown, Ctown | Btown, Ctown, Atown | Atown and Btown | Btown and Atown | Atown/Btown
    Atown | Atown⏎Btown | Btown⏎Atown | Atown. Btown. | 1. Atown⏎2. Btown | Atown; Btown | Atown (Btown)
    Atown | Atown is large.⏎Answer: Btown | New Atown | The capital is New Atown. | Atown City | Atown?
    Atown | Maybe Atown | It might be Atown. | It is probably Atown. | I don't think it is Atown.
    Atown | Answer: Atown or Btown | Answer: Atown, Btown | Answer: Atown⏎Btown⏎Ctown | Answer: not Atown
    Atown | Answer: Btown⏎Answer: Atown | Answer: Atown⏎Answer: Btown | \boxed{Btown} \boxed{Atown}
    Atown | \boxed{Atown} or Btown | Btown or \boxed{Atown} | \boxed{Atown, Btown} | \boxed{Atown}, Btown
    Atown | Answer: Atown. Actually, it is Btown. | Answer: Atown. Or Btown. | Maybe the answer is Atown.
    Atown | The capital of Atown is Btown. | Atown is not the capital. | Atown is wrong. | Atown isn't it.
    Atown | Atown is a port. Btown is the capital. | Atown is the port; Btown is the capital.
    Atown | It is Atown. It is Btown. | It is Btown. It is Atown. | It is Btown and it is Atown.
    Atown | Atown is the capital, and so is Btown. | The capital is Btown, near Atown. | Atown is near Btown.
    Atown | The capital is Atown, but I am not sure. | A wrong answer is Atown. | <think>Atown | ᚠ
    Atown | The capital is Atown because of its size, or perhaps Btown. | Atown is one of the candidates.
    Atown | Atown oder Btown | Es ist nicht Atown. | No es Atown. | Ce n'est pas Atown. | Atown au Btown
    Atown | Ni Btown ni Atown | Vielleicht ist es Atown. | Não é Atown. | Si Atown | Atown ist falsch.
    Atown | Btown is the capital. So is Atown. | The answer is Atown, which is wrong. | Some say it is Atown.
    Atown | The capital is Atown. This is false. | Answer - Btown⏎Atown | Maybe, the answer is Atown.
    Париж | Не Париж | Париж или Лион | Столица — не Париж.
    北京 | 不是北京 | 北京或上海 | 北京不是首都。 | 首都可能是北京。 | 北京、上海 | 首都是北京大学
    京都 | 首都は東京都です。 | 京都ではありません。 | 京都か大阪です
    서울 | 서울이 아닙니다. | 서울 또는 부산 | 수도는 서울대학교입니다.
    กรุงเทพ | ไม่ใช่กรุงเทพ | กรุงเทพหรือเชียงใหม่
    ঢাকা | রাজধানী ঢাকা নয়। | ঢাকা বা খুলনা
    ఢిల్లీ | రాజధాని ఢిల్లీ కాదు. | రాజధాని న్యూ ఢిల్లీ
    दिल्ली | राजधानी दिल्ली नहीं है। | राजधानी नई दिल्ली है।
    5 | 6 | 15 | 5.5 | 5,5 | -5 | 5 or 6 | 4, 5, 6 | 4 5 | 5 + 1 = 6 | not 5 | more than 5 | at least 5 | 5-6
    5 | x = 4, x = 5 | 5 million | \boxed{5} million | -\boxed{5} | \sqrt{5} | 5\pi | 5π | 5 and 6 | 5/x | A5
    5 | 2 + 3 ≠ 5 | x > 5 | It is 4 or 5. | 5 ist falsch | 5万 | 5 + x | It is 5. It is 6.
    B | A | Maybe B | B? | Not B | B or C | B) Porto⏎C) Faro | B) Porto, or maybe C
    yes | No. | Yes and no | Yes, or no. | Yes. No. | Yes, maybe.
    no | No idea. | Yes, no doubt.
    C++ | C | C#
    C | C++ | C#
    Apollo 11 | Apollo 110 | Apollo 11 or 12
    Zn | It has the symbols Zi and Zn. | It has the same as Zn. | It has the symbol Zi, Zn.
    Zn | It has the symbol Zi or Zn. | It has the old symbol Zn. | It has the symbol Zi Zn.
    Zn | It has a rival Zn. | It has the Zi Zn. | It has the capital New Zn.
""")
AWKWARD = ["Trinidad and Tobago", "To be or not to be", "Not guilty", "Washington, D.C.", "AC/DC", "No"]
AWKWARD += [
    "red, green, blue",
    "Maybe",
    "St. Louis",
    "Guess Who?",
    "C++",
    "A*",
    "x > 5",
    "3, 4",
    "Los Angeles",
]


@pytest.mark.parametrize(("expected", "reply"), RIGHT)
def test_one_final_answer_is_right(expected, reply):
    assert grade("answer/1", reply, expected)
    assert not grade("answer/1", reply, "Btown")


@pytest.mark.parametrize(("expected", "reply"), WRONG)
def test_a_rival_a_denial_or_a_hedge_is_wrong(expected, reply):
    assert not grade("answer/1", reply, expected)


@pytest.mark.parametrize("expected", AWKWARD)
def test_the_expected_answers_own_words_are_not_the_replys(expected):
    for form in ("{}", "Answer: {}", "The title is {}."):
        assert grade("answer/1", form.format(expected), expected), form
    for form in ("{} or Btown", "It is not {}"):
        assert not grade("answer/1", form.format(expected), expected), form


@pytest.mark.parametrize(("value", "written"), SPELLINGS)
def test_a_number_is_compared_by_value(value, written):
    assert grade("answer/1", written, value) and grade("answer/1", written, written)
    assert not grade("answer/1", written, "99")


@pytest.mark.parametrize("reply", [reply for _, reply in NO_CHOICE])
def test_a_reply_that_chooses_no_option_is_wrong_for_each(reply):
    assert not any(grade("answer/1", reply, letter) for letter in "ABCD")


def test_the_starters_questions_may_be_answered_in_a_word_or_a_sentence():
    with (Path(__file__).parents[2] / "runner/starter/questions.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        subject, city = row["question"].removeprefix("What is ").removesuffix("?"), row["answer"]
        for reply in (city, f"{subject} is {city}.", f"{city} is {subject}."):
            assert grade("answer/1", reply, city), reply
