"""How much a source says about the target: KL-based mutual information.

Unpaired rows have no joint distribution, so an entropic optimal-transport plan between the two
sites serves as one (Cuturi 2013). Its KL divergence from the product of its marginals is the
mutual information. That grows with the number of rows, so it is taken on blocks of one size.
"""

import numpy as np

_BLOCK_ROWS = 128
_TARGET_ROWS = 256
_EPSILON = 0.1
_SINKHORN_STEPS = 12


def directions(rows: np.ndarray) -> np.ndarray:
    """Centred rows of unit length."""
    centred = rows - rows.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)


def mutual_information(source: np.ndarray, target: np.ndarray, n_blocks: int) -> float:
    """In nats, from the `directions` of each site's shuffled rows."""
    sources, targets = (
        _blocks(source, _BLOCK_ROWS, n_blocks),
        _blocks(target, _TARGET_ROWS, n_blocks),
    )
    gains = sources @ (targets.transpose(0, 2, 1) / np.float32(_EPSILON))
    kernel = np.exp(gains)
    columns = np.ones((n_blocks, kernel.shape[2], 1), np.float32)
    for _ in range(_SINKHORN_STEPS):
        rows = 1 / (kernel @ columns)
        columns = 1 / (kernel.transpose(0, 2, 1) @ rows)
    plan = rows * kernel * columns.transpose(0, 2, 1) / kernel.shape[2]
    marginals = _entropy(plan.sum(axis=1)) + _entropy(plan.sum(axis=2))
    return max(0.0, (marginals - _entropy(plan)) / n_blocks)


def _blocks(rows: np.ndarray, size: int, count: int) -> np.ndarray:
    size = min(size, len(rows))
    return rows[np.arange(size * count).reshape(count, size) % len(rows)]


def _entropy(probabilities: np.ndarray) -> float:
    return -float((probabilities * np.log(probabilities + 1e-30)).sum(dtype=np.float64))
