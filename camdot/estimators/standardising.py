"""Columns as users have them, in units of their own."""

from typing import NamedTuple, Self

import numpy as np

from camdot.client.features.scaling import share_a_unit


class Standardiser(NamedTuple):
    """Leaves pictures, and columns that share a unit, as they are."""

    centre: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        if rows.ndim != 2:
            return cls()
        centre, deviation = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
        deviation[np.ptp(rows, axis=0) == 0] = 0
        if share_a_unit(deviation / np.sqrt((rows != 0).mean(axis=0) + 1e-30)):
            return cls()
        # A change in a constant column must show.
        return cls(
            centre, np.where(deviation > 0, deviation, np.where(centre, abs(centre), 1) / 10)
        )

    def apply(self, rows: np.ndarray) -> np.ndarray:
        if isinstance(self.scale, float):
            return rows
        return ((rows - self.centre) / self.scale).clip(-1e15, 1e15).astype(rows.dtype)
