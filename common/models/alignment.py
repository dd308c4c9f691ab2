"""Bringing a site's reduced rows to where the classifier works."""

from typing import Any

import numpy as np

from camdot.common.protocol.records import Array, Record


def height(width: int) -> float:
    """The constant component that rows of unit mean square length get before normalising.

    Low for many components, so that rows are compared mostly by direction, which suits
    embeddings and counts. High for a few, where a row's length says as much as its direction.
    """
    return (0.25 + 4 / width) ** 0.5


class Alignment(Record):
    """A site's shift and scale, fixed so that each row is treated by itself."""

    # Its length is the number of leading components that are used.
    centre: Array
    # One for each component. They bring the sources to unit mean square length.
    gains: Array

    @classmethod
    def of(cls, rows: np.ndarray) -> "Alignment":
        """For a site by itself."""
        gain = 1 / (np.sqrt(rows.var(axis=0).sum()) or 1)
        return cls(centre=rows.mean(axis=0), gains=np.full(rows.shape[1], gain, np.float32))

    def apply(self, rows: Any, xp: Any = np) -> Any:
        """Shift and scale, then project onto a unit sphere of one more dimension.

        `xp` is NumPy for an array, and torch for a tensor.
        """
        width, place = len(self.centre), {"dtype": xp.float32, "device": rows.device}
        lifted = xp.empty((len(rows), width + 1), **place)
        lifted[:, :width], lifted[:, width] = rows[:, :width], height(width)
        lifted[:, :width] -= xp.asarray(self.centre, **place)
        lifted[:, :width] *= xp.asarray(self.gains, **place)
        lifted /= xp.linalg.vector_norm(lifted, axis=1, keepdims=True)
        return lifted
