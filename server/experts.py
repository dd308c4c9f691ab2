"""Two classifiers with closed-form fits, cheap enough to try many times on stand-in targets.

Both take aligned rows, which have unit length, and give logits shaped (rows, classes).
"""

from functools import partial

import numpy as np
from scipy import linalg

from camdot.common.alignment import height
from camdot.server.rows import Labelled, class_means, class_shares, one_hot

_ABSENT = -30.0
# The kernel is exp(-_SHARPNESS * distance²), for rows of unit mean square length.
_SHARPNESS = 1.4
_RIDGE = 0.15
# Regression on 0-or-1 labels gives scores about this many times smaller than logits.
_SCORE_TO_LOGIT = 10.0


class KernelExpert:
    """Ridge regression with a Gaussian kernel: it follows curved classes and near neighbours."""

    def __init__(self, source: Labelled, n_classes: int, narrowing: float) -> None:
        shares = class_shares(source.classes, n_classes)
        self._kernel = partial(gaussian_kernel, others=source.rows, narrowing=narrowing)
        self._present = shares > 0
        gram = self._kernel(source.rows)
        # A rare class is fitted more closely, so that a common one does not swamp it.
        gram[np.diag_indices_from(gram)] += _RIDGE * shares[source.classes] * self._present.sum()
        wanted = one_hot(source.classes, n_classes) - np.float32(1 / self._present.sum())
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self._weights = _SCORE_TO_LOGIT * linalg.cho_solve(factor, wanted, check_finite=False)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        blocks = np.array_split(rows, 1 + len(rows) // 2000)
        logits = np.concatenate([self._kernel(block) @ self._weights for block in blocks])
        return np.where(self._present, logits, np.float32(_ABSENT))


class LinearExpert:
    """Discriminant analysis with a shrunk covariance: it sums weak evidence from many columns."""

    def __init__(self, source: Labelled, n_classes: int) -> None:
        means = class_means(source, n_classes)
        residuals = source.rows - means[source.classes]
        self._weights = shrunk_inverse(residuals.T @ residuals / len(residuals)) @ means.T
        self._bias = -0.5 * (means.T * self._weights).sum(axis=0)
        self._present = class_shares(source.classes, n_classes) > 0

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        logits = rows @ self._weights + self._bias
        logits -= logits[:, self._present].mean(axis=1, keepdims=True)
        return np.where(self._present, logits, np.float32(_ABSENT))


def shrunk_inverse(covariance: np.ndarray) -> np.ndarray:
    ridge = np.trace(covariance) / len(covariance) + 1e-6
    shrunk = covariance + np.diag(np.full(len(covariance), ridge, np.float32))
    return linalg.inv(shrunk, check_finite=False)


def gaussian_kernel(rows: np.ndarray, others: np.ndarray, narrowing: float) -> np.ndarray:
    # Alignment shrank distances by the sphere's radius.
    factor = np.float32(2 * _SHARPNESS * narrowing * (1 + height(rows.shape[1] - 1) ** 2))
    values = (rows * factor) @ others.T
    values -= factor
    return np.exp(values, out=values)
