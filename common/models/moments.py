"""A private source's noisy moments."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from camdot.common.protocol.records import Array, Record

# Each further coordinate takes as much noise as the first, and holds less.
_COMPONENTS, _MOST_COMPONENTS, MAX_COORDINATES = 48, 128, 160
# Of the root mean square length. Clipping most rows a little buys less noise for all.
_RADIUS = 0.7
_LARGEST = 1e12
# In standard deviations of its noise.
_CLEAR_COUNT = 2.0


class Moments(Record):
    """Over rows of length 1 at most."""

    # (classes,), and the rows of classes that the study does not name, which are in nothing else.
    counts: Array
    unnamed: float
    # (classes, coordinates) and (coordinates, coordinates)
    sums: Array
    products: Array
    # The standard deviations of the noise in each entry.
    count_noise: float = Field(gt=1e-3, lt=_LARGEST)
    sum_noise: float = Field(gt=1e-3, lt=_LARGEST)
    product_noise: float = Field(gt=1e-3, lt=_LARGEST)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        width = self.products.shape[0] if self.products.ndim else 0
        shapes = [array.shape for array in (self.counts, self.sums, self.products)]
        count = self.counts.size
        if shapes != [(count,), (count, width), (width, width)] or not 0 < width <= MAX_COORDINATES:
            raise ValueError("the arrays do not describe the same rows")
        if (
            max(np.abs(a).max(initial=0) for a in (self.counts, self.sums, self.products))
            > _LARGEST
        ):
            raise ValueError("no site has so many rows")
        return self

    @property
    def sizes(self) -> np.ndarray:
        """The counts, with 0 for a class that may be absent."""
        return np.where(self.counts > max(_CLEAR_COUNT * self.count_noise, 1), self.counts, 0)

    @property
    def means(self) -> np.ndarray:
        return self.sums / np.maximum(self.sizes, 1)[:, None] * (self.sizes > 0)[:, None]

    @property
    def worth(self) -> np.ndarray:
        """For each class: how many rows with no noise would give as good a mean."""
        return self.sizes**2 / (self.sizes + self.sum_noise**2 * len(self.products))

    @property
    def reliability(self) -> float:
        """The share of its rows that it is worth, for telling classes apart."""
        others = 1.001 - self.sizes / max(self.sizes.sum(), 1)
        return float(self.worth @ others / max(self.sizes @ others, 1e-9))

    def leading(self, count: int) -> Self:
        update = {"sums": self.sums[:, :count], "products": self.products[:count, :count]}
        return self.model_copy(update=update)


def measured_components(n_components: int, n_classes: int) -> int:
    return min(max(_COMPONENTS, 2 * n_classes), _MOST_COMPONENTS, n_components)


def clipping_radius(variance: float) -> float:
    return _RADIUS * variance**0.5 or 1.0


def clip_rows(rows: np.ndarray) -> np.ndarray:
    """Shorten rows to length 1 at most. What is not a number becomes 0."""
    rows = np.clip(np.nan_to_num(rows), -1e100, 1e100)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
