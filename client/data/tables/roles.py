"""Which of a table's columns is the label, and which are ids."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from camdot.client.data.names import column_key, listed
from camdot.client.data.options import LABEL_NAMES, ReadOptions
from camdot.client.data.tables.cells import is_text, plain_numbers, sample_text
from camdot.client.data.tables.numerals import DATE, is_number
from camdot.common.errors import DataError

_ID_WORD = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|mrn|identifier)$|^id[\W_])|[a-z]I[dD]$")
_UNIT = "patient|subject|participant|sample|case|record|row|customer|serial"
_ID_KEY = re.compile(rf"({_UNIT})(id|no\.?|nr\.?|number|#)|unnamed:0|indexlevel\d")
# These names are ids only if no value repeats: NO is also a gas, and an index can be measured.
_POSSIBLE_ID_KEY = re.compile(rf"{_UNIT}|index|no\.?|nr\.?|#|name|file|filename")
# With fewer rows, distinct values say little.
_TELLING_ROWS = 20


def check_distinct(names: Sequence[str]) -> None:
    counts = Counter(column_key(name) for name in names if name)
    if repeated := [name for name in names if counts[column_key(name)] > 1]:
        raise DataError(f"the columns {listed(repeated)} share a name; give each its own")


def find_label(names: Sequence[str], has_header: bool, options: ReadOptions) -> int | None:
    keys = [column_key(name) for name in names]
    features = set(map(column_key, options.features))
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
    if not found and options.labelled:
        lack = "no column is named as a label"
        if options.label is not None:
            lack = f"there is no column {options.label!r}"
        have = f"the columns are {listed(names)}" if has_header else "it has no header"
        raise DataError(
            f"{lack} ({have}); give --label a column's name, or its number from 1 to {len(names)}"
        )
    return found[0] if found else None


def find_ids(
    names: Sequence[str], columns: Sequence[pa.Array], label: int | None, options: ReadOptions
) -> list[int]:
    """The columns that identify rows. The first is the one to carry to the predictions."""
    features = set(map(column_key, options.features))
    many_rows = len(columns[0]) >= _TELLING_ROWS
    ranks = {}
    for j, name in enumerate(names):
        key = column_key(name)
        if j == label or key in features or columns[j].null_count == len(columns[j]):
            continue
        if _ID_WORD.search(name) or _ID_KEY.fullmatch(key) or (j == 0 and not name):
            unnamed = not name or key.startswith(("unnamed", "indexlevel"))
            ranks[j] = (key != "id", not _is_distinct(columns[j]), unnamed)
        # A model has already settled that the columns it lacks are not features.
        elif many_rows or features:
            named = _POSSIBLE_ID_KEY.fullmatch(key) and _could_identify(columns[j])
            # A header-less file without its label has moved, so its column 1 may be a feature.
            leads = j == 0 and (many_rows or name != "1") and _is_key(columns[j])
            if named or leads:
                ranks[j] = (True, False, True)
    return sorted(ranks, key=ranks.__getitem__)


def _is_distinct(column: pa.Array) -> bool:
    return pc.count_distinct(column).as_py() == len(column)


def _could_identify(column: pa.Array) -> bool:
    if pa.types.is_temporal(column.type) or not _is_distinct(column):
        return False
    cells = sample_text(column, _TELLING_ROWS)
    return all(cell.isdigit() or not (is_number(cell) or DATE.fullmatch(cell)) for cell in cells)


def _is_key(column: pa.Array) -> bool:
    """Whether a column counts the rows, or gives each a text of its own."""
    if not _could_identify(column):
        return False
    if (values := plain_numbers(column)) is not None:
        return bool((np.diff(values) == 1).all())
    return is_text(column) and not any(map(is_number, sample_text(column, _TELLING_ROWS)))
