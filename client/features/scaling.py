"""How columns are scaled before PCA, decided by label-free rules on the sites' statistics."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import model_validator
from scipy import sparse

from camdot.client.data.dataset import Matrix, dense, take_columns
from camdot.client.data.names import find_vectors, in_vector
from camdot.client.features.schema import Schema
from camdot.client.features.statistics import MAX_DENSE_WIDTH, Statistics
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.records import Array, Record

ScalingKind = Literal["counts", "uniform", "mixed"]
# Fewer columns than this are taken to be separate measurements.
_WIDE = 32
# The space has a weight for each column and component, and must fit in a message.
_MAX_COLUMNS = 20_000
# A column with at most this many values is a yes/no or a category code.
_MAX_CODES = 5
# In standard deviations: beyond about this, values grow only logarithmically.
_SOFT_LIMIT = 4.0
# Beside other columns, a whole embedding varies as much as this many of them.
_EMBEDDING_COLUMNS = 16
_BLOCK_VALUES = 2**16


class Scaling(Record):
    kind: ScalingKind
    # The arranged columns that vary at some site. The other arrays have one entry for each.
    columns: Array
    # Where positive, a value x becomes asinh(x / knee).
    knee: Array
    # What stands in for a missing value, after that compression.
    fill: Array
    scale: Array
    # Sparse data is not centred, so that it stays sparse.
    is_sparse: bool

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        # Otherwise an error would show whether some row has a value in a given column.
        columns, shapes = self.columns, {a.shape for a in (self.knee, self.fill, self.scale)}
        if shapes != {(columns.size,)} or columns.ndim != 1 or columns.dtype.kind not in "iu":
            raise ValueError("each array needs one entry a column")
        if (np.diff(columns.astype(int), prepend=-1) <= 0).any():
            raise ValueError("the columns are out of order")
        return self

    def apply(self, arranged: Matrix) -> Matrix:
        """Encode rows as float32, each by itself."""
        encoded = self.by_column(arranged)
        return (
            sparse.diags_array(self.row_gains(encoded)) @ encoded
            if self.kind == "counts"
            else encoded
        )

    def by_column(self, arranged: Matrix) -> Matrix:
        """The part of `apply` that treats each column by itself."""
        if len(self.columns) < arranged.shape[1]:
            arranged = take_columns(arranged, self.columns)
        if not self.is_sparse:
            # Blocks that stay in the processor's cache are several times as quick.
            arranged, step = dense(arranged), 1 + _BLOCK_VALUES // max(len(self.columns), 1)
            scaled = np.empty(arranged.shape, np.float32)
            for start in range(0, len(scaled), step):
                scaled[start : start + step] = self._scale(
                    arranged[start : start + step], slice(None)
                )
            return scaled
        encoded = sparse.csr_array(arranged, dtype=np.float64, copy=True)
        encoded.data = self._scale(encoded.data, encoded.indices)
        return encoded.astype(np.float32)

    def row_gains(self, by_column: Matrix) -> np.ndarray:
        """The rest of `apply`: rows of counts get unit length."""
        if self.kind != "counts":
            return np.ones(by_column.shape[0], np.float32)
        return 1 / np.maximum(np.sqrt((by_column * by_column).sum(axis=1)), np.float32(1e-12))

    def invert(self, values: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Undo `by_column`, for values that lie in the given ones of its columns."""
        values, knee = values.astype(np.float64), self.knee[columns]
        if self.kind == "mixed":
            values = _SOFT_LIMIT * np.sinh(values / _SOFT_LIMIT)
        values = values / self.scale[columns] + (0 if self.is_sparse else self.fill[columns])
        if self.kind == "counts":
            return values * np.abs(values)
        return np.where(knee > 0, knee * np.sinh(np.where(knee > 0, values, 0)), values)

    def _scale(self, values: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        knee = self.knee[columns]
        fill, scale = (array[columns].astype(values.dtype) for array in (self.fill, self.scale))
        if self.kind == "counts":
            values = np.copysign(np.sqrt(np.abs(values)), values)
        elif knee.any():
            values, bent = values.astype(np.float64), knee > 0
            values[..., bent] = np.arcsinh(values[..., bent] / knee[bent])
        if (missing := np.isnan(values)).any():
            values = np.where(missing, fill, values)
        values = (values if self.is_sparse or self.kind == "counts" else values - fill) * scale
        if self.kind == "mixed":
            values = _SOFT_LIMIT * np.arcsinh(values / _SOFT_LIMIT)
        return np.clip(values, -1e15, 1e15, out=values).astype(np.float32, copy=False)


def choose_scaling(sites: Sequence[Statistics], schema: Schema) -> Scaling:
    """Medians over sites decide, so that one odd site cannot. The numeric columns come first."""
    n_numeric, has_categories = schema.width, bool(schema.categories)
    is_embedded = in_vector(schema.names, schema.n_arranged if schema.names else 0)
    columns = _varying_columns(sites)
    sites = [site.select(columns) for site in sites]
    kind = "mixed" if has_categories or 0 < is_embedded.sum() < n_numeric else _kind(sites)
    is_sparse = (
        not has_categories
        and len(columns) > MAX_DENSE_WIDTH
        and _typical(sites, "nonzero").mean() < 0.5
    )
    knee = np.zeros(len(columns))
    if kind == "counts":
        fill = np.zeros(len(columns))
        magnitude = np.mean([_share(s.magnitude) for s in sites if _holds_counts(s)], axis=0)
        scale = 1 / np.sqrt(magnitude + 0.1 * magnitude.mean())
    else:
        means, deviations = _stack(sites, "mean"), _stack(sites, "deviation")
        if kind == "mixed" and all(site.bins.shape[1] > 1 for site in sites):
            bins = _stack(sites, "bins")
            discrete = np.max([site.levels for site in sites], axis=0) <= _MAX_CODES
            knee = np.where(
                discrete | (is_embedded.any() and is_embedded[columns]), 0, _knees(bins)
            )
            compressed = np.arcsinh(bins / np.where(knee > 0, knee, 1)[:, None])
            means = np.where(knee > 0, compressed.mean(axis=2), means)
            deviations = np.where(knee > 0, compressed.std(axis=2), deviations)
        varies = np.where(deviations > 0, 1, np.nan)
        fill = _median(means * varies)
        distances = np.hypot(deviations, means - fill)
        if kind == "uniform":
            spread = np.full(len(columns), np.linalg.norm(_median(distances)))
        else:
            # Over all sites, so that a column that is odd at one of them does not dominate.
            spread = np.sqrt(np.nanmean(distances**2, axis=0))
            for places in find_vectors(schema.names).values():
                parts = np.isin(columns, places)
                spread[parts] = np.linalg.norm(spread[parts]) / np.sqrt(_EMBEDDING_COLUMNS)
        # A category then varies about as much as one numeric column, and its rare values least.
        scale = np.where(columns < n_numeric, 1 / np.where(spread > 0, spread, 1), np.sqrt(2))
    return Scaling(
        kind=kind,
        columns=columns,
        knee=knee,
        fill=fill,
        scale=scale,
        is_sparse=bool(is_sparse),
    )


def _varying_columns(sites: Sequence[Statistics]) -> np.ndarray:
    described, places = np.unique(np.concatenate([s.columns for s in sites]), return_inverse=True)
    weight = np.bincount(places, np.concatenate([s.nonzero * (s.deviation > 0) for s in sites]))
    heaviest = np.argsort(-weight, kind="stable")[: min(np.count_nonzero(weight), _MAX_COLUMNS)]
    columns = described[np.sort(heaviest)].astype(int)
    if not len(columns):
        raise Refusal(
            Fault.UNREADABLE,
            f"no column that the sites share has {MIN_GROUP} rows that differ from the rest",
        )
    return columns


def _holds_counts(site: Statistics) -> bool:
    # Pixels are whole numbers too, but large ones.
    are_small = site.magnitude.sum() < 5 * site.nonzero.sum()
    return bool(are_small and site.is_count.mean() > 0.99 and site.nonzero.mean() < 0.35)


def _kind(sites: Sequence[Statistics]) -> ScalingKind:
    if len(sites[0].columns) >= _WIDE and np.mean([_holds_counts(site) for site in sites]) >= 0.5:
        return "counts"
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = _median(_stack(sites, "deviation") / np.sqrt(_stack(sites, "nonzero")))
    return "uniform" if share_a_unit(spread) else "mixed"


def share_a_unit(spread: np.ndarray) -> bool:
    """`spread` is each column's where it is not zero. Pixels and embeddings agree on it."""
    if len(spread) < _WIDE or not spread.any():
        return False
    low, middle, high = np.percentile(spread[spread > 0], [10, 50, 100])
    return bool(middle < 4 * low and high < 10 * middle)


def _knees(bins: np.ndarray) -> np.ndarray:
    """Compress the columns whose values, over all sites, span a wide range of magnitudes."""
    sizes = np.abs(np.moveaxis(bins, 0, 1).reshape(bins.shape[1], -1))
    middle = _median(np.where(sizes > 0, sizes, np.nan).T)
    largest = _median(np.abs(bins).max(axis=2))
    one_signed = (_median(bins[:, :, 1]) * _median(bins[:, :, -2])) > 0
    # Around zero, a low knee would tear a signed column in two.
    return np.where(
        one_signed, 0.1 * middle * (largest > 2 * middle), middle * (largest > 6 * middle)
    )


def _stack(sites: Sequence[Statistics], name: str) -> np.ndarray:
    """(sites, columns, ...), with NaN where a site has no values."""
    values = np.array([getattr(site, name) for site in sites], float)
    values[np.array([site.present == 0 for site in sites])] = np.nan
    return values


def _typical(sites: Sequence[Statistics], name: str) -> np.ndarray:
    return _median(_stack(sites, name))


def _median(values: np.ndarray) -> np.ndarray:
    """Of the values that are not NaN, or 0."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    middles = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), axis=0)
    return np.nan_to_num(middles.mean(axis=0))


def _share(values: np.ndarray) -> np.ndarray:
    return values / max(values.sum(), 1e-30)
