"""The shared space: one basis for all sites, merged from their local PCAs."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from camdot.client.data.dataset import Matrix
from camdot.client.features.encoding import Encoding
from camdot.client.features.pca import Summary, principal_axes
from camdot.common.protocol.records import Array, Record

# A typical reduced row has length 1. One that holds a code such as 9999 for "missing" would
# outweigh all the others in any mean or scale, and might not fit half precision.
LONGEST_ROW = 10.0
# A source's variance along the target's axes, beyond chance, as a share of the best source's.
_LEAST_OVERLAP = 0.1
_CLEAR_OVERLAP = 0.1
_LARGE_BASIS = 250_000


class Space(Record):
    encoding: Encoding
    mean: Array
    # (encoded columns, components)
    basis: Array
    # How many components hold half of the variance, over all sites.
    n_leading: int = 1

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        width = self.encoding.scaling.columns.shape
        if self.basis.ndim != 2 or not width == self.mean.shape == self.basis.shape[:1]:
            raise ValueError("the basis, the mean and the encoding differ in width")
        return self

    @property
    def gain(self) -> float:
        """The length of each axis of the basis."""
        return float(np.linalg.norm(self.basis[:, 0].astype(float)))

    def project(self, encoded: Matrix, dtype: type = np.float32) -> np.ndarray:
        basis: np.ndarray = self.basis.astype(dtype, copy=False)
        reduced = encoded @ basis - self.mean @ basis
        lengths = np.sqrt(np.einsum("ij,ij->i", reduced, reduced, dtype=np.float64))
        far = lengths > LONGEST_ROW
        reduced[far] *= LONGEST_ROW / lengths[far, None]
        return reduced


def component_count(width: int) -> int:
    """Very wide data, such as word counts, spreads its signal over more components."""
    return min(width, int(np.clip(width // 6, 128, 384)))


def merge_summaries(encoding: Encoding, summaries: Sequence[Summary]) -> Space:
    """The target's summary comes first."""
    summaries = _related(summaries)
    # By the root of its rows, a small site keeps a voice beside a large one.
    weights = np.sqrt([summary.n_rows for summary in summaries])
    means = np.array([summary.mean for summary in summaries])
    # A site that is far more scattered than the rest, or far from them, counts for less.
    spreads = np.array([summary.variances.sum() for summary in summaries])
    spreads = spreads + ((means - np.median(means, axis=0)) ** 2).sum(axis=1)
    if (scattered := spreads > 0).any():
        usual = np.median(spreads[scattered])
        weights[scattered] *= np.minimum(1, 2 * usual / spreads[scattered])
    weights = (weights / weights.sum()).astype(np.float32)
    mean = weights @ means
    pooled = np.concatenate(
        [
            np.sqrt(weight) * np.vstack([summary.factor(), summary.mean - mean])
            for weight, summary in zip(weights, summaries, strict=True)
        ]
    )
    basis, lengths = principal_axes(pooled, component_count(len(mean)))
    n_leading = int(np.searchsorted(np.cumsum(lengths**2), (lengths**2).sum() / 2)) + 1
    # Rows of about unit length suit the half-precision upload.
    basis = basis / max(float(np.linalg.norm(pooled @ basis)), 1e-30)
    # So does a large basis, which every site is sent.
    is_halved = basis.size > _LARGE_BASIS and 1e-2 < np.abs(basis).max() < 1e3
    basis = basis.astype(np.float16 if is_halved else np.float32)
    return Space(encoding=encoding, mean=mean, basis=basis, n_leading=n_leading)


def _related(summaries: Sequence[Summary]) -> list[Summary]:
    """Leave out sources that share no axis with the target. They would only blur the space."""
    target, *sources = summaries
    axes = target.axes()
    chance = len(axes) / axes.shape[1]
    factors = (source.components.astype(np.float32) for source in sources)
    overlaps = [((f @ axes.T) ** 2).sum() / max((f**2).sum(), 1e-30) - chance for f in factors]
    if max(overlaps, default=0) < _CLEAR_OVERLAP:
        return list(summaries)
    least = _LEAST_OVERLAP * max(overlaps)
    return [target, *(s for s, overlap in zip(sources, overlaps, strict=True) if overlap >= least)]
