"""How accurate a refined model is, from labels that it was not fitted to."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlog1py, xlogy

from camdot.client.refining.fitting import Learner
from camdot.client.results.correction import Given
from camdot.common.protocol.outcome import Estimate

_FOLDS = 5
# The chance that the estimate without labels says nothing, so that labels can overrule it.
_UNTRUSTED = 0.05
_MOST_WORTH = 60
_NINETY_PERCENT = 1.645
# Each doubling of the labels gains about this share of what the last one did.
_DIMINISHING = 0.7


class Progress(NamedTuple):
    """What the labels changed, and what more would bring."""

    given: int
    # Those drawn at random, and how many of them are right: when left out, and at first.
    random: int
    right_after: int
    right_before: int
    # Given labels that the study's model had wrong, and other rows whose label has changed.
    contradicted: int
    changed: int
    new_classes: tuple[str, ...]
    # In accuracy, from as many labels again.
    expected_gain: float


def take(given: Given, rows: np.ndarray) -> Given:
    return Given(**{name: array[rows] for name, array in given})


def held_out_hits(given: Given, tested: np.ndarray, learner: Learner) -> int:
    """How many of the `tested` rows are labelled right by a fit that lacks their own labels."""
    hits = 0
    for fold in np.array_split(tested, min(_FOLDS, max(len(tested), 1))):
        held, rest = take(given, fold), np.setdiff1d(np.arange(len(given.keys)), fold)
        probabilities = held.probabilities
        if len(rest) and len(fold):
            correction = learner.fit(take(given, rest))
            probabilities = correction.apply(held.places, probabilities)
        hits += int((probabilities.argmax(axis=1) == held.classes).sum())
    return hits


def measure(confidence: float, before: Estimate, hits: int, tested: int) -> Estimate:
    """The other rows' accuracy: their mean confidence, corrected by the random labels."""
    confidence, old = np.clip(confidence, 0.01, 0.99), np.clip(before.accuracy, 0.02, 0.98)
    # As many rows as would give the study's interval.
    worth = old * (1 - old) / max((before.high - before.low) / 2 / _NINETY_PERCENT, 0.01) ** 2
    worth = min(worth, _MOST_WORTH)
    grid = np.linspace(0.0005, 0.9995, 1000)

    def density(right: float, wrong: float) -> np.ndarray:
        logs = xlogy(right, grid) + xlog1py(wrong, -grid)
        return np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()

    belief = (1 - _UNTRUSTED) * density(worth * confidence - 1, worth * (1 - confidence) - 1)
    shares = np.cumsum((belief + _UNTRUSTED / len(grid)) * density(hits, tested - hits))
    low, middle, high = grid[np.searchsorted(shares / shares[-1], [0.05, 0.5, 0.95])]
    # Where nothing is wrong, the interval must be able to say so.
    return Estimate(accuracy=middle, low=low, high=1 if high > 0.99 else high)


def expected_gain(given: Given, learner: Learner, refined: np.ndarray) -> float:
    """From what the second half of the labels brought, as the refined model sees it."""
    half = take(given, np.arange(0, len(given.keys), 2))
    earlier = learner.fit(half).apply(learner.places, learner.probabilities).argmax(axis=1)
    gained = (refined.max(axis=1) - refined[np.arange(len(refined)), earlier]).mean()
    return float(min(_DIMINISHING * gained, (1 - refined.max(axis=1).mean()) / 2))
