"""The generators. A seed gives the same data for ever, so neither they nor words.txt may change."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files as package_files
from itertools import islice

from ledger_core.designs.specialists.draws import Draws
from ledger_core.designs.specialists.questions import (
    Row,
    by_chance,
    content_of,
    data_file,
    draw_questions,
    in_turns,
)
from ledger_core.errors import BadInput
from ledger_core.rules.data import Dataset
from ledger_core.schema.plan import Corpus

MOST_ROWS = 500_000
FEWEST_TOKENS_IN_A_ROW = 4
ROUTINGS = {"pairs/1": by_chance, "pairs/2": in_turns}

CountTokens = Callable[[str], int]


def words() -> list[str]:
    """No word is inside another, so no name is either."""
    return (
        (package_files("ledger_core.designs.specialists") / "words.txt").read_text(encoding="utf-8").split()
    )


def generate(corpus: Corpus, count_tokens: CountTokens) -> Dataset:
    """`count_tokens` is the model's tokenizer, asked only when the sizes are in tokens."""
    sizes = corpus.rows or corpus.tokens
    if len(sizes) == 1:
        sizes = sizes * corpus.files
    counts = sizes if corpus.rows else [size // FEWEST_TOKENS_IN_A_ROW + 1 for size in sizes]
    if sum(counts) > MOST_ROWS:
        key = "rows" if corpus.rows else "tokens"
        raise BadInput(f"corpus.{key}: the generator makes at most {MOST_ROWS:,} rows in all")

    values = Draws(corpus.seed, "values").dealt(range(100, 1000))
    files = [[Row(name, str(next(values))) for name in names] for names in _names(counts, corpus.seed)]
    if corpus.tokens:
        files = [_cut(rows, size, count_tokens) for rows, size in zip(files, sizes, strict=True)]
    routing = ROUTINGS[corpus.generator]
    return Dataset(
        questions=tuple(draw_questions(files, corpus.questions, corpus.two_file_share, corpus.seed, routing)),
        files=tuple(data_file(f"file-{number}", rows) for number, rows in enumerate(files, 1)),
        seed=corpus.seed,
    )


def _names(counts: Sequence[int], seed: int) -> list[list[str]]:
    """Each file gets words of its own while there are enough.

    Names that share a word across files are easy to confuse, and only the generalist sees two files at once.
    """
    pool = Draws(seed, "words").shuffled(words())
    spare, total = len(pool) - 2 * len(counts), sum(counts)
    shares = [2 + spare * count // total for count in counts]
    if spare >= 0 and all(count <= share * (share - 1) for count, share in zip(counts, shares, strict=True)):
        unused = iter(pool)
        sources = [_pairs(list(islice(unused, share))) for share in shares]
    else:
        sources = [_pairs(pool)] * len(counts)
    return [list(islice(source, count)) for source, count in zip(sources, counts, strict=True)]


def _pairs(pool: Sequence[str]) -> Iterator[str]:
    """Every ordered pair once. The first len(pool) // 2 of them have no word in common."""
    size = len(pool)
    for gap in range(1, size):
        for first in (*range(0, size, 2), *range(1, size, 2)):
            yield f"{pool[first]} {pool[(first + gap) % size]}"


def _cut(rows: list[Row], tokens: int, count_tokens: CountTokens) -> list[Row]:
    fitting = bisect_right(range(1, len(rows) + 1), tokens, key=lambda n: count_tokens(content_of(rows[:n])))
    if not fitting:
        raise BadInput(f"corpus.tokens: {tokens} is too few for one row")
    return rows[:fitting]
