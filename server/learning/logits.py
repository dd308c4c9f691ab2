"""Operations on logits shaped (rows, classes)."""

import numpy as np
from scipy.special import softmax

from camdot.common.models.calibration import mean_shares

_SHARE_STEPS = 8


def predicted_shares(logits: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    counts = np.bincount(logits.argmax(axis=1), weights, logits.shape[1])
    return (counts / counts.sum()).astype(np.float32)


def pull_shares(logits: np.ndarray, shares: np.ndarray, strength: float) -> np.ndarray:
    """Move the mean probabilities towards `shares`: all the way at strength 1."""
    probabilities, bias = softmax(logits, axis=1), np.zeros(len(shares), np.float32)
    for _ in range(_SHARE_STEPS):
        predicted = mean_shares(probabilities, np.exp(bias))
        bias = strength * (bias + np.log((shares + 1e-3) / (predicted + 1e-3)))
    return logits + bias
