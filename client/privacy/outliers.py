"""Changing the values by which a few rows stand out, before anything is computed from a table."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv

from camdot.client.data.dataset import Dataset, dense
from camdot.client.data.names import MOST_CODES, category_key, in_vector
from camdot.client.features.clipping import clip_extremes
from camdot.client.features.profile import OTHER, common_values
from camdot.common.protocol.limits import MIN_GROUP, MIN_ROWS

_WIDEST_CHECKED_JOINTLY = 256
# On the way from a typical row's leverage to 1. Two rows that stand out together reach 0.5.
_MOST_LEVERAGE = 0.4


def hide_outliers(dataset: Dataset) -> Dataset:
    """Clip each column, and merge the values and gaps that fewer than a group of rows have."""
    numbers = np.array(dense(dataset.numbers), np.float64, order="F")
    for column in numbers.T:
        _hide_rare_numbers(column)
    categories = {name: _hide_rare_values(values) for name, values in dataset.categories.items()}
    clipped = clip_extremes(numbers)[0] if numbers.size else numbers
    return replace(dataset, numbers=clipped, categories=categories)


def _hide_rare_numbers(column: np.ndarray) -> None:
    missing = np.isnan(column)
    if np.count_nonzero(~missing) < MIN_ROWS:
        column[:] = np.nan
        return
    # Digits beyond single precision differ between file formats, and would change the groups.
    if np.nanstd(column) > 1e-3 * np.nanmax(np.abs(column)):
        column[:] = column.astype(np.float32)
    if 0 < np.count_nonzero(missing) < MIN_GROUP:
        column[missing] = _typical(column)
    if len(np.unique(column[:100])) <= MOST_CODES + 1:
        values, counts = np.unique_counts(column[~np.isnan(column)])
        common = values[counts >= MIN_GROUP]
        # Beside the shares of the common codes, the column's mean would give the others away.
        if counts[counts < MIN_GROUP].sum() < MIN_GROUP:
            for value in values[counts < MIN_GROUP]:
                column[column == value] = common[np.abs(common - value).argmin()]


def _hide_rare_values(values: np.ndarray) -> np.ndarray:
    common = {category_key(value): value for value in common_values(values)}
    counts = Counter(values)
    names = {value: common.get(category_key(value), OTHER) if value else "" for value in counts}
    merged = Counter[str]()
    for value, count in counts.items():
        merged[names[value]] += count
    commonest = min(merged, key=lambda name: (-merged[name], name))
    names = {
        value: name if merged[name] >= MIN_GROUP else commonest for value, name in names.items()
    }
    if all(value == name for value, name in names.items()):
        return values
    return np.array([names[value] for value in values], object)


def singled_out(dataset: Dataset) -> np.ndarray:
    """The rows that some weighted sum of the numeric columns tells from all the others.

    In wide data any row can be told so, but only by someone who has the other rows.
    """
    rows = dense(dataset.numbers)[:, ~in_vector(dataset.names, dataset.numbers.shape[1])]
    rows = rows[:, np.fmax.reduce(rows) > np.fmin.reduce(rows)]
    if not 0 < rows.shape[1] <= min(len(rows) // 2, _WIDEST_CHECKED_JOINTLY):
        return np.zeros(len(rows), bool)
    centred = np.nan_to_num((rows - np.nanmean(rows, axis=0)) / np.nanstd(rows, axis=0))
    squares, axes = np.linalg.eigh(centred.T @ centred)
    varies = squares > 1e-10 * squares[-1]
    leverage = ((centred @ axes[:, varies]) ** 2) @ (1 / squares[varies])
    typical = leverage.mean()
    # At a small site, ordinary rows reach high leverages by chance. Those follow a beta law.
    rank = np.count_nonzero(varies)
    by_chance = betaincinv(rank / 2, (len(rows) - rank - 1) / 2, 1 - 0.01 / len(rows))
    return leverage > max(typical + _MOST_LEVERAGE * (1 - typical), by_chance)


def _typical(column: np.ndarray) -> float:
    values = column[~np.isnan(column)]
    return float(np.quantile(values, 0.5, method="lower")) if len(values) else np.nan
