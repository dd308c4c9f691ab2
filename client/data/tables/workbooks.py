"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset
from camdot.client.data.names import column_key, listed
from camdot.client.data.options import ReadOptions
from camdot.client.data.tables.cells import Block
from camdot.client.data.tables.conversion import Table, read_table
from camdot.client.data.tables.layout import SAMPLE_ROWS, find_layout, is_empty
from camdot.common.errors import DataError

_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,200}>(?!</)')
# A sheet with this many times the cells of any other is the data, and the others are notes.
_DOMINANCE = 5


def read_workbook(path: Path, options: ReadOptions) -> Iterator[Dataset]:
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            sheet = _data_sheet(workbook, options.sheet)
            rows = [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            f"this is not a workbook, or it is damaged or has a password ({error})"
        ) from error
    # Columns count from the first one in use, so a margin does not shift them.
    margin = sheet.start[1] if sheet.start else 0
    rows = [row[margin:] for row in rows]
    layout = find_layout(rows[:SAMPLE_ROWS], options)
    filled = {n: row for n, row in enumerate(rows, 1) if n > layout.start and not is_empty(row)}
    block = Block.of_text(filled, layout.width)
    notes = (f"the sheet {sheet.name!r} of a workbook", layout.note)
    return read_table(Table(layout.header, lambda: iter([block]), notes, edited=True), options)


def _check_size(path: Path) -> None:
    """The reader allocates the whole rectangle around a sheet's values, so measure that first."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        limits.WORKBOOK_BYTES.check(sum(entry.file_size for entry in archive.infolist()))
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            height = width = 0
            with archive.open(name) as sheet:
                overlap = b""
                while part := sheet.read(1 << 22):
                    places = _FILLED_CELL.findall(overlap + part)
                    height = max([height, *(int(row) for _, row in places[-1:])])
                    width = max([width, *map(_column_number, {column for column, _ in places})])
                    limits.SHEET_CELLS.check(height * width, "a sheet")
                    overlap = part[-256:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))


def _data_sheet(workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        names = workbook.sheet_names
        found = [name for name in names if name == wanted] or [
            n for n in names if column_key(n) == column_key(wanted)
        ]
        if not found:
            raise DataError(f"--sheet {wanted!r} is none of its sheets, which are {listed(names)}")
        return workbook.get_sheet_by_name(found[0], load_merged_cells=False)
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    if not sheets:
        raise DataError("it has no visible sheet")
    most = sheets[0].height * sheets[0].width
    rivals = [s.name for s in sheets if s.width > 1 and _DOMINANCE * s.height * s.width > most]
    if len(rivals) > 1:
        raise DataError(
            f"the sheets {listed(rivals)} could each be the data; name one with --sheet"
        )
    return sheets[0]


def _as_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer():
        return str(int(cell))
    # A fourth decimal shows that the point in a stored 1.234 does not group thousands.
    text = repr(cell)
    return text + "0" if text[-4:-3] == "." else text
