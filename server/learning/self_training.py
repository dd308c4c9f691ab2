"""Strengthening pseudo-labels with what the other rows of the same site are taken for."""

import numpy as np
import torch
from scipy import sparse
from scipy.special import softmax

from camdot.common.devices import CPU, on
from camdot.common.models.label_score import nearest, neighbour_count
from camdot.server.learning.experts.kernel import gaussian_kernel
from camdot.server.learning.logits import predicted_shares, pull_shares

_ROUNDS = 6
_NEIGHBOURS = 10
_SPREADS = 4
# Rows advise each other within random groups of this size, so that the cost grows linearly.
# Without neighbours, half as many do as well.
_GROUP_ROWS = 2_000
# How much each adviser counts beside the sources' classifier.
_BY_NEIGHBOURS = 2.5
_BY_KERNEL = 3.0
_KERNEL_RIDGE = 0.5
_HOLD_SHARES = 0.7


def self_train(
    aligned: np.ndarray,
    logits: np.ndarray,
    trust: float,
    narrowing: float,
    device: torch.device = CPU,
) -> np.ndarray:
    """Return new logits for a site's aligned, shuffled rows."""
    n_groups = -(-len(aligned) // (_GROUP_ROWS if trust else _GROUP_ROWS // 2))
    groups = zip(np.array_split(aligned, n_groups), np.array_split(logits, n_groups), strict=True)
    return np.concatenate(
        [_self_train_group(on(device, rows), part, trust, narrowing) for rows, part in groups]
    )


def _self_train_group(
    aligned: torch.Tensor, logits: np.ndarray, trust: float, narrowing: float
) -> np.ndarray:
    """Each row is advised by its neighbours, and by a kernel regression that leaves it out."""
    kernel = gaussian_kernel(aligned, aligned, narrowing)
    count = neighbour_count(len(kernel), _NEIGHBOURS)
    graph = _neighbour_graph(kernel.fill_diagonal_(-1).topk(count, sorted=False)[1].cpu().numpy())
    precision = torch.cholesky_inverse(
        torch.linalg.cholesky(kernel.fill_diagonal_(1 + _KERNEL_RIDGE))
    )
    precision = precision / precision.diagonal()[:, None]

    # Unless the class shares are held, the largest class takes over.
    shares, refined = predicted_shares(logits), logits
    for _ in range(_ROUNDS):
        spread = labels = softmax(refined, axis=1)
        for _ in range(_SPREADS):
            spread = graph @ spread
        by_neighbours = np.log(spread + 0.05 / labels.shape[1])
        centred = labels - labels.mean(axis=0)
        by_kernel = centred - (precision @ on(aligned.device, centred)).cpu().numpy()
        advice = _BY_NEIGHBOURS * trust * by_neighbours + _BY_KERNEL * by_kernel
        refined = pull_shares(logits + advice, shares, _HOLD_SHARES)
    return refined


def nearest_others(similarity: np.ndarray, most: int = _NEIGHBOURS) -> np.ndarray:
    """Overwrites the diagonal."""
    np.fill_diagonal(similarity, -np.inf)
    return nearest(similarity, most)


def _neighbour_graph(neighbours: np.ndarray) -> sparse.csr_array:
    """Averages over a row's neighbours."""
    starts = np.arange(len(neighbours) + 1) * neighbours.shape[1]
    ones = np.ones(neighbours.size, np.float32)
    chosen = sparse.csr_array(
        (ones, neighbours.ravel(), starts), (len(neighbours), len(neighbours))
    )
    links = chosen + chosen.T
    return sparse.csr_array(sparse.diags_array(1 / links.sum(axis=1)) @ links)
