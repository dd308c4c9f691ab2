"""OpenMax and CROSR: classifiers that can say "none of these"."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from camdot.common.errors import DataError
from camdot.common.heads.known_classes import ClassScores, learn_classes
from camdot.common.heads.weibull import Weibull
from camdot.common.models.training import false_alarm_threshold
from camdot.common.protocol.limits import MIN_GROUP
from camdot.estimators.base import Detector

# Log odds of the unknown class, for each unit by which a score passes the threshold.
_STEEPNESS = 3.0


def revise(logits: np.ndarray, cdfs: np.ndarray, alpha: int) -> np.ndarray:
    """OpenMax's logits of the known classes.

    A negative logit is left alone: shrinking it would favour a class for being far away.
    """
    alpha = min(alpha, logits.shape[1])
    ranks = (-logits).argsort(1).argsort(1)
    removed = logits.clip(min=0) * ((alpha - ranks) / alpha).clip(min=0) * cdfs
    return logits - removed


@dataclass(kw_only=True, repr=False, eq=False)
class OpenMax(ClassifierMixin, Detector):
    """OpenMax (Bendale and Boult 2016), on a network that it trains to classify.

    `predict` gives the best known class, and `predict_unknown` says where to doubt it.

    Parameters
    ----------
    tail_size : how many of a class's largest distances its Weibull model is fitted to.
    alpha : how many of a row's best classes `predict_open_proba` revises.
    epochs : passes over the rows. None is 6, or more for few rows.
    false_alarm_rate : the share of fresh rows of known classes that are called unknown.

    Attributes
    ----------
    classes_ : the known classes.
    weibulls_ : one for each class. A class of under 10 rows takes the tail of all the rows.
    offset_ : the score below which a row is unknown.
    loss_curve_ : the mean loss in each epoch.
    """

    _reconstructs: ClassVar[bool] = False

    tail_size: int = 20
    alpha: int = 10
    epochs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        generator = self._begin_fit()
        array, labels = self._validate(X, y)
        try:
            check_classification_targets(labels)
        except ValueError as error:
            raise DataError(str(error)) from None
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y holds 1 class; give two or more, or use DeepSVDD")
        learned = learn_classes(
            self._tensor(array, fitting=True),
            torch.tensor(numbers, device=self.device_),
            len(self.classes_),
            reconstruct=self._reconstructs,
            epochs=self.epochs,
            generator=generator,
        )
        self.network_, self.weibull_ = learned.classes, learned.weibull
        self.loss_curve_ = learned.loss_curve
        best, distances = learned.trained_on.logits.argmax(1), learned.trained_on.to_best_class()
        by_class = [distances[best == number] for number in range(len(self.classes_))]
        self.weibulls_ = [
            Weibull.of_tail(own if len(own) >= MIN_GROUP else distances, self.tail_size)
            for own in by_class
        ]
        self.offset_ = -false_alarm_threshold(
            learned.held_out.unknown_scores(self.weibull_), self.false_alarm_rate
        )
        return self

    def _class_scores(self, X: ArrayLike) -> ClassScores:
        rows = self._rows(X)
        return self.network_.class_scores(rows)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The best known class of each row."""
        best = self._class_scores(X).logits.argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The plain softmax over `classes_`."""
        return softmax(self._class_scores(X).logits, axis=1)

    def predict_open_proba(self, X: ArrayLike) -> np.ndarray:
        """OpenMax's probabilities: those of `classes_`, then that of an unknown class.

        The last is the largest just where `predict_unknown` is true.
        """
        logits, distances = scores = self._class_scores(X)
        cdfs = np.column_stack([w.cdf(d) for w, d in zip(self.weibulls_, distances.T, strict=True)])
        known = revise(logits, cdfs, self.alpha)
        excess = scores.unknown_scores(self.weibull_) + self.offset_
        return softmax(np.column_stack([known, known.max(1) + _STEEPNESS * excess]), axis=1)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """One score a row. Higher is more like a known class."""
        return -self._class_scores(X).unknown_scores(self.weibull_)

    def predict_unknown(self, X: ArrayLike) -> np.ndarray:
        """True for each row that belongs to none of the known classes."""
        return self.score_samples(X) < self.offset_


class CROSR(OpenMax):
    """CROSR (Yoshihashi et al. 2019): OpenMax on a DHRNet, with the same parameters.

    The network also learns to rebuild its input from a bottleneck at each level, and distances
    are taken in the logits and the bottlenecks together. These keep what classifying alone
    would discard, which is often what sets an unknown class apart.
    """

    _reconstructs = True
