"""Arrays and sparse matrices, with their labels."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from camdot.client.data import limits
from camdot.client.data.dataset import Dataset, Matrix
from camdot.client.data.labels import as_text, holds_text
from camdot.client.data.names import label_text
from camdot.client.data.options import ReadOptions
from camdot.common.errors import DataError

# Models compute in float32, where anything larger is infinite.
_LARGEST = float(np.finfo(np.float32).max)


def from_matrix(values: Any, labels: Any, options: ReadOptions, first_row: int = 1) -> Dataset:
    numbers = _as_numbers(values)
    column = options.label_number
    if labels is None and column is not None and column <= numbers.shape[1]:
        labels = numbers[:, [column - 1]]
        numbers = numbers[:, np.delete(np.arange(numbers.shape[1]), column - 1)]
    if place := find_infinite(numbers):
        raise DataError(
            f"row {place[0] + first_row:,}, column {place[1] + 1:,} is infinite or too large; "
            "correct it, or make it NaN if it is missing"
        )
    return Dataset(numbers) if labels is None else with_labels(Dataset(numbers), labels)


def find_infinite(numbers: Matrix) -> tuple[int, int] | None:
    """The row and column, from 0, of the first value that float32 cannot hold."""
    values = numbers.data if isinstance(numbers, sparse.csr_array) else numbers
    # These two passes skip NaN and copy nothing.
    highest = np.fmax.reduce(values, axis=None, initial=0)
    lowest = np.fmin.reduce(values, axis=None, initial=0)
    if max(highest, -lowest) <= _LARGEST:
        return None
    rows, columns = (abs(numbers) > _LARGEST).nonzero()
    return int(rows[0]), int(columns[0])


def with_labels(dataset: Dataset, labels: Any) -> Dataset:
    n_rows = dataset.n_rows
    values = labels.toarray() if sparse.issparse(labels) else np.asarray(labels)
    if values.size != n_rows or max(values.shape, default=1) != n_rows:
        raise DataError(
            f"there are {n_rows:,} rows, but the labels are shaped {values.shape}; "
            + (
                "its samples seem to be in its columns, so transpose it"
                if values.size == dataset.numbers.shape[1]
                else "give one label for each row"
            )
        )
    values = values.ravel()
    return replace(
        dataset, labels=as_text(values, label_text), labels_may_be_numbers=not holds_text(values)
    )


def _as_numbers(values: Any) -> Matrix:
    if sparse.issparse(values):
        limits.ROWS.check(values.shape[0])
        limits.SPARSE_COLUMNS.check(values.shape[-1])
    else:
        try:
            masked = isinstance(values, np.ma.MaskedArray)
            values = values.astype(float).filled(np.nan) if masked else np.asarray(values)
            if values.dtype.kind in "OSU":
                values = values.astype(float)
        except (TypeError, ValueError) as error:
            raise DataError(
                f"this is not a matrix of numbers ({error}); give text columns in a data frame"
            ) from error
        if values.ndim > 2:
            values = values.reshape(len(values), math.prod(values.shape[1:]))
        if values.ndim == 2:
            limits.check_shape(*values.shape)
    if values.ndim != 2:
        raise DataError(f"expected rows and columns, but the data is shaped {values.shape}")
    if values.dtype.kind not in "biuf":
        raise DataError(f"expected real numbers, but the data is of type {values.dtype}")
    dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
    if not sparse.issparse(values):
        return values.astype(dtype, copy=False)
    matrix = sparse.csr_array(values, dtype=dtype)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
