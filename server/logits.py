"""Operations on logits shaped (rows, classes)."""

import numpy as np

_SHARE_STEPS = 8


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def predicted_shares(logits: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    counts = np.bincount(logits.argmax(axis=1), weights, logits.shape[1])
    return (counts / counts.sum()).astype(np.float32)


def pull_shares(logits: np.ndarray, shares: np.ndarray, strength: float) -> np.ndarray:
    """Move the mean probabilities towards `shares`: all the way at strength 1."""
    probabilities, bias = softmax(logits), np.zeros(len(shares), np.float32)
    for _ in range(_SHARE_STEPS):
        odds = np.exp(bias)
        predicted = odds * ((1 / (probabilities @ odds)) @ probabilities) / len(logits)
        bias = strength * (bias + np.log((shares + 1e-3) / (predicted + 1e-3)))
    return logits + bias
