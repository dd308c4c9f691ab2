"""Strengthening pseudo-labels with what the other rows of the same site are taken for."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from camdot.server.experts import gaussian_kernel
from camdot.server.logits import predicted_shares, pull_shares, softmax
from camdot.server.rows import Labelled, class_shares

_ROUNDS = 6
_NEIGHBOURS = 10
_SPREADS = 4
# Rows advise each other within random groups of this size, so that the cost grows linearly.
_GROUP_ROWS = 2_000
_PURITY_SITES, _PURITY_ROWS = 4, 400
# How much each adviser counts beside the sources' classifier.
_BY_NEIGHBOURS = 2.5
_BY_KERNEL = 3.0
_KERNEL_RIDGE = 0.5
_HOLD_SHARES = 0.7


def neighbour_purity(sources: Sequence[Labelled], n_classes: int) -> float:
    """How often a row's neighbours at its own site share its class: 0 at chance, 1 if always."""
    agreement = chance = total = 0.0
    for source in sources[:_PURITY_SITES]:
        rows, classes = source.first(_PURITY_ROWS)
        if len(rows) > _NEIGHBOURS:
            agreement += (classes[nearest(rows @ rows.T)] == classes[:, None]).mean(axis=1).sum()
            chance += (class_shares(classes, n_classes) ** 2).sum() * len(rows)
            total += len(rows)
    return float(np.clip((agreement - chance) / max(total - chance, 1), 0, 0.999))


def neighbour_trust(purity: float, accuracy: float) -> float:
    """From 0 to 1. Less where the classifier, at its estimated `accuracy`, beats neighbours."""
    return purity**2 * min(1, ((1 - accuracy) / (1 - purity)) ** 0.5)


class SelfTraining:
    """Holds what can be learnt from a site's aligned, shuffled rows without any labels."""

    def __init__(self, aligned: np.ndarray, trust: float) -> None:
        n_groups = -(-len(aligned) // _GROUP_ROWS)
        self._groups = [_Group(rows) for rows in np.array_split(aligned, n_groups)]
        self._trust = trust

    def refine(self, logits: np.ndarray) -> np.ndarray:
        parts = np.array_split(logits, len(self._groups))
        return np.concatenate(
            [
                group.refine(part, self._trust)
                for group, part in zip(self._groups, parts, strict=True)
            ]
        )


class _Group:
    """Two advisers, neither of which hears a row's vote for itself."""

    def __init__(self, aligned: np.ndarray) -> None:
        kernel = gaussian_kernel(aligned, aligned)
        self._graph = _neighbour_graph(nearest(kernel.copy()))
        kernel[np.diag_indices_from(kernel)] += _KERNEL_RIDGE
        self._precision = linalg.inv(kernel, overwrite_a=True, check_finite=False, assume_a="pos")

    def refine(self, logits: np.ndarray, trust: float) -> np.ndarray:
        # Unless the class shares are held, the largest class takes over.
        shares, refined = predicted_shares(logits), logits
        for _ in range(_ROUNDS):
            labels = softmax(refined)
            advice = _BY_NEIGHBOURS * trust * self._by_neighbours(labels)
            advice += _BY_KERNEL * self._by_kernel(labels)
            refined = pull_shares(logits + advice, shares, _HOLD_SHARES)
        return refined

    def _by_neighbours(self, labels: np.ndarray) -> np.ndarray:
        for _ in range(_SPREADS):
            labels = self._graph @ labels
        return np.log(labels + 0.05 / labels.shape[1])

    def _by_kernel(self, labels: np.ndarray) -> np.ndarray:
        """Leave-one-out kernel ridge regression."""
        centred = labels - labels.mean(axis=0)
        return centred - self._precision @ centred / np.diag(self._precision)[:, None]


def nearest(similarity: np.ndarray, most: int = _NEIGHBOURS) -> np.ndarray:
    """Each row's most similar others: fewer at a small site. Overwrites the diagonal."""
    count = min(most, max(2, len(similarity) // 30))
    np.fill_diagonal(similarity, -np.inf)
    return np.argpartition(similarity, -count, axis=1)[:, -count:]


def _neighbour_graph(neighbours: np.ndarray) -> sparse.csr_array:
    """Averages over a row's neighbours. Two rows that choose each other count most."""
    starts = np.arange(len(neighbours) + 1) * neighbours.shape[1]
    ones = np.ones(neighbours.size, np.float32)
    chosen = sparse.csr_array(
        (ones, neighbours.ravel(), starts), (len(neighbours), len(neighbours))
    )
    links = chosen + chosen.T + 2 * chosen.multiply(chosen.T)
    return sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links)
