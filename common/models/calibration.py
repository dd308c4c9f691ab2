"""Turning logits into probabilities that are risks, with no labels."""

import numpy as np
from scipy.special import softmax

_LOG_TEMPERATURES = (-4.0, 6.0)
_ROUNDS = 6
_SHARE_STEPS = 20


def calibrate(
    logits: np.ndarray, accuracy: float, source_shares: np.ndarray
) -> tuple[float, np.ndarray]:
    """A temperature, and a bias for each class to add before it, for a site's rows.

    The mean confidence becomes `accuracy`, and each class's mean probability its likely share. A
    temperature alone would draw every class towards an equal share, and so inflate a rare risk.
    """
    predicted = np.bincount(logits.argmax(axis=1), minlength=logits.shape[1]) / len(logits)
    shares = accuracy * predicted + (1 - accuracy) * source_shares + 1e-6
    temperature, bias = temperature_for(logits, accuracy), np.zeros(len(shares))
    for _ in range(_ROUNDS):
        bias += temperature * bias_for_shares((logits + bias) / temperature, shares)
        temperature = temperature_for(logits + bias, accuracy)
    return temperature, bias


def bias_for_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What to add to the logits, so that each class's mean probability is its share."""
    probabilities, odds = softmax(logits, axis=1), np.ones(len(shares))
    for _ in range(_SHARE_STEPS):
        odds = shares / (mean_shares(probabilities, odds) / odds + 1e-9)
    return np.log(odds)


def follow_shares(logits: np.ndarray, source_shares: np.ndarray, strength: float) -> np.ndarray:
    """A bias towards the site's own class shares, by EM (Saerens et al. 2002), in full at 1."""
    probabilities, odds = softmax(logits, axis=1), np.ones(len(source_shares))
    for _ in range(_SHARE_STEPS):
        odds = ((mean_shares(probabilities, odds) + 1e-9) / (source_shares + 1e-9)) ** strength
    return np.log(odds)


def mean_shares(probabilities: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Each class's mean probability, once all have been multiplied by `odds`."""
    return odds * ((1 / (probabilities @ odds)) @ probabilities) / len(probabilities)


def temperature_for(logits: np.ndarray, accuracy: float) -> float:
    """The temperature at which the mean confidence equals `accuracy`."""
    from scipy.optimize import brentq

    gaps = _gaps(logits)

    def excess(log_temperature: float) -> float:
        return _confidence(gaps, float(np.exp(log_temperature))) - accuracy

    coldest, hottest = _LOG_TEMPERATURES
    if excess(coldest) <= 0:
        return float(np.exp(coldest))
    if excess(hottest) >= 0:
        return float(np.exp(hottest))
    return float(np.exp(brentq(excess, coldest, hottest, xtol=1e-2)))


def mean_confidence(logits: np.ndarray, temperature: float) -> float:
    return _confidence(_gaps(logits), temperature)


def _gaps(logits: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T)


def _confidence(gaps: np.ndarray, temperature: float) -> float:
    return float((1 / np.exp(np.maximum(gaps / temperature, -50)).sum(axis=0)).mean())
