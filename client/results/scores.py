"""Predictions against the target's own labels, which serve for nothing else."""

from typing import NamedTuple

import numpy as np

from camdot.client.features.schema import class_numbers

_RANKED_VALUES = 500_000


class Truth(NamedTuple):
    """The labelled rows, and their classes as places in `names`, which starts with the model's."""

    rows: np.ndarray
    numbers: np.ndarray
    names: tuple[str, ...]


def number_labels(labels: np.ndarray, classes: tuple[str, ...]) -> Truth | None:
    """None if no label is a class of the sources."""
    rows = np.flatnonzero(labels != "")
    numbers = class_numbers(labels[rows], classes)
    if not (numbers >= 0).any():
        return None
    # Each class that the sources lack is a class of its own, with a recall of zero.
    others, places = np.unique(labels[rows[numbers < 0]], return_inverse=True)
    numbers[numbers < 0] = len(classes) + places
    return Truth(rows, numbers, (*classes, *others))


def recalls(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For each class in `truth`, in sorted order."""
    classes = np.unique(truth, return_inverse=True)[1]
    return np.bincount(classes, predicted == truth) / np.bincount(classes)


def accuracies(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    balanced = float(recalls(truth, predicted).mean())
    return {"accuracy": float(np.mean(predicted == truth)), "balanced_accuracy": balanced}


class ClassFigures(NamedTuple):
    """Each array has an entry for each class. A share of nothing is NaN."""

    rows: np.ndarray
    recall: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, predicted: np.ndarray, right: np.ndarray) -> "ClassFigures":
        """`right` says, for each row, whether its label is, or how likely it is to be."""
        given, hits = (np.bincount(predicted + 1, w, len(rows) + 1)[1:] for w in (None, right))
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(rows, hits / rows, hits / given)

    @property
    def commonest_share(self) -> float:
        return float(self.rows.max() / self.rows.sum())


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """At 90%, for a share of `count` independent rows."""
    weight = 1.645**2 / count
    middle, reach = share + weight / 2, np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return max(0.0, float((middle - reach) / (1 + weight))), min(
        1.0, float((middle + reach) / (1 + weight))
    )


class Roc(NamedTuple):
    """At each distinct score, from the highest down: how many others and members reach it.

    Importing scikit-learn's metrics takes longer than a small study.
    """

    false: np.ndarray
    true: np.ndarray

    @classmethod
    def of(cls, is_member: np.ndarray, scores: np.ndarray) -> "Roc":
        places = np.unique(-scores, return_inverse=True)[1] + 1
        return cls(*(np.bincount(places, side).cumsum() for side in (~is_member, is_member)))

    @property
    def points(self) -> np.ndarray:
        return np.column_stack([self.false / self.false[-1], self.true / self.true[-1]])

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(self.true, self.false) / self.true[-1] / self.false[-1])

    @property
    def average_precision(self) -> float:
        precisions = self.true[1:] / (self.true + self.false)[1:]
        return float(np.diff(self.true) @ precisions / self.true[-1])


def ranking_scores(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Means over classes, each against the rest. Of two classes, the rarer one's."""
    sample = np.random.default_rng(0).permutation(len(truth))[
        : _RANKED_VALUES // probabilities.shape[1]
    ]
    curves = [
        Roc.of(truth[sample] == c, probabilities[sample, c])
        for c in rankable(truth[sample], probabilities.shape[1])
    ]
    names = ("roc_auc", "average_precision") if curves else ()
    return {name: float(np.mean([getattr(curve, name) for curve in curves])) for name in names}


def rankable(truth: np.ndarray, n_classes: int) -> list[int]:
    """The classes that have both members and others, largest first."""
    counts = np.bincount(truth, minlength=n_classes)[:n_classes]
    found = [int(c) for c in np.argsort(-counts, kind="stable") if 0 < counts[c] < len(truth)]
    # With two classes, one ranking mirrors the other.
    return found[-1:] if n_classes == 2 else found
