"""Labelled rows, as the server's numeric code passes them around."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Labelled(NamedTuple):
    """Rows in a random order, so that the first few are a fair sample."""

    rows: np.ndarray
    classes: np.ndarray

    def first(self, count: int) -> "Labelled":
        return self.take(slice(count))

    def take(self, which: np.ndarray | slice) -> "Labelled":
        return Labelled(self.rows[which], self.classes[which])


def pool(parts: Iterable[Labelled]) -> Labelled:
    rows, classes = zip(*parts, strict=True)
    return Labelled(np.concatenate(rows), np.concatenate(classes))


def sample(
    parts: Sequence[Labelled], total: int, weights: Sequence[float] | None = None
) -> list[Labelled]:
    """About `total` rows, shared by weight. What a small part cannot fill goes to the others."""
    sizes = np.array([len(part.rows) for part in parts])
    shares = np.ones(len(parts)) if weights is None else np.array(weights, float)
    counts, left, left_shares = np.zeros(len(parts), int), total, shares.sum()
    for index in np.argsort(sizes / shares, kind="stable"):
        counts[index] = min(sizes[index], max(1, round(left * shares[index] / left_shares)))
        left, left_shares = left - counts[index], max(left_shares - shares[index], 1e-12)
    return [part.first(count) for part, count in zip(parts, counts, strict=True)]


def one_hot(classes: np.ndarray, n_classes: int) -> np.ndarray:
    return (classes[:, None] == np.arange(n_classes)).astype(np.float32)


def class_shares(classes: np.ndarray, n_classes: int) -> np.ndarray:
    return (np.bincount(classes, minlength=n_classes) / len(classes)).astype(np.float32)


def class_means(labelled: Labelled, n_classes: int) -> np.ndarray:
    """Zero for a class that has no rows."""
    members = one_hot(labelled.classes, n_classes)
    return members.T @ labelled.rows / np.maximum(members.sum(axis=0), 1)[:, None]
