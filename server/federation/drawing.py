"""Drawing rows to train on from a site's groups."""

import numpy as np
from scipy import sparse

from camdot.common.protocol.messages import Shard


def draw_rows(
    means: np.ndarray, sizes: np.ndarray, shard: Shard, most: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in a random order, and each one's group. A group's rows have exactly its mean.

    So class means are those of the real rows, and a test of them is as sound as it is on those.
    """
    assert shard.spread is not None and shard.variances is not None
    sizes = np.minimum(sizes.astype(int), most // 2)
    # The first groups are a fair sample.
    sizes = sizes[np.cumsum(sizes) <= most]
    groups, spread = np.repeat(np.arange(len(sizes)), sizes), shard.spread.astype(np.float32)
    rest = np.maximum(shard.variances - (spread**2).sum(axis=0), 0)
    variances, axes = np.linalg.eigh(spread.T @ spread + np.diag(rest))
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    noise = random.standard_normal((len(groups), len(rest)), np.float32) @ root
    members = sparse.csr_array(
        (1 / sizes[groups].astype(np.float32), (groups, np.arange(len(groups))))
    )
    noise -= (members @ noise)[groups]
    noise *= np.sqrt(sizes / np.maximum(sizes - 1, 1), dtype=np.float32)[groups, None]
    order = random.permutation(len(groups))
    return (means[groups] + noise)[order], groups[order]
