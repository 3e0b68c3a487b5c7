"""`numbers/3`, `contains/3` and `choice/2`. Every case here is model-labelled."""

import pytest

from ledger_core.rules.graders import grade
from tests.rules import test_grading as english
from tests.rules.test_grading import cases

SPELLINGS = cases(r"""
    4.2 | 4,2 | 4,20 | 4{,}2 | ৪.২ | ४.२ | ๔.๒ | ౪.౨
    0.125 | 0,125
    2602 | 2 602 | ২,৬০২ | 2千6百2 | 2.602,00
    1234567.5 | 1.234.567,5 | 1 234 567,5 | 1\,234\,567{,}5
    6000000 | 6 Millionen | 6 millones | 6 millions | 6 milhões | 6 млн | 600萬 | 6百万 | 600만 | 6 ล้าน
    6000000 | milioni 6 | ৬০ লাখ | 60 లక్షలు | 60 लाख | 6.000.000 | **6** Mio.
    2500000000 | 2,5 Milliarden | 2,5 milliards | 2500 millones | 2,5 mil millones | 25亿 | 250 करोड़
    125000000 | 1億2千5百万 | 1亿2500万 | 1억 2500만
    35000 | 3万5000 | 3.5万 | 35 mil | 35 тысяч | 3만 5천원
    -5 | минус 5 | 负5 | マイナス5 | moins 5
    20% | 20 Prozent | 百分之20 | asilimia 20 | 20 प्रतिशत
""") + [("18", f"1{unseen}8") for unseen in "\u200b\u2060\xad\ufeff"]
MARKS = ["Antwort: {}", "La respuesta es {}.", "Réponse : {}", "A resposta correta é {}.", "Ответ: {}"]
MARKS += ["答案：{}", "答案是{}。", "答えは{}です。", "정답은 {}입니다.", "คำตอบคือ{}", "Jibu ni {}."]
MARKS += ["উত্তর: {}", "సమాధానం: {}", "उत्तर {} है।", "Die richtige Antwort lautet {}.", "Answer:\u200b {}"]
DENIALS = ["{} ist falsch.", "Nicht {}.", "{} no es correcta.", "No es {}.", "Ce n'est pas {}.", "Не {}."]
DENIALS += [
    "{} está errada.",
    "{} неверно.",
    "{}不对。",
    "不是{}。",
    "{}ではありません。",
    "{}は間違いです。",
]
DENIALS += ["{}가 아닙니다.", "ไม่ใช่ {}.", "{} si sahihi.", "{} ভুল।", "{} కాదు.", "{} सही नहीं है।"]
ORS = [" oder ", " o ", " ou ", " или ", "或", "か", " 또는 ", " หรือ ", " au ", " বা ", " లేదా ", " या "]

RIGHT_NUMBERS = cases(r"""
    18 | 答案是18。 | 9 × 2 = 18⏎答案：18 | 18, not 19 | Answer: 17⏎Wait, I miscounted.⏎Answer: 18
    18 | Answer: 17⏎Final answer: 18 | Antwort: 18, weil 9 × 2 = 18 | 18千米 | ১৮টি
    18 | We gave Mia 18 apples. | 18 พันธุ์
    2602 | Die Antwort ist 2.602. | Sie verdient 2.602 Dollar. | La respuesta es 2,602.
    2.602 | 2.602 | Die Antwort ist 2,602.
    4⏎2 | 4,2
    (3,4) | (3, 4)
""")
WRONG_NUMBERS = cases(r"""
    4 | 4,2 | 4 Millionen | 4만
    42 | 4,2
    1 | 1,000
    2602 | 2.602
    18 | Answer: 18⏎Final answer: 17 | Final answer: 17⏎Final answer: 18 | \boxed{18}, vielleicht 19
    18 | Answer: 17. Wait, maybe the answer is 18.
""")
RIGHT_CONTAINS = cases(r"""
    北京 | 中国的首都是北京。
    東京 | 首都は東京です。
    インド | それはインドです。
    서울 | 수도는 서울입니다. | 서울에서는
    กรุงเทพ | เมืองหลวงคือกรุงเทพครับ
    Python | 它是用Python写的。 | Python으로 | ใช้Pythonเขียน
    18 | 一共18个。 | 18개입니다 | ১৮টি
    कम | यह कम है।
    ঢাকা | তিনি ঢাকায় থাকেন।
    ఢిల్లీ | ఢిల్లీలో
""")
RIGHT_CONTAINS.append(("Paris", "Pa\xadris\u200b"))
WRONG_CONTAINS = cases(r"""
    कम | कमी | कमरा
    मल | कोमल
    కల | కలం
    インド | インドネシア
    서울 | 서울대학교 | 동서울
    มา | ม้า | หม่ำ
    ก | กา | เก | กิน
    Python | 用Pythonic写
    14 | 14,75 | 14 750 | 14万
    602 | 2 602
""")
CHOICES = cases(r"""
    B | The answer seems to be B.⏎⏎Answer: B | The answer is B. Many people pick A. | 选项A不对。答案是B。
    B | La respuesta correcta es la B. | A resposta é a B. | A opção B está correta. | Bが正解です。 | 我选B
    B | Die falsche Antwort ist A. Die richtige Antwort ist B. | B, nicht A | B, no A | AではなくBです
    B | A不是正确答案，B是正确答案。 | La bonne réponse est B, pas A. | Правильный ответ — B, а не A.
    I | The answer is I.
    A | A ist richtig. | A es correcta. | A resposta é A. | A是正确的
    C | Answer: Let's work through it.⏎So the answer is (C). | Antwort:⏎⏎Antwort: C | A resposta correta é C.
    C | Answer: A⏎That misreads the table, so I correct it.⏎Final answer: C | Answer: A⏎Oops.⏎Answer: C
    C | A) ist falsch, denn Wale sind Säugetiere.⏎Antwort: C | Antwort: A⏎Endgültige Antwort: C
    none | A) ist falsch, denn Wale sind Säugetiere. | Antwort: B, vielleicht auch C | Many people pick A.
    none | 答案是A和B | Respuesta: A y B | Die Antwort ist nicht A. | 정답은 A가 아닙니다.
    none | A는 정답이 아닙니다.
""")


def chosen(reply):
    return [letter for letter in "ABCDEFIN" if grade("choice/2", reply, letter)]


@pytest.mark.parametrize("grader", ["numbers/3", "contains/3", "answer/1"])
@pytest.mark.parametrize(("value", "written"), SPELLINGS)
def test_a_number_is_read_in_any_notation(grader, value, written):
    assert grade(grader, written, value) and grade(grader, f"Answer: {written}", value)
    assert grade(grader, written, written)
    assert not any(grade(grader, written, part) for part in ("2", "4", "5", "6", "600"))


@pytest.mark.parametrize("grader", ["numbers/3", "contains/3"])
@pytest.mark.parametrize(("value", "written"), english.SPELLINGS)
def test_english_numbers_are_read_as_before(grader, value, written):
    assert grade(grader, f"It is {written} in all.", value) and grade(grader, written, value)


@pytest.mark.parametrize("mark", MARKS)
def test_a_mark_sets_the_answer_apart_from_the_working(mark):
    for grader in ("numbers/3", "answer/1"):
        reply = f"9 × 2\n{mark.format(18)}"
        assert grade(grader, reply, "18") and not grade(grader, reply, "9")
    assert chosen(f"A) x\nB) y\n{mark.format('B')}") == ["B"]
    assert grade("answer/1", f"A) x\nB) y\n{mark.format('B')}", "B")


@pytest.mark.parametrize("denial", DENIALS)
def test_what_is_denied_is_not_the_answer(denial):
    assert chosen(denial.format("B")) == []
    assert chosen(f"{denial.format('A')} C") == ["C"]
    assert not any(grade(grader, denial.format(18), "18") for grader in ("numbers/3", "answer/1"))


@pytest.mark.parametrize("word", ORS)
def test_two_answers_are_none(word):
    assert chosen(f"Answer: B{word}C") == []
    for grader in ("numbers/3", "answer/1"):
        assert not grade(grader, rf"\boxed{{18}}{word}19", "18")


@pytest.mark.parametrize(
    ("grader", "expected", "reply", "right"),
    [
        *(("numbers/3", *case, True) for case in RIGHT_NUMBERS + english.RIGHT_NUMBERS),
        *(("numbers/3", *case, False) for case in WRONG_NUMBERS + english.WRONG_NUMBERS),
        *(("contains/3", *case, True) for case in RIGHT_CONTAINS + english.RIGHT_CONTAINS),
        *(("contains/3", *case, False) for case in WRONG_CONTAINS + english.WRONG_CONTAINS),
    ],
)
def test_grades(grader, expected, reply, right):
    assert grade(grader, reply, expected) is right
    assert grade(grader, expected, expected)


@pytest.mark.parametrize(("option", "reply"), CHOICES + english.CHOICES + english.NO_CHOICE)
def test_a_reply_is_right_for_the_option_it_chooses_alone(option, reply):
    assert chosen(reply) == ([option] if len(option) == 1 else [])
