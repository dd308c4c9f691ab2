"""Which of a table's columns is the label, and which are ids."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from camdot.client.data import limits
from camdot.client.data.names import column_key, listed, whole_names
from camdot.client.data.options import COLUMN_ROLES, LABEL_NAMES, ReadOptions
from camdot.client.data.tables.cells import is_text, plain_numbers, sample_text
from camdot.client.data.tables.kinds import is_free_text
from camdot.client.data.tables.numerals import DATE, is_number
from camdot.common.errors import DataError
from camdot.common.protocol.limits import MIN_GROUP

_ID_WORD = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|mrn|identifier)$|^id[\W_])|[a-z]I[dD]$")
_UNIT = "patient|subject|participant|sample|case|record|row|customer|serial"
_ID_KEY = re.compile(rf"({_UNIT})(id|no\.?|nr\.?|number|#)|unnamed:0|indexlevel\d")
# These names are ids only if no value repeats: NO is also a gas, and an index can be measured.
_POSSIBLE_ID_KEY = re.compile(rf"{_UNIT}|index|no\.?|nr\.?|#|name|file|filename")
_POSSIBLE_ID_WORD = re.compile(
    r"(?i:(^|[\W_])(code|key|no|nr|num|number|ref|accession|barcode|serial|ticket)\.?$)"
    r"|[a-z](Code|Key|No|Nr|Num|Number|Ref)$"
)
# With fewer rows, distinct values say little.
_TELLING_ROWS = 20


class Settled(NamedTuple):
    names: Sequence[str]
    # By place: the role that the options give a column other than the label.
    given: dict[int, str]
    unmatched: list[tuple[str, str]]
    label: int | None
    labels_may_be_numbers: bool


def settle(
    header: Sequence[str] | None, columns: Sequence[pa.Array], edited: bool, options: ReadOptions
) -> Settled:
    """What the header and the options say. A table that people edit does not type its columns."""
    limits.COLUMNS.check(len(columns))
    if not columns:
        raise DataError("it has no columns")
    names = header or [str(number) for number in range(1, len(columns) + 1)]
    check_distinct(names)
    given, unmatched = find_given(names, options)
    label = find_label(names, columns, header is not None, options)
    may_be_numbers = label is None or (
        given.pop(label, "") != "category" and (edited or not is_text(columns[label]))
    )
    return Settled(names, given, unmatched, label, may_be_numbers)


def check_distinct(names: Sequence[str]) -> None:
    counts = Counter(column_key(name) for name in names if name)
    if repeated := [name for name in names if counts[column_key(name)] > 1]:
        raise DataError(f"the columns {listed(repeated)} share a name; give each its own")


def find_named(names: Sequence[str], wanted: Sequence[str]) -> set[int]:
    """The columns that an option names, by name or else by number from 1."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(whole_names(tuple(names)) if wanted else ()):
        places.setdefault(column_key(name), []).append(place)
    found = set()
    for word in wanted:
        by_number = [int(word) - 1] if word.isdecimal() and 0 < int(word) <= len(names) else []
        found.update(places.get(column_key(word), by_number))
    return found


def find_given(
    names: Sequence[str], options: ReadOptions
) -> tuple[dict[int, str], list[tuple[str, str]]]:
    """The role that the options give each column, and the options that name no column."""
    given: dict[int, str] = {}
    unmatched = []
    for role in COLUMN_ROLES:
        found = find_named(names, getattr(options, role))
        unmatched += [
            (role, word) for word in getattr(options, role) if not find_named(names, [word])
        ]
        for place in sorted(found):
            if given.setdefault(place, role) != role and not options.is_for_model:
                raise DataError(
                    f"column {names[place]!r} is given to both --{given[place]} and --{role}"
                )
    return given, unmatched


def find_label(
    names: Sequence[str], columns: Sequence[pa.Array], has_header: bool, options: ReadOptions
) -> int | None:
    keys = [column_key(name) for name in names]
    features = set(
        map(column_key, (*options.features, *options.text, *options.id, *options.ignore))
    )
    number = options.label_number
    if number is not None:
        if has_header and str(number) in keys and keys.index(str(number)) != number - 1:
            raise DataError(
                f"--label {number} could be column number {number} or the column of that name; "
                "name the label column 'label'"
            )
        wanted = keys[number - 1 : number]
    elif options.label is not None:
        wanted = [column_key(str(options.label))]
    else:
        usual = [key for key in keys if key in LABEL_NAMES and key not in features]
        # Beside an x, or beside a plainer name, y is not the label.
        wanted = [key for key in usual if key != "y" or (len(usual) == 1 and "x" not in keys)]
    found = [j for j, key in enumerate(keys) if key in wanted and key not in features]
    if number is not None:
        found = [j for j in found if j == number - 1]
    if len(found) > 1:
        rivals = listed(names[j] for j in found)
        raise DataError(f"{rivals} could each be the label; choose one with --label")
    if not found and has_header:
        _refuse_transposed(columns[0], len(names), options)
        if (
            options.label is None
            and len(
                unnamed := [
                    j for j, key in enumerate(keys) if not key and _could_classify(columns[j])
                ]
            )
            == 1
        ):
            found = unnamed
    if not found and options.labelled:
        lack = "no column is named as a label"
        if options.label is not None:
            lack = f"there is no column {options.label!r}"
        have = f"the columns are {listed(names)}" if has_header else "it has no header"
        raise DataError(
            f"{lack} ({have}); give --label a column's name, or its number from 1 to {len(names)}"
        )
    return found[0] if found else None


def _could_classify(column: pa.Array) -> bool:
    filled = len(column) - column.null_count
    return 2 * filled > len(column) and 1 < pc.count_distinct(column).as_py() <= max(filled / 4, 2)


def _refuse_transposed(first: pa.Array, width: int, options: ReadOptions) -> None:
    wanted = LABEL_NAMES[:-1] if options.label is None else [column_key(str(options.label))]
    if width > MIN_GROUP and is_text(first) and _is_distinct(first):
        for cell in (*first[:3].to_pylist(), *first[-3:].to_pylist()):
            if column_key(cell) in wanted and not is_number(cell):
                raise DataError(
                    f"{cell!r} names a row, so the samples seem to be in its columns; transpose "
                    "the table, so that each sample is a row"
                )


def find_ids(
    names: Sequence[str],
    columns: Sequence[pa.Array],
    settled: Collection[int],
    options: ReadOptions,
) -> list[int]:
    """The columns that identify rows. The first is the one to carry to the predictions."""
    features = set(map(column_key, options.features))
    many_rows = len(columns[0]) >= _TELLING_ROWS
    ranks = {}
    for j, name in enumerate(names):
        key = column_key(name)
        if j in settled or key in features or columns[j].null_count == len(columns[j]):
            continue
        if is_named_as_id(name) or (j == 0 and not name):
            unnamed = not name or key.startswith(("unnamed", "indexlevel"))
            ranks[j] = (key != "id", not _is_distinct(columns[j]), unnamed)
        # A model has already settled that the columns it lacks are not features.
        elif many_rows or features:
            named = (
                _POSSIBLE_ID_KEY.fullmatch(key) or _POSSIBLE_ID_WORD.search(name)
            ) and _could_identify(columns[j])
            # A header-less file without its label has moved, so its column 1 may be a feature.
            leads = j == 0 and (many_rows or name != "1") and _is_key(columns[j])
            if named or leads:
                ranks[j] = (True, False, True)
    return sorted(ranks, key=ranks.__getitem__)


def is_named_as_id(name: str) -> bool:
    return bool(_ID_WORD.search(name) or _ID_KEY.fullmatch(column_key(name)))


def _is_distinct(column: pa.Array) -> bool:
    return pc.count_distinct(column).as_py() == len(column)


def _could_identify(column: pa.Array) -> bool:
    if pa.types.is_temporal(column.type) or not _is_distinct(column) or is_free_text(column):
        return False
    cells = sample_text(column, _TELLING_ROWS)
    return all(cell.isdigit() or not (is_number(cell) or DATE.fullmatch(cell)) for cell in cells)


def has_serial_numbers(column: pa.Array) -> bool:
    """Whole numbers that all differ, and all have the same six digits or more, as codes do."""
    cells = sample_text(column, 200)
    is_alike = all(cell.isdigit() for cell in cells) and len({len(cell) for cell in cells}) == 1
    if len(cells) < _TELLING_ROWS or not is_alike or len(cells[0]) < 6:
        return False
    return _is_distinct(column) and not all(cell.endswith("0") for cell in cells)


def _is_key(column: pa.Array) -> bool:
    """Whether a column counts the rows, or gives each a text of its own."""
    if not _could_identify(column):
        return False
    if (values := plain_numbers(column)) is not None:
        return bool((np.diff(values) == 1).all()) or has_serial_numbers(column)
    return is_text(column) and not any(map(is_number, sample_text(column, _TELLING_ROWS)))
