import pandas
import pytest

from ledger_core import BadInput, read_files
from ledger_core.designs.specialists.pasted import what_was_read
from tests.support.tables import workbook

ROWS = [("lemons", "14"), ("oat milk", "9")]
FRAME = pandas.DataFrame({"Fruit": ["lemons", "oat milk"], "Weight": [14, 9]})


def rows_of(path):
    (file,) = read_files(path)
    return [(row.name, row.value) for row in file.rows]


@pytest.fixture(params=["file", "folder"])
def read(request, tmp_path):
    def read(text):
        path = tmp_path / ("stock.tsv" if "\t" in text else "stock.csv")
        path.write_text(text, encoding="utf-8")
        return rows_of(path if request.param == "file" else tmp_path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "lemons,14\noat milk,9\n",
        "lemons, 14\n\noat milk, 9",
        "name,value\nlemons,14\n,\nname,value\noat milk,9\n",
        "value,name\n14,lemons\n9,oat milk\n",
        "Price;Item\n14;lemons\n9;oat milk\n",
        "Item\tPrice\nlemons\t14\noat milk\t9\n",
        "Fruit, Weight (kg)\nlemons, 14\noat milk, 9\n",
        "Stock,VALUE,Name\n200,14,lemons\n,9,oat milk\n",
        "Stock list,\n,\nFruit,Weight\nlemons,14\n,\noat milk,9\n",
        "# Exported: today, by Jo\n# Source: shop\nname,value\nlemons,14\noat milk,9\n",
        "Stock list,\nname,value\nlemons,14\noat milk,9\n",
        "sep=;\nlemons;14\noat milk;9\n",
        ",name,value\n0,lemons,14\n1,oat milk,9\n",
        ",Fruit,Weight\n5,lemons,14\n0,oat milk,9\n",
        "\tFruit\tWeight\n0\tlemons\t14\n1\toat milk\t9\n",
        "Unnamed: 0,Fruit,Weight\n0,lemons,14\n1,oat milk,9\n",
        ",0,1\n0,lemons,14\n1,oat milk,9\n",
        ",0\nlemons,14\noat milk,9\n",
        '"","Fruit","Weight"\n"1","lemons",14\n"2","oat milk",9\n',
        '"","x"\n"lemons",14\n"oat milk",9\n',
        ",lemons,14\n,oat milk,9\n",
        "\tlemons\t14\t\n\toat milk\t9\t\n",
        ",Item,,Price\n,lemons,,14\n,oat milk,,9\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("apple,red\npear,green\n", [("apple", "red"), ("pear", "green")]),
        ("lemons,n/a\nfig,1\nkiwi,2\n", [("lemons", "n/a"), ("fig", "1"), ("kiwi", "2")]),
        ("rent, 1,200\nfood, 300\n", [("rent", "1,200"), ("food", "300")]),
        ('"Big" apple, red; sweet\n', [('"Big" apple', "red; sweet")]),
        ('a,"x;y"\n"Smith, Jo","1,200"\n', [("a", "x;y"), ("Smith, Jo", "1,200")]),
        ("Smith, Jo;1,5\nLee, Al;007\n", [("Smith, Jo", "1,5"), ("Lee, Al", "007")]),
    ],
)
def test_a_table_with_no_header_keeps_every_row(read, text, rows):
    assert read(text) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Product,Price,Stock\nlemons,14,200\n", 'line 1: it is not clear .* "Product", "Price", "Stock"'),
        ("Fruit,Weight,Left\nlemons,14,200\n", 'line 1: it is not clear .* "Fruit", "Weight", "Left"'),
        (",Price,Stock\n2019,14,200\n", "line 1: it is not clear"),
        ("name,value,value\nlemons,14,200\n", "line 1: it is not clear"),
        ("lemons,14,200\n", 'line 1: this line has 3 cells.* "lemons", "14", "200"'),
        ("lemons\t\t200\n", "line 1: this line has 3 cells"),
        ("name\tvalue\tstock\nlemons\t\t200\n", "line 2: this row has no value"),
        ("name\tvalue\tstock\n\t14\t200\n", "line 2: this row has no name"),
        ("name,value\nlemons,14,200\n", "line 2: more cells than the header"),
        ("lemons,\nfig,1\n", "line 1: this row has no value"),
        ('"sour\nlemons",14\nfig,1\n', "line 1: a cell holds a line break"),
        ("Weight,Fruit\n14,lemons\n9,fig\n", 'line 1: it is not clear .* "Weight", "Fruit"'),
        ("Details,Values\nFruit,Weight\nlemons,14\nfig,9\n", "line 2: this looks like a second header"),
        (",12\nlemons,14\n", "line 1: this row has no name"),
        ("lemons,14\nname,value\nfig,1\n", "line 1: this stands above the header, on line 2"),
        ('name,value\nlemons,"one\ntwo"\n', "line 2: a cell holds a line break"),
        ("name,value\n", "line 1: this file has no rows"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_columns(read, text, message):
    with pytest.raises(BadInput, match=f"stock..sv, {message}"):
        read(text)


def test_a_row_of_totals_is_pointed_out(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [*ROWS, ["Total", 23]])
    assert 'Warning: its last row, "Total"' in what_was_read(path, read_files(path))[-1]


def test_a_folder_is_read_whole_and_says_what_it_left_out(tmp_path):
    FRAME.to_excel(tmp_path / "a.xlsx")
    FRAME.iloc[[0, 1]].set_axis([1, 0]).rename(index={0: 7}).astype(str).to_parquet(tmp_path / "b.parquet")
    FRAME.to_json(tmp_path / "c.json")
    workbook(tmp_path / "d.xlsx", [[], [None, "lemons", 14.0], [None, "oat milk", 9]])
    (tmp_path / "notes.txt").write_text("lemons\t15\n")
    (tmp_path / "older").mkdir()
    (tmp_path / "~$a.xlsx").write_bytes(b"\0")
    files = read_files(tmp_path)
    assert [[(row.name, row.value) for row in file.rows] for file in files] == [ROWS] * 4
    headed = '2 rows; names under "Fruit", values under "Weight"; the first is "lemons" = "14"'
    assert what_was_read(tmp_path, files) == [
        f"Read from {tmp_path}: 4 files, 8 rows.",
        *(f"  {name}: {headed}" for name in "abc"),
        '  d: 2 rows; no header; the first is "lemons" = "14"',
        'Not read, as they are not named like tables: "notes.txt", "older"',
    ]
    assert rows_of(tmp_path / "a.xlsx") == ROWS

    (tmp_path / "e.ods").write_bytes(b"PK")
    with pytest.raises(BadInput, match=r"e.ods: a .ods file cannot be read"):
        read_files(tmp_path)
