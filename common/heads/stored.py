"""The heads as a model stores them: weights and a threshold, and no row.

torch is imported on first use, so that a model without heads opens without it.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from camdot.common.errors import DataError
from camdot.common.heads.regions import Regions
from camdot.common.heads.weibull import Weibull
from camdot.common.models.classifier import Classifier
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.records import Array, Record

MAX_COLUMNS = 2048
_CHUNK_ROWS = 4096
_LEAST_KNOWN_SHARE = 0.3
_NEAREST_SHARE = 0.1
_REGION_WEIGHT = 4.0
_BLINDING_ERROR = 0.2


def fold(rows: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Dense rows of at most `MAX_COLUMNS`. Wider rows are wrapped round and summed.

    Each column's sign is scrambled first, so that distances are kept on average.
    """
    width = rows.shape[1]
    if width > MAX_COLUMNS:
        columns = np.arange(width, dtype=np.uint64)
        mixed = (columns + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        signs = np.where(mixed >> np.uint64(63), -1, 1).astype(np.float32)
        places = np.arange(width), np.arange(width) % MAX_COLUMNS
        rows = rows @ sparse.csr_array((signs, places), shape=(width, MAX_COLUMNS))
    dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return np.array(dense, np.float32, order="C")


class _Head(Record):
    version: Literal[1] = 1
    n_columns: Annotated[int, Field(ge=1, lt=2**31)]
    weights: dict[str, Array]
    # A row whose score is above this is flagged.
    threshold: float

    @abstractmethod
    def _scorer(self) -> Callable[[Any], np.ndarray]: ...

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        self._scorer()
        return self

    def score(self, rows: np.ndarray | sparse.csr_array) -> np.ndarray:
        """One score a row. Higher is stranger."""
        if rows.shape[1] != self.n_columns:
            raise DataError(f"the head takes {self.n_columns} columns, not {rows.shape[1]}")
        scorer, starts = self._scorer(), range(0, rows.shape[0], _CHUNK_ROWS)
        scores = np.concatenate([[], *(scorer(rows[i : i + _CHUNK_ROWS]) for i in starts)])
        # Only a row too large for float32 has no score, and it is as strange as can be.
        largest = float(np.finfo(np.float32).max)
        return np.nan_to_num(scores, nan=largest, posinf=largest)


class AnomalyHead(_Head):
    """Deep SVDD on a site's encoded columns. A score is a squared distance to the centre."""

    centre: Array

    def _scorer(self) -> Callable[[Any], np.ndarray]:
        from camdot.common.heads.restoring import distance_to_centre

        measure = distance_to_centre(self.weights, min(self.n_columns, MAX_COLUMNS), self.centre)
        return lambda rows: measure(fold(rows))


class OpenSetHead(_Head):
    """CROSR in the shared space. A score is the log hazard of the distance to the best class.

    Unlike the estimator, it ignores the size of the logits, which means little at another site.
    """

    weibull: Weibull
    # Grows with the site shift and with the overlap of classes. From 1 on, distances say little.
    blindness: float = 0.0
    # Their strangeness is added to a score.
    regions: Regions | None = None
    # Taken off a score, by the class that the study's classifier gives the row.
    class_shifts: Array | None = None

    def score_beside(self, classifier: Classifier, rows: np.ndarray) -> np.ndarray:
        scores = self.score(rows)
        if self.regions is not None:
            scores += self.regions.at(classifier.align(rows))[0]
        if self.class_shifts is not None:
            scores -= self.class_shifts[classifier.logits(rows).argmax(axis=1)]
        return scores

    def _scorer(self) -> Callable[[Any], np.ndarray]:
        from camdot.common.heads.restoring import distance_to_best_class

        measure = distance_to_best_class(self.weights, self.n_columns)
        return lambda rows: self.weibull.log_hazard(measure(rows))


class OpenSetDraft(Record):
    """An open-set head that still needs its threshold, which takes the target's real rows."""

    head: OpenSetHead
    # Evenly spaced quantiles of held-out source rows' distances to their best class.
    distances: Array
    # The share of those rows whose best class is not their own.
    error: float = 0.0
    regions: Regions | None = None

    def for_target(
        self, rows: np.ndarray, false_alarm_rate: float, classifier: Classifier | None = None
    ) -> OpenSetHead:
        from camdot.common.heads.restoring import distance_to_best_class
        from camdot.common.models.training import false_alarm_threshold

        at_target = distance_to_best_class(self.head.weights, self.head.n_columns)(rows)
        shift, log_hazard = _site_shift(self.distances, at_target), self.head.weibull.log_hazard
        threshold = false_alarm_threshold(log_hazard(self.distances + shift), false_alarm_rate)
        blindness = shift / max(np.ptp(np.quantile(self.distances, [0.5, 0.95])), 1e-9)
        blindness = np.hypot(blindness, self.error / _BLINDING_ERROR)
        head = self.head.model_copy(update={"threshold": threshold, "blindness": float(blindness)})
        if self.regions is None or classifier is None:
            return head
        # The less the distances say, the more the regions count.
        scores = log_hazard(at_target)
        regions = self.regions.weighted(_REGION_WEIGHT * min(blindness, 1) * scores.std())
        strangeness, pull = regions.at(classifier.align(rows))
        flagged = np.clip((scores > threshold).mean(), 1 / len(rows), 1)
        scores += strangeness
        # A known class may have moved far. It is still the nearest thing to the sources' rows.
        # Where the head sees well, a weak pull is no sign of that.
        pull = np.maximum(pull - (1 - min(blindness, 1)), 0)
        known = np.quantile(
            scores, 1 - false_alarm_rate, weights=pull + 1e-9, method="inverted_cdf"
        )
        threshold = float(max(np.quantile(scores, 1 - flagged), known))
        shifts = _class_shifts(scores, classifier.logits(rows), threshold, blindness)
        return head.model_copy(
            update={"threshold": threshold, "regions": regions, "class_shifts": shifts}
        )


def _class_shifts(
    scores: np.ndarray, logits: np.ndarray, threshold: float, blindness: float
) -> np.ndarray:
    """Each class moves by itself. Where many rows are given a class, its nearest are taken to be
    of it, and get most of the room below the threshold that the nearest of all rows have."""
    room = threshold - np.quantile(scores[scores <= threshold], _NEAREST_SHARE)
    room *= np.interp(blindness, [1, 2], [0.75, 1])
    best, shifts = logits.argmax(axis=1), np.zeros(logits.shape[1])
    counts = np.bincount(best, minlength=len(shifts))
    for number in np.flatnonzero(counts >= max(counts.mean() / 3, MIN_GROUP)):
        shifts[number] = np.quantile(scores[best == number], _NEAREST_SHARE) + room - threshold
    return shifts.clip(min=0)


def _site_shift(at_sources: np.ndarray, at_target: np.ndarray) -> float:
    """How much farther the target's known rows lie from their classes than the sources' do.

    Which rows are known is itself unknown. So start from the nearest rows, and match the medians
    of those within reach until the shift stops changing. Unknown rows, being beyond reach, do not
    inflate it.
    """
    reach = np.quantile(at_sources, 0.95)
    median = np.median(at_sources[at_sources <= reach])
    shift = np.quantile(at_target, 0.05) - np.quantile(at_sources, 0.05)
    surely_known = np.quantile(at_target, _LEAST_KNOWN_SHARE)
    for _ in range(30):
        shift = np.median(at_target[at_target <= max(reach + shift, surely_known)]) - median
    return max(0.0, float(shift))
