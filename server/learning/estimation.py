"""Estimating accuracy with no target labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from camdot.common.models.calibration import mean_confidence, temperature_for
from camdot.common.protocol.outcome import Estimate
from camdot.server.learning.self_training import nearest_others

# What stand-ins cannot show, in standard deviations of one row's being right: the target may
# differ from the sources more than they do from each other.
_UNSEEN_SHIFT = 0.125
_UNSEEN_SHIFT_WITH_ONE_SITE = 0.3
_NEIGHBOURS = 3
_BY_AGREEMENT = 0.5
_NINETY_PERCENT = 1.645
# A stand-in has fewer sources than the target and less of their rows, so its misses are larger.
_BY_MISSES = 0.5


def fitting_temperature(logits: Sequence[np.ndarray], classes: Sequence[np.ndarray]) -> float:
    """The temperature at which the stand-ins are as confident as they are accurate."""
    pooled = np.concatenate(logits)
    return temperature_for(pooled, _accuracy(pooled.argmax(axis=1) == np.concatenate(classes)))


class Classified(NamedTuple):
    """A site's aligned rows, with the teacher's logits for them and the final ones."""

    rows: np.ndarray
    first: np.ndarray
    final: np.ndarray


def estimate_accuracy(
    stand_ins: Sequence[Classified],
    classes: Sequence[np.ndarray],
    target: Classified,
    *,
    are_other_sites: bool,
) -> Estimate:
    """From the target's mean confidence, and from how often its neighbours get the same label.

    Both are calibrated on the stand-ins and their true `classes`. The 90% interval covers how
    far the estimate misses each of them, chance, and shift that none of them shows.
    """
    right = [s.final.argmax(axis=1) == truth for s, truth in zip(stand_ins, classes, strict=True)]
    sites, usual = (target, *stand_ins), _accuracy(np.concatenate(right))

    def confidences(logits: Sequence[np.ndarray]) -> np.ndarray:
        temperature = temperature_for(np.concatenate(logits[1:]), usual)
        return np.array([mean_confidence(part, temperature) for part in logits])

    # The first logits miss what self-training gains, and the final ones flatter it.
    confidence = (confidences([s.first for s in sites]) + confidences([s.final for s in sites])) / 2
    # Neighbours are nearer among more rows, so all sites are compared at one size.
    size = min(len(target.rows), max(len(stand_in.rows) for stand_in in stand_ins))
    agreement = np.array([_agreement(site, size) for site in sites])
    change = _BY_AGREEMENT * (agreement - agreement[1:].mean())
    estimates = confidence + np.clip(change, -confidence / 2, (1 - confidence) / 2)

    accuracy = float(estimates[0])
    misses = estimates[1:] - [_accuracy(part) for part in right]
    unseen = _UNSEEN_SHIFT if are_other_sites else _UNSEEN_SHIFT_WITH_ONE_SITE
    chance = 1 / len(target.rows) + 1 / sum(map(len, right))
    variance = np.mean((_BY_MISSES * misses) ** 2) + max(accuracy * (1 - accuracy), 0.01) * (
        chance + unseen**2
    )
    reach = _NINETY_PERCENT * float(np.sqrt(variance))
    return Estimate(accuracy=accuracy, low=max(0, accuracy - reach), high=min(1, accuracy + reach))


def _agreement(site: Classified, size: int) -> float:
    rows, labels = site.rows[:size], site.first[:size].argmax(axis=1)
    return float((labels[nearest_others(rows @ rows.T, _NEIGHBOURS)] == labels[:, None]).mean())


def _accuracy(right: np.ndarray) -> float:
    """Never quite 0 or 1, which no temperature could reach."""
    return (int(right.sum()) + 0.5) / (len(right) + 1)
