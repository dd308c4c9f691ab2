"""A block of a table's rows in Arrow arrays, and its columns as numbers or as text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from camdot.client.data.names import MISSING, canonical, label_text, tidy
from camdot.client.data.tables.numerals import NO_NUMBER, parse_number
from camdot.common.sparing import sparing

# Arrow looks for pandas once, as it infers its first array's type.
with sparing("pandas"):
    _NO_NUMBER = pa.array(sorted(NO_NUMBER))
_FIRST_CELLS = 32
_WHOLE_WITH_COMMA = re.compile(r"(?<=\d),0{1,2}$")


@dataclass(frozen=True)
class Block:
    # Each holds numbers, dates or strings. An empty cell is null.
    columns: Sequence[pa.Array]
    # For messages: each row's number as a spreadsheet would show it.
    rows: np.ndarray

    @classmethod
    def of_text(cls, rows: Mapping[int, Sequence[str]], width: int) -> "Block":
        columns = [[row[j].strip() or None for row in rows.values()] for j in range(width)]
        return cls([pa.array(cells, pa.string()) for cells in columns], np.array(list(rows), int))

    def filter(self, kept: np.ndarray) -> "Block":
        return Block([column.filter(kept) for column in self.columns], self.rows[kept])


class NotANumber(Exception):
    def __init__(self, position: int) -> None:
        self.position = position


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type)


def plain_numbers(column: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """The column's values if Arrow can convert them all, which is the quick way."""
    try:
        # Arrow words an error for every cell that fails, so a column of text fails slowly.
        column[:_FIRST_CELLS].cast(pa.float64(), safe=False)
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def to_numbers(column: pa.Array, mark: str) -> np.ndarray:
    if not is_text(column):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    text = pc.utf8_trim_whitespace(column)
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), _NO_NUMBER), None, text)
    if mark == ",":
        # A point groups thousands here, so Arrow must not take it for the decimal mark.
        text = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    if (values := plain_numbers(text)) is not None:
        return values
    parsed = map_text(column, lambda cell: parse_number(cell, mark))
    if len(unread := np.flatnonzero(np.equal(parsed, np.array(None)))):
        raise NotANumber(int(unread[0]))
    return parsed.astype(float)


def map_text(column: pa.Array, function: Callable[[str], object]) -> np.ndarray:
    """Apply `function` to each cell's text, once per distinct value."""
    encoded = column.cast(pa.string()).fill_null("").dictionary_encode()
    results = np.array([function(text) for text in encoded.dictionary.to_pylist()], dtype=object)
    return results[encoded.indices.to_numpy()]


def as_typed(column: pa.Array) -> np.ndarray:
    text = pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
    return text.to_numpy(zero_copy_only=False)


def sample_text(column: pa.Array, size: int) -> list[str]:
    """Up to `size` filled cells, spread over the column."""
    filled = column.drop_null()
    spread = np.unique(np.linspace(0, len(filled) - 1, min(size, len(filled))).astype(int))
    return [cell.strip() for cell in filled.take(spread).cast(pa.string()).to_pylist()]


def as_name(cell: str) -> str:
    return canonical(_WHOLE_WITH_COMMA.sub("", cell))


def as_label(cell: str) -> str:
    return label_text(_WHOLE_WITH_COMMA.sub("", cell))


def as_prose(cell: str) -> str:
    return "" if (text := tidy(cell)).lower() in MISSING else text
