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
from camdot.client.data.names import listed
from camdot.client.data.options import ReadOptions
from camdot.client.data.tables import cells, roles
from camdot.client.data.tables.cells import Block
from camdot.client.data.tables.numerals import decimal_mark, is_ambiguous, is_missing, parse_number
from camdot.common.errors import DataError

_SAMPLE_COLUMNS, _SAMPLE_CELLS = 256, 300


def read_cells(
    header: Sequence[str] | None,
    blocks: Iterable[Block],
    usual_marks: str,
    edited: bool,
    options: ReadOptions,
) -> Iterator[Dataset]:
    settled, mark = None, ""
    for block in blocks:
        if settled is None:
            settled = roles.settle(header, block.columns, edited, options)
            mark = _shown_mark(block) or usual_marks[:1]
        names, label = settled.names, settled.label
        given = {
            j: "id" for j, name in enumerate(names) if roles.is_named_as_id(name) and j != label
        }
        given |= settled.given
        features = [j for j, name in enumerate(names) if name and j != label]
        features = [j for j in features if given.get(j, "category") == "category"]
        numbers, words = np.empty((len(block.rows), len(features)), order="F"), {}
        for place, j in enumerate(features):
            numbers[:, place], own = _split(block.columns[j], mark)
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
            warnings=tuple(_slips(words, numbers, [names[j] for j in features])),
        )


def _shown_mark(block: Block) -> str | None:
    """The decimal mark is how the file is written, and so is the same whichever rows it has."""
    columns = filter(cells.is_text, block.columns[:_SAMPLE_COLUMNS])
    return decimal_mark({cell for c in columns for cell in cells.sample_text(c, _SAMPLE_CELLS)})


def _split(column: pa.Array, mark: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Arrow's quick way gives what the slow one would."""
    is_quick = mark == "." if cells.is_text(column) else not pa.types.is_temporal(column.type)
    if is_quick and (plain := cells.plain_numbers(column)) is not None:
        return plain, None
    numbers = cells.map_text(column, partial(_number, mark=mark)).astype(float)
    return numbers, cells.map_text(column, _word)


def _slips(words: dict[str, np.ndarray], numbers: np.ndarray, names: list[str]) -> Iterator[str]:
    """Warnings stay at the site. An error would keep it out of a study, for one row's sake."""
    for name, column in zip(names, numbers.T, strict=True):
        if name in words and (is_gap := np.isnan(column)).mean() < 0.5:
            slips = sorted(word for word in set(words[name][is_gap]) if not is_missing(word))
            if slips:
                yield (
                    f"column {name!r} mixes numbers with {listed(slips)}. If the study takes it "
                    f"for numbers, those count as missing"
                )


def _number(cell: str, mark: str) -> float:
    if mark == "." and (plain := _plain(cell)) is not None:
        return plain
    if not mark and is_ambiguous(cell):
        raise DataError(
            f"{listed([cell])} could be a decimal or a whole number with grouped thousands; save "
            f"the numbers without grouping, or with another count of decimals"
        )
    parsed = (parse_number(cell, tried) for tried in mark + ".,")
    return next((number for number in parsed if number is not None), math.nan)


def _word(cell: str) -> str:
    return cells.as_name(cell) if _plain(cell) is None else ""


def _plain(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None
