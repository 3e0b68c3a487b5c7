import pytest

from ledger_core.rules.graders import grade


@pytest.mark.parametrize(
    ("grader", "answer", "expected", "right"),
    [
        ("exact/1", " Paris\n", "Paris", True),
        ("exact/1", "paris", "Paris", False),
        ("exact/1", "cafe\u0301", "café", True),
        ("numbers/1", "It is 482.", "482", True),
        ("numbers/1", "4820", "482", False),
        ("numbers/1", "482 or 483", "482", False),
        ("numbers/1", "123,456", "123, 456", True),
        ("numbers/1", "456 and 123", "123, 456", False),
        ("numbers/1", "1,000.0", "1000", True),
        ("numbers/1", "−5", "-5", True),
        ("numbers/1", "-5", "5", False),
        ("numbers/1", "route-5", "5", True),
        ("numbers/1", "none", "none", False),
        ("contains/1", "In NEW  york, then Paris.", "New York\nParis", True),
        ("contains/1", "Paris, then New York", "New York\nParis", False),
        ("contains/1", "Parisian", "Paris", False),
        ("contains/1", "yes", "yes\nyes", False),
        ("contains/1", "a+b", "a+b", True),
        ("contains/1", "anything", " ", False),
    ],
)
def test_grades(grader, answer, expected, right):
    assert grade(grader, answer, expected) is right
