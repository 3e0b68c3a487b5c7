import pytest

from ledger_core.designs.specialists.catalogue import Catalogue, Entry

NAMES = ["apple", "red apple", "value", "item 1", "item 12", "Zoë", "東京", "mA", "MA", "Smith, John", "C++"]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How much is a red apple, and an apple?", ["red apple", "apple"]),
        ("How much is a pineapple or item 123?", []),
        ("Compare item 12 with item 1 and item 12.", ["item 12", "item 1"]),
        ('What is the value of "apple"?', ["apple"]),
        ("What is the value of “RED APPLE”?", ["red apple"]),
        ("A red\u00a0apple, or a red\n  apple?", ["red apple"]),
        ("Who is Zoe\u0308?", ["Zoë"]),
        ("東京の人口は", ["東京"]),
        ("MA, then mA", ["MA", "mA"]),
        ("Does Smith, John know C++?", ["Smith, John", "C++"]),
    ],
)
def test_the_names_in_a_question(question, expected):
    catalogue = Catalogue(Entry(name, 0) for name in NAMES)
    assert [entry.name for entry in catalogue.quoted_in(question)] == expected


def test_recorded_rows_may_have_commas_on_either_side():
    files = ["Smith, John, 42\nSmith, Jane, 43", "Paris, old, large"]
    found = Catalogue.of_recorded(enumerate(files)).quoted_in("Is Smith, Jane in Paris?")
    assert found == [Entry("Smith, Jane", 0), Entry("Paris", 1)]
