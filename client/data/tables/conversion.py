"""From a table's cells to data sets. The first block of rows decides how all are read."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from camdot.client.data.arrays.matrices import find_infinite
from camdot.client.data.dataset import Dataset
from camdot.client.data.names import listed
from camdot.client.data.options import ReadOptions
from camdot.client.data.tables import cells, roles
from camdot.client.data.tables.cell_by_cell import read_cells
from camdot.client.data.tables.cells import Block
from camdot.client.data.tables.kinds import ColumnKind, find_kind
from camdot.client.data.tables.numerals import is_number
from camdot.common.errors import DataError

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    # None for a table without a header.
    header: Sequence[str] | None
    # Each call starts again from the first row.
    blocks: Callable[[], Iterator[Block]]
    notes: tuple[str, ...] = ()
    # The decimal mark of 1.234 or 1,234, if nothing in the table shows it. Others are refused.
    usual_marks: str = "."
    # Whether people edit this kind of table, and so may have added a row of totals.
    edited: bool = False


def read_table(table: Table, options: ReadOptions) -> Iterator[Dataset]:
    if table.edited and table.header is not None:
        table = replace(table, blocks=partial(_without_repeats, table.header, table.blocks))
    if options.missing:
        table = replace(table, blocks=partial(_without_missing, options.missing, table.blocks))
    blocks = (block for block in table.blocks() if len(block.rows))
    if options.cell_by_cell:
        yield from read_cells(table.header, blocks, table.usual_marks, table.edited, options)
        return
    if (first := next(blocks, None)) is None:
        return
    converter = _Converter(table, first, options)
    for block in chain([first], blocks):
        yield converter.convert(block)


def _without_repeats(
    header: Sequence[str], blocks: Callable[[], Iterator[Block]]
) -> Iterator[Block]:
    """Exports that were joined end to end have the header once for each part."""
    named = [j for j, name in enumerate(header) if name and not is_number(name)]
    for block in blocks():
        repeats = np.full(len(block.rows), len(named) > 1)
        for j in reversed(named):
            if not repeats.any():
                break
            # A part may start with a byte order mark.
            texts = pc.utf8_trim(block.columns[j], " \ufeff").fill_null("")
            repeats &= pc.equal(texts, header[j]).to_numpy(zero_copy_only=False)
        yield block.filter(~repeats) if repeats.any() else block


def _without_missing(
    codes: Sequence[str], blocks: Callable[[], Iterator[Block]]
) -> Iterator[Block]:
    words = pa.array(
        [code.strip().lower() for code in codes if code.lower() != "none"], pa.string()
    )

    def emptied(column: pa.Array) -> pa.Array:
        text = pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string())))
        return pc.if_else(pc.is_in(text, words), None, column)

    return (Block(list(map(emptied, block.columns)), block.rows) for block in blocks())


class _Converter:
    def __init__(self, table: Table, first: Block, options: ReadOptions) -> None:
        width = len(first.columns)
        self.table = table
        self.names, given, self.unmatched, self.label, self.labels_may_be_numbers = roles.settle(
            table.header, first.columns, table.edited, options
        )
        settled = {*given, *([] if self.label is None else [self.label])}
        self.ids = [j for j, role in given.items() if role == "id"]
        self.ids += roles.find_ids(self.names, first.columns, settled, options)
        others = [
            j
            for j in range(width)
            if j not in settled and j not in self.ids and not options.only_labels
        ]
        self.kinds = self._find_kinds([j for j in others if self.names[j]], first)
        if options.is_for_model:
            # Whatever else looks like text, the model does not use it.
            self.kinds |= {j: ColumnKind("category") for j in self._of_kind("text")}
        for role in ("category", "text"):
            self.kinds |= {j: ColumnKind(role) for j in given if given[j] == role}
        self.ignored = [j for j, role in given.items() if role == "ignore"]
        self.numeric = self._of_kind("number", "empty")
        self.categories, self.texts = self._of_kind("category"), self._of_kind("text")
        self.marks = self._find_marks()
        self.notes = (*table.notes, *self._notes())
        self.warnings = tuple(self._warnings(first, others))

    def _of_kind(self, *kinds: str) -> list[int]:
        return [j for j, kind in self.kinds.items() if kind.name in kinds]

    def _find_kinds(self, columns: list[int], first: Block) -> dict[int, ColumnKind]:
        kinds = {j: find_kind(first.columns[j]) for j in columns}
        # A column that starts empty is known by its first values, however late they come.
        later = self.table.blocks()
        while empty := [j for j in columns if kinds[j].name == "empty"]:
            if (block := next(later, None)) is None:
                break
            kinds.update({j: find_kind(block.columns[j]) for j in empty})
        if self.table.header is None:
            # Separators at the ends of the rows make no column.
            for j in reversed(range(len(self.names))):
                if first.columns[j].null_count < len(first.rows) or j not in empty:
                    break
                del kinds[j]
        return kinds

    def _find_marks(self) -> dict[int, str]:
        shown = Counter(kind.mark for kind in self.kinds.values() if kind.mark)
        common = shown.most_common(1)[0][0] if shown else "."
        for j, kind in self.kinds.items():
            if kind.ambiguous is None or len(shown) == 1:
                continue
            if shown or not set(kind.ambiguous) & set(self.table.usual_marks):
                raise DataError(
                    f"column {self.names[j]!r}: {kind.ambiguous!r} could be a decimal or a whole "
                    "number with grouped thousands; save the numbers without grouping, or with "
                    "another count of decimals"
                )
        return {j: self.kinds[j].mark or common for j in self.numeric}

    def _notes(self) -> Iterator[str]:
        if self.label is not None:
            yield f"the label is column {self.names[self.label] or self.label + 1!r}"
        if self.ignored:
            yield f"left out, by --ignore: {listed(self.names[j] for j in self.ignored)}"
        if self.ids:
            yield f"the id is column {self.names[self.ids[0]] or '1'!r}"
        if self.ids[1:]:
            yield f"left out, as further ids: {listed(self.names[j] for j in self.ids[1:])}"
        if dates := self._of_kind("date"):
            yield f"left out, as dates or times: {listed(self.names[j] for j in dates)}"
        if "," in self.marks.values():
            yield "the decimal mark is a comma"

    def _warnings(self, first: Block, columns: list[int]) -> Iterator[str]:
        for j in columns:
            if not self.names[j] and first.columns[j].null_count < len(first.rows):
                yield (
                    f"column {j + 1} has no name, so it was left out. If it is the label, give "
                    f"--label {j + 1}"
                )
            if j in self.marks and roles.has_serial_numbers(first.columns[j]):
                yield (
                    f"column {self.names[j]!r} has long whole numbers that all differ. It was read "
                    f"as a measurement. If it is an id, give --id"
                )
            if j in self.kinds and (doubt := self.kinds[j].doubt):
                yield (
                    f"column {self.names[j]!r} {doubt}, so it was read as categories. If that is "
                    f"right, give --category; if a word means no value, --missing"
                )

    def convert(self, block: Block) -> Dataset:
        if self.table.edited:
            self._refuse_totals(block)
        columns = block.columns
        return Dataset(
            self._numbers(block),
            names=tuple(self.names[j] for j in self.numeric),
            categories={
                self.names[j]: cells.map_text(columns[j], cells.as_name) for j in self.categories
            },
            texts={self.names[j]: cells.map_text(columns[j], cells.as_prose) for j in self.texts},
            labels=None
            if self.label is None
            else cells.map_text(columns[self.label], cells.as_label),
            labels_may_be_numbers=self.labels_may_be_numbers,
            ids=cells.as_typed(columns[self.ids[0]]) if self.ids else None,
            label_column=None if self.label is None else self.names[self.label],
            id_columns=tuple(self.names[j] for j in self.ids),
            dates=tuple(self.names[j] for j in self._of_kind("date")),
            has_header=self.table.header is not None,
            unmatched=tuple(self.unmatched),
            notes=self.notes,
            warnings=(*self.warnings, *self._possible_footer(block)),
        )

    def _numbers(self, block: Block) -> np.ndarray:
        single = all(block.columns[j].type == pa.float32() for j in self.numeric)
        shape = len(block.rows), len(self.numeric)
        numbers = np.empty(shape, np.float32 if single else np.float64, order="F")
        for position, j in enumerate(self.numeric):
            column, mark = block.columns[j], self.marks[j]
            try:
                values = cells.plain_numbers(column) if mark == "." else None
                numbers[:, position] = cells.to_numbers(column, mark) if values is None else values
            except cells.NotANumber as error:
                raise self._bad_cell(block, error.position, j, "is not a number") from None
        if place := find_infinite(numbers):
            raise self._bad_cell(
                block, place[0], self.numeric[place[1]], "is infinite or too large"
            )
        return numbers

    def _bad_cell(self, block: Block, position: int, column: int, fault: str) -> DataError:
        value = listed([block.columns[column][position].as_py()])
        return DataError(
            f"row {block.rows[position]:,}, column {self.names[column]!r}: {value} {fault}; "
            "correct it or leave the cell empty. If it means no value, give it to --missing; if "
            "the column holds codes, give --category"
        )

    def _possible_footer(self, block: Block) -> Iterator[str]:
        first, *others = block.columns
        if self.table.edited and others and not any(column[-1].is_valid for column in others):
            yield (
                f"row {block.rows[-1]:,} holds nothing but {listed([first[-1].as_py()])}, and "
                "counts as a row; if it is a note, delete it"
            )

    def _refuse_totals(self, block: Block) -> None:
        for j, column in enumerate(block.columns[:3]):
            word = (column[-1].as_py() or "").strip()
            if not _TOTAL.fullmatch(word) or word in cells.as_typed(column[:-1]):
                continue
            has_gaps = any(other[-1].as_py() is None for other in block.columns)
            if has_gaps or j not in (*self.categories, *self.texts, self.label):
                raise DataError(f"row {block.rows[-1]:,} looks like a row of totals; delete it")
