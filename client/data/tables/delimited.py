"""CSV, TSV and their like."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from camdot.client.data.dataset import Dataset
from camdot.client.data.options import ReadOptions
from camdot.client.data.tables.cells import Block
from camdot.client.data.tables.conversion import Table, read_table
from camdot.client.data.tables.layout import SAMPLE_ROWS, Layout, find_layout, is_empty
from camdot.client.data.tables.numerals import is_number
from camdot.client.data.text_files import BLOCK_CHARACTERS, open_text, read_lines
from camdot.common.errors import DataError

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference: a comma in a file that also has semicolons is a decimal mark.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_QUOTED_CELLS = [re.compile(rf"(^|[,;\t|]){q}[^{q}]*{q}([,;\t|]|$)", re.M) for q in "'\""]
_CHARACTERS_PER_COLUMN = 2000


class _Dialect(NamedTuple):
    separator: str
    quote: str


def read_delimited(
    path: Path, start: str, encoding: str, options: ReadOptions
) -> Iterator[Dataset]:
    dialect, sample = _split_sample(start)
    layout, separator = find_layout(sample, options), dialect.separator
    if layout.width == 1 and all(separator in "".join(row) for row in sample[:5] if row):
        raise DataError(
            "each row is one quoted value, as when a spreadsheet has put a whole line in a cell; "
            "split it into columns, and save it again"
        )
    table = Table(
        layout.header,
        partial(_blocks, path, encoding, dialect, layout),
        notes=(
            f"{encoding.removesuffix('-sig')} text, separated by {_SEPARATORS[separator]}",
            layout.note,
        ),
        # Semicolons are the separator where the decimal mark may be a comma.
        usual_marks={",": ".,", ";": ""}.get(separator, "."),
        edited=True,
    )
    return read_table(table, options)


def _split_sample(start: str) -> tuple[_Dialect, list[list[str]]]:
    """The separator that splits the most rows alike, and the first rows."""
    lines = start[:100_000].splitlines()[:SAMPLE_ROWS]
    single, double = (sum(bool(cell.search(line)) for line in lines) for cell in _QUOTED_CELLS)
    quote = (
        "'"
        if single > max(double, len(lines) / 2) or (not double and _QUOTED_CELLS[0].match(start))
        else '"'
    )
    samples = {separator: _sample(start, _Dialect(separator, quote)) for separator in _SEPARATORS}
    if not any(map(is_number, chain.from_iterable(samples[" "][-1:]))):
        del samples[" "]

    def evenness(separator: str) -> float:
        widths = Counter(len(row) for row in samples[separator] if not is_empty(row))
        alike = max((count for width, count in widths.items() if width > 1), default=0)
        return alike / max(widths.total(), 1) / (4 if separator == " " else 1)

    best = max(samples, key=evenness)
    # A table of one column has no separator, though its text may hold spaces.
    best = best if evenness(best) > (0.125 if best == " " else 0) else ","
    return _Dialect(best, quote), samples[best]


def _sample(start: str, dialect: _Dialect) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(islice(_split(io.StringIO(start), dialect, strict=False), SAMPLE_ROWS))
    except csv.Error:
        # Under a wrong separator a field can be too long. Under the right one, reading says so.
        return rows or [[start[:100]]]
    return rows


def _split(lines: Iterable[str], dialect: _Dialect, strict: bool) -> "Reader":
    separator, quote = dialect
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
    )


def _blocks(path: Path, encoding: str, dialect: _Dialect, layout: Layout) -> Iterator[Block]:
    with open_text(path, encoding) as file:
        list(islice(_split(iter(file.readline, ""), dialect, strict=False), layout.start))
        done = layout.start
        # Work is done a column at a time, so a wide table needs larger blocks.
        size = max(BLOCK_CHARACTERS, _CHARACTERS_PER_COLUMN * layout.width)
        while text := read_lines(file, size):
            columns = _parse_regular(text, dialect, layout.width)
            if columns is None:
                rows = _parse_irregular(text, file, dialect, layout.width, done)
                filled = {done + 1 + i: row for i, row in enumerate(rows) if not is_empty(row)}
                yield Block.of_text(filled, layout.width)
                done += len(rows)
            else:
                yield _without_empty_rows(columns, done)
                done += len(columns[0])


def _parse_regular(text: str, dialect: _Dialect, width: int) -> list[pa.Array] | None:
    """Arrow's quick parser, for blocks in which each line is a whole row, plainly quoted."""
    separator, quote = dialect
    quoted = quote in text
    if quoted and (text.count(quote) % 2 or f"{separator} {quote}" in text):
        return None
    if (separator == " " and "  " in text) or "---" in text[:1000]:
        return None
    content, names = text.encode(), [str(j) for j in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["", " "],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    table = table.combine_chunks()
    if quoted and table.num_rows != text.count("\n") + (not text.endswith("\n")):
        return None
    return [column.chunk(0) for column in table.columns]


def _parse_irregular(
    text: str, file: TextIO, dialect: _Dialect, width: int, done: int
) -> list[list[str]]:
    """Python's parser, which takes more lines from `file` if a quoted value goes on."""
    lines = io.StringIO(text).readlines()
    reader = _split(chain(lines, iter(partial(read_lines, file, 0), "")), dialect, strict=True)
    rows: list[list[str]] = []
    while reader.line_num < len(lines):
        place = f"row {done + len(rows) + 1:,}"
        try:
            row = next(reader)
        except csv.Error as error:
            raise DataError(f"{place} has a quotation mark out of place ({error})") from error
        if (len(row) < width or "".join(row[width:]).strip()) and not is_empty(row):
            raise DataError(
                f"{place} has {len(row)} values, where other rows have {width}; "
                "complete it or delete it, and quote values that hold the separator"
            )
        rows.append(row)
    return rows


def _without_empty_rows(columns: list[pa.Array], done: int) -> Block:
    rows = np.arange(len(columns[0])) + done + 1
    if any(column.null_count == 0 for column in columns):
        return Block(columns, rows)
    filled = np.any([column.is_valid().to_numpy(zero_copy_only=False) for column in columns], 0)
    return Block(columns, rows).filter(filled)
