"""Columns that were constant in training. The encoding drops them. Faults show there first."""

from typing import Self

import numpy as np

from camdot.client.data.dataset import Matrix, dense, take_columns
from camdot.client.features.clipping import rare_columns
from camdot.client.features.encoding import Encoding
from camdot.client.features.statistics import MAX_DENSE_WIDTH
from camdot.common.protocol.records import Array, Record


class ConstantColumns(Record):
    # Among the arranged columns, ascending.
    places: Array
    values: Array

    @classmethod
    def of(cls, encoding: Encoding, arranged: Matrix, most_share: float) -> Self | None:
        """Those that together differ in at most `most_share` of the rows, the quietest first."""
        width = encoding.columns.width
        if width > MAX_DENSE_WIDTH:
            return None
        numbers = dense(arranged)[:, :width]
        is_constant, values = rare_columns(numbers)
        places = np.setdiff1d(
            np.flatnonzero(is_constant & ~np.isnan(values)), encoding.scaling.columns
        )
        differs = cls(places=places, values=values[places])._departures(numbers) > 0
        counts, most = differs.sum(axis=0), most_share * len(numbers)
        # Fresh rows differ in a new column about as often as these did in one of their own.
        if not len(places) or differs[:, counts == 1].any(axis=1).sum() > most:
            return None
        order = np.argsort(counts, kind="stable")
        flagged = np.logical_or.accumulate(differs[:, order], axis=1).sum(axis=0)
        kept = np.sort(places[order[flagged <= most]])
        return cls(places=kept, values=values[kept]) if len(kept) else None

    def surprise(self, arranged: Matrix) -> np.ndarray:
        """0 for a row that has the usual values or gaps, and else above 1."""
        largest = self._departures(arranged).max(axis=1)
        return np.where(largest > 0, 2 + np.log1p(largest), 0)

    def _departures(self, arranged: Matrix) -> np.ndarray:
        gaps = np.abs(dense(take_columns(arranged, self.places)).astype(float) - self.values)
        relative = gaps / np.where(self.values, np.abs(self.values), 1)
        # Single precision's rounding is no departure.
        return np.where(relative > 1e-6, relative, 0)
