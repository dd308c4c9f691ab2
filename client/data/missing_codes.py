"""Numbers that stand for "no value", such as -999."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import column_key, in_vector, is_number_text, listed
from camdot.client.data.options import ReadOptions
from camdot.common.errors import DataError
from camdot.common.protocol.limits import MIN_GROUP, WIDE

_NINES = [10.0**digits - 1 + rest for digits in range(2, 10) for rest in (0, 0.9, 0.99)]
CONVENTIONAL = np.array([*_NINES, *(-n for n in _NINES), -9, -999.25, -32768, -32767, 8888, -8888])
# Another value must be this many times as far from the rest as they are from each other.
_PLAINLY_FAR = 2.0
_FEWEST_REPEATS = 3
# The `--missing` that says that no number is a code.
_NONE = "none"


def is_conventional(values: np.ndarray) -> np.ndarray:
    # Single precision would take a million for 999999.99.
    is_near = np.isin(values.astype(np.float32), CONVENTIONAL.astype(np.float32))
    return is_near & (values % 10 != 0)


def has_codes(missing: Iterable[str]) -> bool:
    return _NONE not in map(str.lower, missing)


def without_codes(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Codes that are given or remembered apply value by value. Others are sought in all rows."""
    given = [float(code) for code in options.missing if is_number_text(code)]
    numbers, codes = dataset.numbers, dict(options.codes or {})
    if not isinstance(numbers, np.ndarray):
        if given:
            numbers = numbers.copy()
            numbers.data[np.isin(numbers.data, given)] = np.nan
        return replace(dataset, numbers=numbers, reading=options.remembered({}))
    if given:
        numbers = np.where(np.isin(numbers, np.array(given, numbers.dtype)), np.nan, numbers)
    names = dataset.names or tuple(map(str, range(1, numbers.shape[1] + 1)))
    warnings: list[str] = []
    is_settled = options.is_for_model or options.cell_by_cell or not has_codes(options.missing)
    if not is_settled and (dataset.names or len(names) < WIDE):
        places = np.flatnonzero(~in_vector(dataset.names, len(names)))
        codes = _find_codes({names[j]: numbers[:, j] for j in places}, warnings)
    if codes:
        numbers, by_key = numbers.copy(), {column_key(name): own for name, own in codes.items()}
        for name, column in zip(names, numbers.T, strict=True):
            if own := by_key.get(column_key(name)):
                column[np.isin(column, np.array(own, column.dtype))] = np.nan
    reading = options.remembered(codes)
    return replace(
        dataset, numbers=numbers, reading=reading, warnings=(*dataset.warnings, *warnings)
    )


def _find_codes(
    columns: dict[str, np.ndarray], warnings: list[str]
) -> dict[str, tuple[float, ...]]:
    usual: dict[float, dict[str, int]] = defaultdict(dict)
    unusual: dict[float, list[str]] = defaultdict(list)
    for name, column in columns.items():
        values, counts = np.unique_counts(column[~np.isnan(column)])
        for place in _far_ends(values, counts):
            if is_conventional(values[place]):
                usual[float(values[place])][name] = int(counts[place])
            else:
                unusual[float(values[place])].append(name)
    for value, names in unusual.items():
        found = f"{value:g} recurs in {listed(names)}, far outside the other values"
        advice = f"If it means 'no value', give --missing {value:g}; if not, --missing {_NONE}"
        # One column may be cut off at a limit, and zero is often real.
        if len(names) > 1 and value:
            raise DataError(f"{found}. {advice}")
        warnings.append(f"{found}. It was read as a measurement. {advice}")
    codes: dict[str, tuple[float, ...]] = {}
    for code, by_column in usual.items():
        if (count := sum(by_column.values())) > 1:
            # A column that was never measured holds nothing else.
            unmeasured = [
                n for n, c in columns.items() if ((c == code) | np.isnan(c)).all() and code in c
            ]
            for name in (*by_column, *unmeasured):
                codes[name] = (*codes.get(name, ()), code)
            warnings.append(
                f"{code:g} stands {count:,} times in {listed(by_column)}, far outside the other "
                f"values. It was read as missing. If it is a measurement, give --missing {_NONE}"
            )
    return codes


def _far_ends(values: np.ndarray, counts: np.ndarray) -> list[int]:
    """Among a column's sorted distinct values, the places of those that may be codes."""
    is_code, first, last = is_conventional(values), 0, len(values) - 1
    # A column can have several, such as -999 and -99.
    while first < last and is_code[first]:
        first += 1
    while first < last and is_code[last]:
        last -= 1
    if last <= first and not (len(values) > 1 and values[0] <= -99):
        return []
    low, high, rest = values[first], values[last], values[first : last + 1]
    found = [p for p in range(first) if low - values[p] > high - low or values[p] < 0 <= low]
    found += [p for p in range(last + 1, len(values)) if values[p] - high > high - low]
    if len(rest) > MIN_GROUP:
        for place, near, far in ((first, rest[1], high), (last, rest[-2], low)):
            is_far = abs(values[place] - near) > _PLAINLY_FAR * abs(far - near)
            is_negative = values[place] < -9 and near >= 0 and place == first
            is_repeated = counts[place] >= max(_FEWEST_REPEATS, counts.sum() / 1000)
            found += [place] * bool(is_repeated and (is_far or is_negative))
    return found
