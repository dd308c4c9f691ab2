"""Labelled rows, as the server's numeric code passes them around."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Labelled(NamedTuple):
    """Rows in a random order, so that the first few are a fair sample."""

    rows: np.ndarray
    classes: np.ndarray

    def first(self, count: int) -> "Labelled":
        return Labelled(self.rows[:count], self.classes[:count])


def pool(parts: Iterable[Labelled]) -> Labelled:
    rows, classes = zip(*parts, strict=True)
    return Labelled(np.concatenate(rows), np.concatenate(classes))
