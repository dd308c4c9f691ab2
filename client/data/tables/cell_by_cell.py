"""Reading a table so that no row changes how another is read, as differential privacy needs.

No column's kind is guessed. Each is among the numbers, with NaN for its words, and one that has
words is also among the categories. The study's schema then takes the one or the other.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from camdot.client.data.dataset import Dataset
from camdot.client.data.options import ReadOptions
from camdot.client.data.tables import cells, roles
from camdot.client.data.tables.cells import Block
from camdot.client.data.tables.numerals import parse_number


def read_cells(
    header: Sequence[str] | None,
    blocks: Iterable[Block],
    marks: str,
    edited: bool,
    options: ReadOptions,
) -> Iterator[Dataset]:
    """`marks` are the decimal marks, in the order to try them."""
    settled = None
    for block in blocks:
        settled = settled or roles.settle(header, block.columns, edited, options)
        names, given, label = settled.names, settled.given, settled.label
        features = [j for j, name in enumerate(names) if name and j != label]
        features = [j for j in features if given.get(j, "category") == "category"]
        numbers, words = np.empty((len(block.rows), len(features)), order="F"), {}
        for place, j in enumerate(features):
            numbers[:, place], own = _split(block.columns[j], marks)
            if own is not None:
                words[names[j]] = own
        numbers[np.abs(numbers) > np.finfo(np.float32).max] = np.nan
        texts = [j for j, role in given.items() if role == "text"]
        yield Dataset(
            numbers,
            names=tuple(names[j] for j in features),
            categories=words,
            texts={names[j]: cells.map_text(block.columns[j], cells.as_prose) for j in texts},
            labels=None if label is None else cells.map_text(block.columns[label], cells.as_label),
            labels_may_be_numbers=settled.labels_may_be_numbers,
            label_column=None if label is None else names[label],
            id_columns=tuple(names[j] for j, role in given.items() if role == "id"),
            has_header=header is not None,
            unmatched=tuple(settled.unmatched),
        )


def _split(column: pa.Array, marks: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Arrow's quick way gives what the slow one would."""
    if not pa.types.is_temporal(column.type) and (plain := cells.plain_numbers(column)) is not None:
        return plain, None
    numbers = cells.map_text(column, partial(_number, marks=marks)).astype(float)
    return numbers, cells.map_text(column, _word)


def _number(cell: str, marks: str) -> float:
    if (plain := _plain(cell)) is not None:
        return plain
    parsed = (parse_number(cell, mark) for mark in marks)
    return next((number for number in parsed if number is not None), math.nan)


def _word(cell: str) -> str:
    return cells.as_name(cell) if _plain(cell) is None else ""


def _plain(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None
