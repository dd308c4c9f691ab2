"""Linear discriminant analysis with a shrunk covariance."""

import numpy as np
from scipy import linalg


def shrunk_inverse(covariance: np.ndarray) -> np.ndarray:
    ridge = np.trace(covariance) / len(covariance) + 1e-6
    shrunk = covariance + np.diag(np.full(len(covariance), ridge, np.float32))
    return linalg.inv(shrunk, check_finite=False)


def discriminant(rows: np.ndarray, class_means: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Logits (rows, classes), with no class favoured."""
    weights = precision @ class_means.T
    return rows @ weights - 0.5 * (class_means.T * weights).sum(axis=0)
