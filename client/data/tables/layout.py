"""Where a table's header and data start, among titles, notes and empty rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from camdot.client.data import limits
from camdot.client.data.names import column_key, tidy
from camdot.client.data.options import LABEL_NAMES, ReadOptions
from camdot.client.data.tables.numerals import is_missing, is_number, parse_number
from camdot.common.errors import DataError

Row = Sequence[str]
SAMPLE_ROWS = 200
# A wide table is judged by this many columns at each end, and a column by this many cells.
_JUDGED_COLUMNS = 40
_JUDGED_CELLS = 25
# What database shells and Markdown print around a table.
_DECORATION = re.compile(r"[+|:]?[-=]{3}[-=+|: ]*|\(\d+ rows?( affected)?\)|```\w*|\x1a")


@dataclass(frozen=True)
class Layout:
    # None for a table without a header.
    header: tuple[str, ...] | None
    width: int
    # How many rows come before the data.
    start: int

    @property
    def note(self) -> str:
        header = "no header, so columns go by number" if self.header is None else "a header"
        return f"{header}; the data starts in row {self.start + 1}"


def is_empty(row: Row) -> bool:
    return all(_DECORATION.fullmatch(cell.strip()) for cell in row if cell.strip())


def find_layout(sample: Sequence[Row], options: ReadOptions) -> Layout:
    rows = {index: row for index, row in enumerate(sample) if not is_empty(row)}
    if not rows:
        raise DataError("it has no rows")
    lower_half = list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, lower_half)).most_common(1)[0][0]
    limits.COLUMNS.check(width)
    body = _Body([row for row in lower_half if len(row) == width], options)

    first = next((index for index, row in rows.items() if body.is_filled_by(row)), min(rows))
    later = [index for index in rows if index > first]
    if later and not body.is_named_by(rows[first], [rows[index] for index in later]):
        start = next(i for i, row in rows.items() if i == first or body.could_hold(row))
        return Layout(None, width, start)
    if not later and any(map(is_number, rows[first])):
        return Layout(None, width, first)

    header, last = first, first
    if later and body.has_only_words(rows[second := later[0]]):
        named = [index for index in (first, second) if body.is_named_once_by(rows[index])]
        if len(named) != 1:
            raise DataError(
                f"rows {first + 1} and {second + 1} both look like headers; "
                "keep one row of column names"
            )
        header, last = named[0], second
    # A row of units can be nothing but dashes.
    start = next((i for i in rows if i > last and "".join(rows[i]).strip("- ")), last + 1)
    return Layout(body.names(rows[header], header), width, start)


class _Body:
    """Rows that are surely data, against which the rows at the top are judged."""

    def __init__(self, rows: list[Row], options: ReadOptions) -> None:
        self.rows, self.width = rows, len(rows[0])
        self.known_names = {"id", *LABEL_NAMES, column_key(str(options.label))} - {"none", "y"}
        ends = [j for j in range(self.width) if min(j, self.width - 1 - j) < _JUDGED_COLUMNS]
        self.used = [j for j in ends if any(row[j].strip() for row in rows)]
        self.numeric = [j for j in self.used if self._is_numeric(j)]

    def _is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows if not is_missing(row[column])]
        return 2 * sum(map(is_number, cells[:_JUDGED_CELLS])) > len(cells[:_JUDGED_CELLS])

    def _cells(self, row: Row, columns: list[int]) -> list[str]:
        return [row[j].strip() for j in columns if j < len(row) and row[j].strip()]

    def _words(self, row: Row) -> list[str]:
        """Text that stands where the data has numbers."""
        cells = self._cells(row, self.numeric)
        return [cell for cell in cells if not is_missing(cell) and not is_number(cell)]

    def is_filled_by(self, row: Row) -> bool:
        filled = len(self._cells(row, self.used))
        # Two cells are more often a note, such as "Exported, Monday", than a table's header.
        return filled == len(self.used) or (2 * filled > len(self.used) and filled + len(row) > 4)

    def could_hold(self, row: Row) -> bool:
        has_number = any(map(is_number, self._cells(row, self.numeric)))
        return len(row) == self.width and has_number and not self._words(row)

    def has_only_words(self, row: Row) -> bool:
        enough = len(self._words(row)) >= max(1, min(2, len(self.numeric)))
        return enough and not any(map(is_number, self._cells(row, self.used)))

    def is_named_once_by(self, row: Row) -> bool:
        return len(set(self._cells(row, self.used))) == len(self.used)

    def is_named_by(self, row: Row, below: list[Row]) -> bool:
        new = [
            row[j]
            for j in self.used
            if j < len(row) and all(other[j : j + 1] != row[j : j + 1] for other in below)
        ]
        if any(column_key(cell) in self.known_names and not is_number(cell) for cell in new):
            return True
        if not self.numeric:
            return 2 * len(new) > len(self.used)
        if 2 * len(self._words(row)) >= len(self.numeric):
            return True
        return self._counts_up(row) and not any(map(self._counts_up, self.rows))

    def _counts_up(self, row: Row) -> bool:
        """Whether the row numbers the columns, as pandas does, or names them by wavelength."""
        values = [parse_number(cell) for cell in self._cells(row, self.numeric)]
        steps = [b - a for a, b in pairwise(value for value in values if value is not None)]
        return len(steps) >= 3 and min(steps) > 0 and 2 * steps.count(steps[0]) > len(steps) + 1

    def names(self, row: Row, index: int) -> tuple[str, ...]:
        names = [tidy(cell) for cell in row]
        # NumPy writes a header as a comment.
        if names[0] == "#" and len(names) == self.width + 1:
            del names[0]
        names[0] = names[0].removeprefix("# ")
        if len(names) == self.width - 1 and self.width - 1 in self.used:
            # R leaves out the name of its column of row names.
            first_column = [other[0] for other in self.rows]
            are_row_names = len(set(first_column)) == len(first_column)
            is_counted = not all(is_number(cell) and not cell.isdigit() for cell in first_column)
            if are_row_names and is_counted:
                names.insert(0, "")
            elif 2 * len({other[-1] for other in self.rows}) <= len(self.rows):
                # Labels that were added to the rows, and not to the header.
                names.append("")
        if any(names[self.width :]) or len(names) <= max(self.used):
            raise DataError(
                f"the header in row {index + 1} has {len(names)} names, but the rows have "
                f"{self.width} values; name every column, and quote values that hold the separator"
            )
        return (*names, *[""] * self.width)[: self.width]
