"""Labelled rows, as numeric code passes them around."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class Labelled(NamedTuple):
    """Rows in a random order, so that the first few are a fair sample."""

    rows: np.ndarray
    classes: np.ndarray
    # For rows that were drawn from groups, each one's group. No test may split a group.
    groups: np.ndarray | None = None

    def first(self, count: int) -> "Labelled":
        return self.take(slice(count))

    def take(self, which: np.ndarray | slice) -> "Labelled":
        groups = None if self.groups is None else self.groups[which]
        return Labelled(self.rows[which], self.classes[which], groups)


def pool(parts: Iterable[Labelled]) -> Labelled:
    parts, groups, start = list(parts), [], 0
    for part in parts:
        groups.append(start + (np.arange(len(part.rows)) if part.groups is None else part.groups))
        start = groups[-1].max(initial=start) + 1
    rows, classes = [part.rows for part in parts], [part.classes for part in parts]
    return Labelled(np.concatenate(rows), np.concatenate(classes), np.concatenate(groups))


def hold_out(labelled: Labelled, share: float) -> tuple[Labelled, Labelled]:
    """The rows to learn from, and those to test on. Where none can be spared, both are all."""
    if not (is_held := held_out_rows(labelled, share)).any():
        return labelled, labelled
    return labelled.take(~is_held), labelled.take(is_held)


def held_out_rows(labelled: Labelled, share: float) -> np.ndarray:
    """Mark about `share` of each class, in whole groups."""
    groups = np.arange(len(labelled.rows)) if labelled.groups is None else labelled.groups
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    classes = labelled.classes[firsts]
    order = np.lexsort((firsts, classes))
    places = np.argsort(order) - np.searchsorted(classes[order], classes)
    # A class's first group is always learnt from.
    return (np.ceil(places * share) > np.ceil((places - 1) * share))[numbers]


def sample(
    parts: Sequence[Labelled], total: int, weights: Sequence[float] | None = None
) -> list[Labelled]:
    counts = share_out([len(part.rows) for part in parts], total, weights)
    return [part.first(count) for part, count in zip(parts, counts, strict=True)]


def share_out(sizes: Sequence[int], total: int, weights: Sequence[float] | None) -> np.ndarray:
    """About `total` rows, shared by weight. What a small part cannot fill goes to the others."""
    shares = np.ones(len(sizes)) if weights is None else np.array(weights, float)
    counts, left, left_shares = np.zeros(len(sizes), int), total, shares.sum()
    for index in np.argsort(sizes / shares, kind="stable"):
        counts[index] = min(sizes[index], max(1, round(left * shares[index] / left_shares)))
        left, left_shares = left - counts[index], max(left_shares - shares[index], 1e-12)
    return counts


def one_hot(classes: np.ndarray, n_classes: int) -> np.ndarray:
    return (classes[:, None] == np.arange(n_classes)).astype(np.float32)


def class_shares(classes: np.ndarray, n_classes: int) -> np.ndarray:
    return (np.bincount(classes, minlength=n_classes) / len(classes)).astype(np.float32)


def class_means(labelled: Labelled, n_classes: int) -> np.ndarray:
    """Zero for a class that has no rows."""
    members = one_hot(labelled.classes, n_classes)
    return members.T @ labelled.rows / np.maximum(members.sum(axis=0), 1)[:, None]
