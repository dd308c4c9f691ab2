"""Label-free statistics of numeric columns, none of which rests on a handful of rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator
from scipy import sparse

from camdot.client.data.dataset import Matrix, take_columns
from camdot.client.features.clipping import clip_extremes, clipping_bounds, sorted_columns
from camdot.common.protocol.limits import MIN_GROUP, MIN_ROWS
from camdot.common.protocol.records import Array, Record

N_BINS = 16
# Sparse data that is wider than this is never made dense.
MAX_DENSE_WIDTH = 2048
# Each statistic travels in the narrowest type that is precise enough for it.
_TYPES: dict[str, type] = {
    "present": np.float32,
    "nonzero": np.float32,
    "mean": np.float64,
    "deviation": np.float64,
    "magnitude": np.float64,
    "is_count": np.bool_,
    "levels": np.int32,
    "relative_bins": np.float16,
}
# A bin's mean is under 32 times its column's magnitude, so this fills half precision's range.
_BIN_UNIT = 2.0**-10


class Statistics(Record):
    """Each array has one entry for each of `columns`. Any other column is all zero."""

    columns: Array
    # The share of rows with a value; 0 where too few have one to describe them.
    present: Array
    nonzero: Array
    mean: Array
    deviation: Array
    # The mean absolute value.
    magnitude: Array
    is_count: Array
    # How many distinct values there are.
    levels: Array
    # `bins`, in units of the column's magnitude.
    relative_bins: Array

    @cached_property
    def bins(self) -> np.ndarray:
        """(columns, N_BINS): the means of equal stretches of the sorted values.

        Very wide data has the column's mean in a single bin.
        """
        return self.relative_bins * (_BIN_UNIT * self.magnitude[:, None])

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        shapes = [getattr(self, name).shape for name in _TYPES]
        if {*shapes[:-1], shapes[-1][:-1]} != {self.columns.shape} or self.columns.ndim != 1:
            raise ValueError("each statistic needs one entry a column")
        return self

    def select(self, columns: np.ndarray) -> "Statistics":
        """The statistics of `columns`, in their order. -1 is a column that the site lacks."""
        places = np.searchsorted(self.columns, columns)
        places[np.append(self.columns, -2)[places] != columns] = len(self.columns)
        fields = {}
        for name in _TYPES:
            values = getattr(self, name)
            of_zeros = np.full((1, *values.shape[1:]), name in ("present", "is_count", "levels"))
            fields[name] = np.concatenate([values, of_zeros.astype(values.dtype)])[places]
        fields["present"][columns < 0] = 0
        return Statistics(columns=np.arange(len(columns)), **fields)


def describe_numbers(rows: Matrix) -> Statistics:
    if rows.shape[1] <= MAX_DENSE_WIDTH or not sparse.issparse(rows):
        return _describe_dense(rows.toarray() if isinstance(rows, sparse.csr_array) else rows)
    return _describe_sparse(sparse.csr_array(rows))


def describe_indicators(shares: np.ndarray, present: np.ndarray) -> Statistics:
    """The statistics of 0-or-1 columns, from the share of ones in each."""
    return _compact(
        columns=np.arange(len(shares)),
        present=present,
        nonzero=shares,
        mean=shares,
        deviation=np.sqrt(shares * (1 - shares)),
        magnitude=shares,
        is_count=np.zeros(len(shares), bool),
        levels=np.full(len(shares), 2),
        bins=np.clip(N_BINS * shares[:, None] - np.arange(N_BINS)[::-1], 0, 1),
    )


def side_by_side(parts: Sequence[Statistics]) -> Statistics:
    """Join statistics that `select` or `describe_indicators` made."""
    n_bins = min(part.bins.shape[1] for part in parts)
    names = _TYPES.keys() - {"relative_bins"}
    fields = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    bins = np.concatenate([p.bins for p in parts]) if n_bins > 1 else fields["mean"][:, None]
    return _compact(columns=np.arange(len(bins)), bins=bins, **fields)


def _compact(columns: np.ndarray, bins: np.ndarray, **fields: np.ndarray) -> Statistics:
    magnitude = np.where(fields["magnitude"] > 0, fields["magnitude"], 1)
    fields["relative_bins"] = bins / magnitude[:, None] / _BIN_UNIT
    fields = {name: values.astype(_TYPES[name]) for name, values in fields.items()}
    return Statistics(columns=columns.astype(np.int32), **fields)


def _describe_dense(rows: np.ndarray) -> Statistics:
    ordered = sorted_columns(rows)
    missing = np.isnan(ordered)
    counts = len(rows) - np.count_nonzero(missing, axis=1)
    levels = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    described = counts >= MIN_ROWS
    low, high = clipping_bounds(ordered, counts)
    values = np.clip(ordered, low[:, None], high[:, None], out=ordered)
    values[missing] = 0
    values[~described] = 0
    divisor = np.maximum(counts, 1)
    sums = np.cumsum(values, axis=1, dtype=np.float64)
    mean = sums[:, -1] / divisor
    centred = values - mean[:, None].astype(values.dtype)
    centred[missing] = 0
    deviation = np.sqrt(np.einsum("ij,ij->i", centred, centred, dtype=np.float64) / divisor)
    is_constant = values[:, 0] == values[np.arange(len(counts)), divisor - 1]
    return _compact(
        columns=np.arange(len(counts)),
        present=np.where(described, counts / len(rows), 0),
        nonzero=np.count_nonzero(values, axis=1) / divisor,
        mean=mean,
        deviation=np.where(is_constant, 0, deviation),
        magnitude=np.abs(values).sum(axis=1, dtype=np.float64) / divisor,
        is_count=(values[:, 0] >= 0) & (values == np.rint(values)).all(axis=1),
        levels=np.where(is_constant, 1, levels),
        bins=_bin_means(sums, divisor) if len(counts) <= MAX_DENSE_WIDTH else mean[:, None],
    )


def _bin_means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Few values make fewer stretches, which repeat. Overlapping ones would differ by a row."""
    n_stretches = np.clip(counts // MIN_GROUP, 1, N_BINS)[:, None]
    stretch = (2 * np.arange(N_BINS) + 1) * n_stretches // (2 * N_BINS)
    starts, stops = ((stretch + end) * counts[:, None] // n_stretches for end in (0, 1))
    before = np.where(starts > 0, np.take_along_axis(sums, starts - 1, axis=1), 0)
    return (np.take_along_axis(sums, stops - 1, axis=1) - before) / (stops - starts)


def _describe_sparse(rows: sparse.csr_array) -> Statistics:
    rows = sparse.csr_array((np.nan_to_num(rows.data), rows.indices, rows.indptr), rows.shape)
    used = np.unique(rows.indices)
    shifted, offset = clip_extremes(take_columns(rows, used))
    by_column = sparse.csc_array(shifted)
    columns = np.flatnonzero((np.diff(by_column.indptr) > 0) | (offset != 0))
    by_column, offset = by_column[:, columns].astype(np.float64), offset[columns]
    stored = np.diff(by_column.indptr)
    column = np.repeat(np.arange(len(columns)), stored)
    values = by_column.data + offset[column]

    def average(of_values: np.ndarray, of_offset: np.ndarray) -> np.ndarray:
        total = np.bincount(column, of_values, len(columns))
        return (total + (rows.shape[0] - stored) * of_offset) / rows.shape[0]

    def is_count(numbers: np.ndarray) -> np.ndarray:
        return (numbers >= 0) & (numbers == np.rint(numbers))

    mean = average(values, offset)
    steps = (np.diff(values) != 0) & (np.diff(column) == 0)
    has_third_value = np.bincount(column[1:], steps, len(columns)) > 0
    return _compact(
        columns=used[columns],
        present=np.ones(len(columns)),
        nonzero=average(values != 0, offset != 0),
        mean=mean,
        deviation=np.sqrt(average((values - mean[column]) ** 2, (offset - mean) ** 2)),
        magnitude=average(np.abs(values), np.abs(offset)),
        is_count=average(is_count(values), is_count(offset)) == 1,
        # Past two, the number of stored values stands in for the number of distinct ones.
        levels=np.where(has_third_value, stored + 1, np.minimum(stored + 1, 2)),
        bins=mean[:, None],
    )
