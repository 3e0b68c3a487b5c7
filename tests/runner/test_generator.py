import hashlib
import json
import re
from collections import Counter

import pytest

from ledger_core import BadInput, Corpus
from ledger_core.designs.specialists.generator import generate, words


def make(count_tokens=None, **shape):
    sizes = {} if "tokens" in shape else {"rows": 40}
    shape = {"seed": 3, "files": 8, "questions": 40, "two_file_share": "0.25", **sizes, **shape}
    return generate(Corpus(**shape), count_tokens)


def rows_of(file):
    return dict(line.split(", ") for line in file.content.split("\n"))


def pieces(text):
    return len(re.findall(r"[a-z]+|\S|\n", text))


def digest(data):
    texts = [[file.name, file.content] for file in data.files]
    texts += [[question.text, question.expected, question.files] for question in data.questions]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]


def test_a_seed_gives_the_same_data_for_ever():
    assert digest(make()) == "6d2e12ebbd71091e"
    assert digest(make(pieces, files=3, tokens=[100, 250, 900], seed=4)) == "6e9e47e7337dcf67"
    assert digest(make(files=500, rows=3, seed=5)) == "e115c722759e2f6d"


def test_no_word_is_inside_another():
    text = " ".join(words())
    assert all(re.fullmatch("[a-z]+", word) and text.count(word) == 1 for word in words())


def test_the_pilots_shape_uses_each_word_and_value_once():
    rows = [row for file in make().files for row in rows_of(file).items()]
    assert len({word for name, _ in rows for word in name.split()}) == 2 * len(rows) == 640
    assert len({value for _, value in rows}) == 320
    assert all(re.fullmatch("[a-z]+ [a-z]+", name) and 100 <= int(value) <= 999 for name, value in rows)


@pytest.mark.parametrize("rows", [[300] * 8, [5, 20, 900], [1, 2000]])
def test_larger_files_still_keep_their_words_to_themselves(rows):
    data = make(files=len(rows), rows=rows)
    owners = Counter(word for file in data.files for word in set(" ".join(rows_of(file)).split()))
    assert [len(rows_of(file)) for file in data.files] == [file.rows for file in data.files] == rows
    assert set(owners.values()) == {1}


@pytest.mark.parametrize(("files", "rows"), [(1000, 2), (100, 200)])
def test_past_the_word_list_names_are_still_distinct(files, rows):
    assert (
        len({name for file in make(files=files, rows=rows).files for name in rows_of(file)}) == files * rows
    )


def test_sizes_in_tokens_are_filled_to_within_a_row():
    sizes = [50, 333, 1000]
    for file, size in zip(make(pieces, files=3, tokens=sizes).files, sizes, strict=True):
        assert size - 7 < pieces(file.content) <= size


@pytest.mark.parametrize(
    ("share", "questions", "expected"), [("0.25", 40, 10), ("0.25", 10, 3), ("1", 7, 7), ("0", 7, 0)]
)
def test_questions_quote_rows_of_the_files_that_they_name(share, questions, expected):
    data = make(two_file_share=share, questions=questions)
    assert sum(len(set(question.files)) == 2 for question in data.questions) == expected
    for question in data.questions:
        names = re.findall('"(.+?)"', question.text)
        values = [rows_of(data.files[file])[name] for name, file in zip(names, question.files, strict=True)]
        assert question.expected.split("\n") == values


def test_files_are_drawn_evenly_whatever_their_size():
    data = make(files=4, rows=[1, 5, 50, 500], questions=4000, two_file_share="1")
    for place in (0, 1):
        drawn = Counter(question.files[place] for question in data.questions)
        assert all(900 < drawn[file] < 1100 for file in range(4))


@pytest.mark.parametrize(
    ("shape", "message"), [({"rows": 10**12}, "corpus.rows"), ({"tokens": 2}, "too few")]
)
def test_impossible_sizes_are_named(shape, message):
    with pytest.raises(BadInput, match=message):
        make(pieces, **shape)


@pytest.mark.parametrize(("files", "rows"), [(30, 20), (25, 24), (3, 200), (2, 300)])
def test_the_second_generator_asks_every_row_before_any_again(files, rows):
    for seed in range(100, 105):
        shape = {"seed": seed, "files": files, "rows": rows, "questions": 300, "two_file_share": "1"}
        data = make(generator="pairs/2", **shape)
        assert data.files == make(**shape).files
        asked = [name for question in data.questions for name in re.findall('"(.+?)"', question.text)]
        assert len(set(asked)) == len(asked) == 600
        assert all(len(set(question.files)) == 2 for question in data.questions)


def test_the_second_generator_never_changes_either():
    assert digest(make(generator="pairs/2", files=7)) == "a1e61363aaf1dfa9"
