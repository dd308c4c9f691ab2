"""What `refine` adds to a model: a change of its logits near the rows that were labelled."""

import zlib
from typing import Any, Self

import numpy as np
from pydantic import model_validator
from scipy.special import softmax

from camdot.common.protocol.outcome import Estimate
from camdot.common.protocol.records import Array, Record

# The kernel is exp(-_SHARPNESS * distance²), for rows of unit mean square length.
_SHARPNESS = 0.7
_BY_PROBABILITIES = 0.5


class Origin(Record):
    """What a model keeps of its study, for `refine`."""

    target: str
    estimate: Estimate
    any_source_fits: bool
    source_shares: Array
    purity: float
    # How far a class's logit may be off at the target.
    deviation: float
    # These bring the target's aligned rows to a mean of zero and unit mean square length.
    centre: Array
    gain: float

    @classmethod
    def of(cls, aligned: np.ndarray, deviation: float = 0.5, **known: Any) -> Self:
        spread = float(np.sqrt(aligned.var(axis=0).sum()))
        return cls(
            centre=aligned.mean(axis=0), gain=1 / (spread or 1), deviation=deviation, **known
        )

    def places(self, aligned: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Rows are near if they look alike, and the study's model takes them for the same."""
        parts = (aligned - self.centre) * self.gain, _BY_PROBABILITIES * np.sqrt(probabilities)
        return np.hstack(parts, dtype=np.float32)


class Given(Record):
    """The labelled rows. Each array has an entry for each."""

    places: Array
    # By the study's model.
    probabilities: Array
    classes: Array
    # A digest of the row's values, and of its id too if another row had the same values.
    keys: Array


class Correction(Record):
    given: Given
    # (the last of the given rows, classes) and (classes,)
    weights: Array
    bias: Array
    # The share of each probability that is spread over all classes, new ones too.
    floor: float
    # A linear discriminant of all the target's rows: (aligned columns + 1, classes).
    discriminant: Array | None = None
    vote: float = 0.0

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if (
            len({len(array) for _, array in self.given}) != 1
            or self.weights.shape[1:] != self.bias.shape
        ):
            raise ValueError("the arrays do not describe the same rows and classes")
        return self

    def apply(self, places: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        anchors = self.given.places[len(self.given.places) - len(self.weights) :]
        change = likeness(places, anchors) @ self.weights + self.bias
        own = softmax(prior_logits(probabilities, len(self.bias), self.floor) + change, axis=1)
        if (linear := self.discriminant) is not None:
            logits = places[:, : len(linear) - 1] @ linear[:-1] + linear[-1]
            own += self.vote * (softmax(logits, axis=1) - own)
        return own

    def given_classes(self, keys: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """For each row, the class that it was given, or -1."""
        known = dict(zip(self.given.keys.tolist(), self.given.classes.tolist(), strict=True))
        pairs = zip(keys.tolist(), (keys ^ id_keys(ids)).tolist(), strict=True)
        return np.array([known.get(with_id, known.get(key, -1)) for key, with_id in pairs], int)


def likeness(rows: np.ndarray, others: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    rows, others = rows.astype(dtype, copy=False), others.astype(dtype, copy=False)
    squares = (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T
    return np.exp(-_SHARPNESS * np.maximum(squares, 0))


def prior_logits(probabilities: np.ndarray, n_classes: int, floor: float) -> np.ndarray:
    widened = np.pad(probabilities, ((0, 0), (0, n_classes - probabilities.shape[1])))
    return np.log((1 - floor) * widened + floor / n_classes + 1e-6)


def row_keys(reduced: np.ndarray) -> np.ndarray:
    """The same for rows with the same values."""
    factors = _mixed(np.arange(1, reduced.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return (np.ascontiguousarray(reduced, np.float32).view(np.uint32) * factors).sum(axis=1)


def id_keys(ids: np.ndarray) -> np.ndarray:
    """As good as random, and the same in every file that has the id."""
    return _mixed(
        np.array([zlib.crc32(str(name).encode()) + 1 for name in ids.tolist()], np.uint64)
    )


def _mixed(values: np.ndarray) -> np.ndarray:
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        values = values * np.uint64(factor)
        values ^= values >> np.uint64(31)
    return values
