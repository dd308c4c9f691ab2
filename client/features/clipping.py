"""Pulling in the values that stand out in a column, before anything is computed from it.

A column in which one row differs gives away that whole row through the covariance, and so does
one far outlier. Both are pulled in to the value that a group of rows reaches.
"""

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Matrix
from camdot.common.protocol.limits import MIN_GROUP

_FEWEST_CLIPPED = 3


def clip_extremes(rows: Matrix) -> tuple[Matrix, np.ndarray]:
    """Return `(shifted, offset)`, whose sum is the clipped rows. Sparse rows stay sparse.

    A column in which fewer than `MIN_GROUP` values differ from the commonest becomes constant.
    NaN stays NaN.
    """
    if sparse.issparse(rows):
        return _clip_sparse(sparse.csc_array(rows))
    ordered = sorted_columns(rows)
    low, high = clipping_bounds(ordered, np.count_nonzero(~np.isnan(ordered), axis=1))
    return np.clip(rows, low, high), np.zeros(rows.shape[1], rows.dtype)


def rare_columns(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which columns `clip_extremes` makes constant, and the value that those then have."""
    low, high = clipping_bounds(sorted_columns(rows), np.full(rows.shape[1], len(rows)))
    return low == high, low


def sorted_columns(rows: np.ndarray) -> np.ndarray:
    """(columns, rows), with NaN last."""
    ordered = np.array(rows.T, order="C")
    ordered.sort(axis=1)
    return ordered


def clipping_bounds(ordered: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest value to keep, for `sorted_columns` with `counts` values each."""
    ranks = (*_bound_ranks(counts), *_ranks(counts, MIN_GROUP))
    return _collapse(*(ordered[np.arange(len(counts)), rank] for rank in ranks))


def _clip_sparse(rows: sparse.csc_array) -> tuple[sparse.csr_array, np.ndarray]:
    n_rows, width = rows.shape
    stored = np.diff(rows.indptr)
    column = np.repeat(np.arange(width), stored)
    ordered = np.append(rows.data[np.lexsort((rows.data, column))], 0)
    negatives = np.bincount(column[rows.data < 0], minlength=width)
    zeros = n_rows - stored

    def at(rank: np.ndarray) -> np.ndarray:
        is_zero = (rank >= negatives) & (rank < negatives + zeros)
        position = rows.indptr[:-1] + np.where(rank < negatives, rank, rank - zeros)
        return ordered[np.where(is_zero, -1, position)]

    counts = np.full(width, n_rows)
    low, high = _collapse(*map(at, (*_bound_ranks(counts), *_ranks(counts, MIN_GROUP))))
    offset = np.clip(0, low, high).astype(rows.dtype)
    data = (np.clip(rows.data, low[column], high[column]) - offset[column]).astype(rows.dtype)
    shifted = sparse.csc_array((data, rows.indices, rows.indptr), rows.shape).tocsr()
    shifted.eliminate_zeros()
    return shifted, offset


def _ranks(counts: np.ndarray, depth: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    middle = np.maximum(counts - 1, 0) // 2
    return np.minimum(depth - 1, middle), np.maximum(counts - depth, middle)


def _bound_ranks(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A small site clips fewer rows, or nothing of its columns would be left.
    return _ranks(counts, np.clip(counts // MIN_GROUP, _FEWEST_CLIPPED, MIN_GROUP))


def _collapse(
    low: np.ndarray, high: np.ndarray, group_low: np.ndarray, group_high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    constant = group_low == group_high
    return np.where(constant, group_low, low), np.where(constant, group_low, high)
