"""Weibull models of the largest distances from a class."""

from typing import Self

import numpy as np
from pydantic import PositiveFloat

from camdot.common.protocol.records import Record

# The likelihood has no maximum for equal distances. This shape is nearly the step they call for.
_STEEPEST = 200.0
_LEAST_DISTANCE = 1e-6


class Weibull(Record):
    shape: PositiveFloat
    scale: PositiveFloat

    @classmethod
    def of_tail(cls, distances: np.ndarray, tail_size: int) -> Self:
        """Fit the largest distances. One distance is enough, and ties and zeros do no harm."""
        # Slow to import, and scoring does without it.
        from scipy.stats import weibull_min

        tail = np.sort(distances)[-tail_size:].clip(min=_LEAST_DISTANCE)
        logs = np.log(tail)
        typical = np.exp(logs.mean())
        # The log of a Weibull variable has a standard deviation of π / (√6 shape).
        inverse_shape = logs.std() * 6**0.5 / np.pi
        if inverse_shape < 1 / _STEEPEST:
            return cls(shape=_STEEPEST, scale=tail[-1] * (1 + 1 / _STEEPEST))
        shape, _, scale = weibull_min.fit(tail / typical, 1 / inverse_shape, floc=0, scale=1)
        return cls(shape=shape, scale=scale * typical)

    def log_hazard(self, distances: np.ndarray) -> np.ndarray:
        """log(-log(1 - CDF)), which still ranks distances where the CDF rounds to 0 or 1."""
        return self.shape * np.log(distances.clip(min=_LEAST_DISTANCE) / self.scale)

    def hazard(self, distances: np.ndarray) -> np.ndarray:
        return np.exp(self.log_hazard(distances).clip(max=700))

    def cdf(self, distances: np.ndarray) -> np.ndarray:
        return -np.expm1(-self.hazard(distances))
