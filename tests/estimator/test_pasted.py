import json
from pathlib import Path

import pytest

from ledger_core.designs.specialists.pasted import (
    MOST_BYTES,
    MOST_FILES,
    FileSize,
    read_files,
    read_pasted,
    require_distinct_names,
)
from ledger_core.errors import BadInput

CASES = json.loads((Path(__file__).parent / "pasted_cases.json").read_text())


def plain(files):
    return [{"name": file.name, "rows": [[row.name, row.value] for row in file.rows]} for file in files]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_shared_case(case):
    if "files" in case:
        require_distinct_names(files := read_pasted(case["text"]))
        assert [file.headings and list(file.headings) for file in files] == [
            file.get("headings") for file in case["files"]
        ]
        assert plain(files) == [{"name": file["name"], "rows": file["rows"]} for file in case["files"]]
    else:
        with pytest.raises(BadInput, match=f"line {case['line']}: .*{case['says']}"):
            require_distinct_names(read_pasted(case["text"]))


def test_size_is_of_the_rows_as_an_agent_reads_them():
    (file,) = read_pasted("\n価格\r\nname;value\r\nりんご;12\r\nfig;3\r\n")
    assert file.size == FileSize(rows=2, bytes=9 + 4 + 1 + 6)
    assert [row.line for row in file.rows] == [4, 5]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (" \n", "holds no file"),
        ("f\na, 1\n\n" * (MOST_FILES + 1), "1,001 files"),
        ("é" * (MOST_BYTES // 2 + 1), "20 MB"),
    ],
    ids=["empty", "too many files", "too large"],
)
def test_limits(text, says):
    with pytest.raises(BadInput, match=says):
        read_pasted(text)


def test_a_folder_as_spreadsheets_save_it(tmp_path):
    (tmp_path / "a.csv").write_bytes(
        "\ufeffsep=;\r\nStock list;\r\n;\r\nName;Value\r\npoire;1,5\r\n;\r\nthé;2\r\n".encode()
    )
    (tmp_path / "b.TSV").write_bytes("oak\t3\r\n".encode("utf-16"))
    (tmp_path / "._a.csv").write_bytes(b"\0\5")
    (tmp_path / "notes.md").write_text("not data")
    assert plain(read_files(tmp_path)) == [
        {"name": "a", "rows": [["poire", "1,5"], ["thé", "2"]]},
        {"name": "b", "rows": [["oak", "3"]]},
    ]


def test_a_csv_file_is_one_table_unless_it_starts_with_a_name(tmp_path):
    path = tmp_path / "stock.csv"
    path.write_text("oak,3\n")
    assert [file.name for file in read_files(path)] == ["stock"]
    path.write_text("Stock list,\n,\nname,value\noak,3\n")
    assert plain(read_files(path)) == [{"name": "stock", "rows": [["oak", "3"]]}]
    path.write_text("trees,\noak,3\n,\ntools,\naxe,1\n")
    assert [file.name for file in read_files(path)] == ["trees", "tools"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("f\nthé, 2".encode("cp1252"), "line 2: is not UTF-8"),
        (b"PK\3\4\0\0", "not plain text"),
        (None, "No such file"),
    ],
)
def test_unreadable_files_name_their_fault(tmp_path, content, says):
    path = tmp_path / "files.txt"
    if content:
        path.write_bytes(content)
    with pytest.raises(BadInput, match=f"files.txt.*{says}"):
        read_files(path)
