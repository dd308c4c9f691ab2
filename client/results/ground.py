"""What a model knows of the rows that it was fitted to, and which rows it can judge."""

from typing import Self

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Matrix, dense
from camdot.client.data.missing_codes import is_conventional
from camdot.client.features.clipping import clip_extremes
from camdot.client.features.ranges import Ranges
from camdot.client.features.space import Space
from camdot.common.protocol.limits import WIDE
from camdot.common.protocol.records import Array, Record

# Of the values that a source's row has.
_LEAST_FILLED = 1 / 3
# In distances of a typical row from the middle of the space.
_FARTHEST = 10.0
# In widths of a column's range.
_FAR_VALUE = 3.0
TOO_FEW_VALUES = "too few values to go on"
TOO_FAR = "unlike any row that the model knows"


class Columns(Record):
    """A table's arranged columns at the target, with their extremes clipped."""

    ranges: Ranges
    present: Array
    mean: Array
    deviation: Array
    # A numeric column's values outside these get a note.
    floor: Array
    ceiling: Array

    @classmethod
    def of(cls, arranged: np.ndarray, ranges: Ranges) -> Self:
        clipped = np.ma.masked_invalid(clip_extremes(arranged.astype(float))[0])
        numbers = clipped[:, : len(ranges.low)]
        low = np.minimum(ranges.low, numbers.min(axis=0).filled(np.inf))
        high = np.maximum(ranges.high, numbers.max(axis=0).filled(-np.inf))
        reach = _FAR_VALUE * np.where(high > low, high - low, np.abs(high) + 1)
        return cls(
            ranges=ranges,
            present=1 - np.ma.getmaskarray(clipped).mean(axis=0),
            mean=clipped.mean(axis=0).filled(0),
            deviation=clipped.std(axis=0).filled(0),
            floor=low - reach,
            ceiling=high + reach,
        )

    def is_far(self, arranged: np.ndarray) -> np.ndarray:
        numbers = arranged[:, : len(self.floor)]
        return (numbers < self.floor) | (numbers > self.ceiling)


class Ground(Record):
    # None for wide data.
    columns: Columns | None
    # The share of columns that a source's row fills, and the mean size of the target's values.
    filled: float
    magnitude: float
    # Of a typical row: its squared distance from the middle of the space.
    energy: float
    # The share of a row's energy in the leading components, for the median row and one in twenty.
    usual_alignment: float
    poor_alignment: float
    # The median row's energy outside them.
    usual_rest: float
    # All that can be said of a row that is not judged.
    class_shares: Array

    @classmethod
    def of(
        cls,
        space: Space,
        arranged: Matrix,
        encoded: Matrix,
        ranges: Ranges | None,
        filled: float,
        class_shares: np.ndarray,
    ) -> Self:
        leading, rest = split_energy(space, encoded)
        usual, poor = np.quantile(leading / (leading + rest), [0.5, 0.05])
        return cls(
            columns=ranges and Columns.of(dense(arranged), ranges),
            filled=filled,
            magnitude=magnitude(arranged),
            # Where most rows are the same, they are also the middle.
            energy=float(max(np.quantile(leading + rest, 0.75), space.gain**-2)),
            usual_alignment=usual,
            poor_alignment=poor,
            usual_rest=np.median(rest),
            class_shares=class_shares,
        )

    def without_codes(self, arranged: Matrix) -> Matrix:
        """A conventional code that the target's rows did not have is known by being far out."""
        if self.columns is None or not isinstance(arranged, np.ndarray):
            return arranged
        rows, places = np.nonzero(self.columns.is_far(arranged))
        if (is_code := is_conventional(arranged[rows, places])).any():
            arranged = arranged.copy()
            arranged[rows[is_code], places[is_code]] = np.nan
        return arranged

    def judge(
        self, space: Space, arranged: Matrix, encoded: Matrix
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row can be given a label, and a note on it."""
        notes = np.full(arranged.shape[0], "", object)
        if self.columns is not None:
            is_far = self.columns.is_far(dense(arranged))
            if len(rows := np.flatnonzero(is_far.any(axis=1))):
                names = np.array(space.encoding.columns.number_names, object)
                notes[rows] = "a far-out value in column " + names[is_far[rows].argmax(axis=1)]
        is_far = _energy(space, encoded) > _FARTHEST**2 * self.energy
        is_empty = ~has_enough_values(space, arranged, self.filled)
        notes[is_far], notes[is_empty] = TOO_FAR, TOO_FEW_VALUES
        return ~(is_far | is_empty), notes


def filled_shares(space: Space, arranged: Matrix) -> np.ndarray:
    if isinstance(arranged, sparse.csr_array):
        gaps = sparse.csr_array(
            (np.isnan(arranged.data), arranged.indices, arranged.indptr), arranged.shape
        )
        return 1 - gaps.sum(axis=1) / arranged.shape[1]
    schema = space.encoding.columns
    return 1 - np.isnan(arranged[:, schema.firsts] if schema.names else arranged).mean(axis=1)


def has_enough_values(space: Space, arranged: Matrix, usual_filled: float) -> np.ndarray:
    is_filled = filled_shares(space, arranged) > _LEAST_FILLED * usual_filled + 1e-6
    is_wide_counts = space.encoding.scaling.kind == "counts" and arranged.shape[1] >= WIDE
    return is_filled & (abs(arranged).sum(axis=1) != 0) if is_wide_counts else is_filled


def split_energy(space: Space, encoded: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each row's energy in the leading components, and outside them."""
    axes = space.basis[:, : space.n_leading].astype(float) / space.gain
    leading = ((encoded @ axes - space.mean @ axes) ** 2).sum(axis=1)
    return leading, np.maximum(_energy(space, encoded) - leading, 1e-30)


def magnitude(arranged: Matrix) -> float:
    values = arranged.data if isinstance(arranged, sparse.csr_array) else arranged.ravel()
    sizes = np.abs(values[:: 1 + len(values) // 100_003])
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0


def _energy(space: Space, encoded: Matrix) -> np.ndarray:
    mean = space.mean.astype(float)
    if isinstance(encoded, np.ndarray):
        centred = encoded - space.mean
        return np.einsum("ij,ij->i", centred, centred, dtype=np.float64)
    encoded = encoded.astype(float)
    return (encoded * encoded).sum(axis=1) - 2 * (encoded @ mean) + mean @ mean
