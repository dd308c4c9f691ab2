"""Differential privacy's noise and its accounting, both from OpenDP.

A study's budget is shared among four Gaussian mechanisms, which compose under zero-concentrated
differential privacy. OpenDP draws from the system's generator, and takes no seed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from opendp import combinators, domains, measurements, metrics, mod

mod.enable_features("contrib")

Part = Literal["names", "counts", "sums", "products"]
# Of the budget. They leave a little for rounding.
SHARES: dict[Part, float] = {"names": 0.15, "counts": 0.06, "sums": 0.589, "products": 0.2}


@dataclass(frozen=True)
class Noise:
    epsilon: float
    delta: float

    def scale(self, part: Part) -> float:
        """The noise's standard deviation, for values that one row moves by a length of 1."""
        return _whole_scale(self.epsilon, self.delta) / SHARES[part] ** 0.5

    @property
    def least_count(self) -> int:
        """The noisy count at which a name may leave."""
        return _threshold(self.scale("names"), self.delta)

    def add(self, part: Part, values: np.ndarray, sensitivity: int) -> np.ndarray:
        """`values` are whole numbers, so that no rounding error can carry information."""
        noisy = gaussian(self.scale(part) * sensitivity)(values.ravel().astype(np.int64))
        return np.reshape(noisy, values.shape)

    def common(self, counts: Mapping[str, int]) -> dict[str, int]:
        """The names that many rows have, with noisy counts. Each row has one name."""
        names = sorted(counts)
        # By place, since a name may hold characters that OpenDP's strings cannot.
        numbered = {str(place): counts[name] for place, name in enumerate(names)}
        kept = thresholded(self.scale("names"), self.least_count)(numbered)
        return {names[p]: kept[str(p)] for p in sorted(map(int, kept)) if kept[str(p)] > 0}


def gaussian(scale: float) -> mod.Measurement:
    vectors = domains.vector_domain(domains.atom_domain(T="i64"))
    return measurements.make_gaussian(vectors, metrics.l2_distance(T="i64"), scale)


def thresholded(scale: float, least: int) -> mod.Measurement:
    counts = domains.map_domain(domains.atom_domain(T=str), domains.atom_domain(T="i64"))
    distance = metrics.l02inf_distance(metrics.absolute_distance(T="i64"))
    return measurements.make_gaussian_threshold(counts, distance, scale, least)


@cache
def _whole_scale(epsilon: float, delta: float) -> float:
    """Of one mechanism that would use all of epsilon, and half of delta."""

    def suffices(scale: float) -> bool:
        approximate = combinators.make_zCDP_to_approxDP(gaussian(scale))
        return combinators.make_fix_delta(approximate, delta / 2).map(1)[0] <= epsilon

    return mod.binary_search(suffices, ((2 * epsilon) ** -0.5, 10 / epsilon + 1))


@cache
def _threshold(scale: float, delta: float) -> int:
    """The other half of delta is the chance that a name which one row has gets out."""

    def suffices(least: float) -> bool:
        return thresholded(scale, int(least)).map((1, 1, 1))[1] <= delta / 2

    return int(mod.binary_search(suffices, (2, int(12 * scale) + 5), T=int))
