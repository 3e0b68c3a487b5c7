"""Stray quotes never join rows in silence, and a cell may still hold several lines."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger_core import BadInput, read_questions
from tests.inputs.test_questions import saved

SUMS = [[f"What is {n} + {n}?", str(2 * n)] for n in range(1, 31)]
CAPITALS = [[f"c{n}", f"Which is the capital of land {n}?", f"Town {n}", "maps"] for n in range(1, 31)]
TABLES = [[["question", "answer"], *SUMS], [["id", "question", "answer", "tags"], *CAPITALS]]


def with_strays(table, separator, *pairs):
    """Each pair is the (row, column) that a quote opens, and the one that a quote closes."""
    rows = [list(row) for row in table]
    for (first, opened), (last, closed) in pairs:
        rows[first][opened] = f'"{rows[first][opened]}'
        rows[last][closed] += '"'
    return "".join(f"{separator.join(row)}\n" for row in rows)


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("pairs", [[(1, 16)], [(n, n + 1) for n in range(1, 31, 2)]])
def test_thirty_questions_do_not_become_fifteen(tmp_path, separator, column, pairs):
    text = with_strays(TABLES[0], separator, *(((first, column), (last, column)) for first, last in pairs))
    with pytest.raises(BadInput, match=f"line 2: a pair of quotes joins lines 2 to {pairs[0][1] + 1} into"):
        read_questions(saved(tmp_path, text))


@given(st.data(), st.sampled_from(TABLES))
@pytest.mark.slow
def test_wherever_the_two_quotes_stand(tmp_path_factory, data, table):
    rows = sorted(data.draw(st.sets(st.integers(1, 30), min_size=2, max_size=2)))
    pair = [(row, data.draw(st.integers(0, len(table[0]) - 1))) for row in rows]
    path = saved(tmp_path_factory.getbasetemp(), with_strays(table, ",", pair))
    with pytest.raises(BadInput, match=f"line {rows[0] + 1}: "):
        read_questions(path, answers_required=False)


def test_among_real_quotes_commas_and_empty_lines(tmp_path):
    text = 'question,answer\n"One, two\nand?",3\n"Well, what is 2 + 2?,4\n\nAnd, then, 3 + 3?",6\n'
    with pytest.raises(BadInput, match="line 4: a pair of quotes joins lines 4 to 6"):
        read_questions(saved(tmp_path, text))


def test_one_of_the_joined_rows_has_a_separator_too_many(tmp_path):
    table = [*TABLES[0][:10], ["What is 1,000 + 7?", "1007"], *TABLES[0][10:]]
    with pytest.raises(BadInput, match="joins lines 5 to 20"):
        read_questions(saved(tmp_path, with_strays(table, ",", ((4, 0), (19, 0)))))


@pytest.mark.parametrize("separator", [",", ", ", "\t"])
@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("rows", [(4, 5), (4, 19)])
def test_ditto_marks(tmp_path, separator, column, rows):
    table = [list(row) for row in TABLES[1]]
    for row in rows:
        table[row][column] = '"'
    with pytest.raises(BadInput, match="line 5: a cell holds only a quote"):
        read_questions(saved(tmp_path, with_strays(table, separator)))


@pytest.mark.parametrize("header", ["question,answer", '"question","answer"'])
def test_two_files_that_were_joined_each_with_its_byte_order_mark(tmp_path, header):
    halves = [f"\ufeff{header}\r\n{written(half)}" for half in (SUMS[:15], SUMS[15:])]
    assert [[each.text, each.expected] for each in read_questions(saved(tmp_path, "".join(halves)))] == SUMS


def written(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "question",
    [
        "Read this.\nWhat is it?",
        "Read this, then answer; be brief.\nWhat is it?",
        "Dear Jo,\n\nWhat is it?",
        "Jo has 1,500 pears, and eats 2.\nA fox takes 3,000.\n\nSo, how many, now?\nSay.",
        "name,size\nant,1\nbee,2\nWhich is larger?",
        "1,2\n3,4\nWhat is their sum?",
        "def f():\n\treturn 1;\nWhat is f()?",
    ],
)
def test_a_real_cell_of_several_lines(tmp_path, table, separator, question):
    header, first, *others = table
    row = [question if name == "question" else cell for name, cell in zip(header, first, strict=True)]
    questions = read_questions(saved(tmp_path, written([header, row, *others], separator)))
    assert (len(questions), questions[0].text) == (30, question)


def test_one_that_looks_like_rows_among_many_that_do_not(tmp_path):
    rows = [[f"Jo has {price}\nHow much is that?", "1"] for price in ("$1,500", *range(30))]
    assert len(read_questions(saved(tmp_path, written([["question", "answer"], *rows])))) == 31
