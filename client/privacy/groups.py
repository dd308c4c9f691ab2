"""Microaggregation: replacing rows by the means of small groups of similar rows."""

from collections.abc import Iterator

import numpy as np

_POWER_STEPS = 3


def group_means(rows: np.ndarray, classes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return means (groups, columns) of `size` to `2 * size - 1` rows, and each mean's class.

    A group holds one class, and no row is in two groups. A class of under `size` rows is left out.
    """
    groups = [
        group
        for label in np.unique(classes)
        for group in _split(rows, np.flatnonzero(classes == label), size)
    ]
    means = np.array([rows[group].mean(axis=0) for group in groups], rows.dtype)
    return means.reshape(-1, rows.shape[1]), classes[[group[0] for group in groups]]


def _split(rows: np.ndarray, members: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Halve the rows across their widest direction, until the parts are small."""
    n_groups = len(members) // size
    if n_groups == 1:
        yield members
    elif n_groups > 1:
        ordered = members[np.argsort(_along_widest(rows[members]), kind="stable")]
        for half in np.split(ordered, [n_groups // 2 * size]):
            yield from _split(rows, half, size)


def _along_widest(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0)
    positions = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(_POWER_STEPS):
        positions = centred @ (np.sign(positions) @ centred)
    return positions
