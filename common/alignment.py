"""Bringing a site's reduced rows to where the classifier works."""

import numpy as np

from camdot.common.records import Array, Record


def height(width: int) -> float:
    """How far above the sphere's centre rows of unit mean square length are laid.

    Low for many components, so that rows are compared mostly by direction, which suits
    embeddings and counts. High for a few, where a row's length says as much as its direction.
    """
    return (0.25 + 4 / width) ** 0.5


class Alignment(Record):
    """A site's shift and scale, fixed so that each row is treated by itself."""

    # Its length is the number of leading components that are used.
    centre: Array
    scale: float

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Shift and scale, then project onto a unit sphere of one more dimension."""
        width = len(self.centre)
        lifted = np.full((len(rows), width + 1), height(width) * self.scale, np.float32)
        np.subtract(rows[:, :width], self.centre, out=lifted[:, :width])
        lifted /= np.sqrt(np.einsum("ij,ij->i", lifted, lifted, dtype=np.float64))[:, None]
        return lifted
