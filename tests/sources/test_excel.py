"""What workbooks hold besides a plain table."""

import datetime as dt

import openpyxl
import pytest
from openpyxl.styles import Font
from sources.support import read

from fourfold.errors import InputError
from fourfold.sources.source import Wanted

ROWS = [[1, 0, 1], [1, 1, 1]]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [[None, "Title"], [None, "truth", "pred", "by"], *[[None, y, 1] for y in ROWS[0]]]:
        book.active.append(row)
    return book


@pytest.fixture
def saved(book, tmp_path):
    def saved(*arguments, **options):
        book.save(tmp_path / "p.xlsx")
        return read(tmp_path / "p.xlsx", *arguments, **options)

    return saved


def test_a_far_cell_is_refused_until_it_is_deleted(book, saved):
    book.active["XFD1048576"] = " "
    with pytest.raises(InputError, match=r"sheet 'Sheet' reaches to XFD1048576.* limit"):
        saved()
    del book.active["XFD1048576"]
    assert saved() == ROWS


def test_a_far_cell_on_another_sheet_changes_nothing(book, saved):
    book.create_sheet("notes")["XFD1048576"] = " "
    assert saved() == ROWS
    with pytest.raises(InputError, match="sheet 'notes' reaches to"):
        saved(sheet="notes")


def test_a_far_cell_with_only_a_format_changes_nothing(book, saved):
    book.active["XFD1048576"].font = Font(bold=True)
    assert saved() == ROWS


def test_a_merged_cell_holds_for_all_its_rows(book, saved):
    book.active["D3"], book.active["D5"] = "north", "south"
    book.active.merge_cells("D3:D4")
    book.active.merge_cells("B1:D1")
    assert saved(Wanted(keys=("by",))) == [["north", "north", "south"]]


def test_a_hidden_sheet_is_read_only_by_name(book, saved):
    old = book.copy_worksheet(book.active)
    old.title, old.sheet_state, old["B3"] = "old", "hidden", 0
    assert saved() == ROWS
    assert saved(sheet="old")[0] == [0, 0, 1]


@pytest.mark.parametrize("epoch", [dt.datetime(1899, 12, 30), dt.datetime(1904, 1, 1)])
def test_a_time_of_day_has_no_date(book, saved, epoch):
    book.epoch = epoch
    for row, hour in enumerate([9, 0, 17], 3):
        book.active[f"D{row}"] = dt.time(hour, 30)
    assert saved(Wanted(keys=("by",))) == [["09:30:00", "00:30:00", "17:30:00"]]
