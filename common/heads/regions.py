"""Regions of the target's rows, and how little the sources have to do with each."""

from typing import Self

import numpy as np
from scipy.special import softmax

from camdot.common.protocol.records import Array, Record


def directions(rows: np.ndarray, middle: np.ndarray) -> np.ndarray:
    centred = rows.astype(float) - middle
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)


class Regions(Record):
    middle: Array
    # Directions from it. Each is the mean of ten rows or more.
    centres: Array
    softness: float
    strangeness: Array
    # How often a source's row has the region's rows among its nearest. The mean is 1.
    pull: Array

    def memberships(self, aligned: np.ndarray) -> np.ndarray:
        # Slow to import, and few models have this head.
        from scipy.spatial.distance import cdist

        squares = cdist(directions(aligned, self.middle), self.centres, "sqeuclidean")
        return softmax(-np.nan_to_num(squares) / self.softness, axis=1)

    def at(self, aligned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The strangeness and the pull at each row."""
        memberships = self.memberships(aligned)
        return (memberships * self.strangeness).sum(axis=1), memberships @ self.pull

    def weighted(self, weight: float) -> Self:
        return self.model_copy(update={"strangeness": weight * self.strangeness})
