"""Spreadsheets for tests to read."""

from openpyxl import Workbook


def workbook(path, rows, **other_sheets):
    """A cell is its value, or (value, number format)."""
    book = Workbook()
    for name, sheet_rows in {"Sheet": rows, **other_sheets}.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for number, row in enumerate(sheet_rows, 1):
            for column, written in enumerate(row, 1):
                cell = sheet.cell(number, column, written[0] if isinstance(written, tuple) else written)
                if isinstance(written, tuple):
                    cell.number_format = written[1]
    book.save(path)
    return path
