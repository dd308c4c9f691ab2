"""Local PCA, and the summary of it that leaves a site."""

from typing import Self

import numpy as np
from pydantic import model_validator
from scipy import linalg, sparse

from camdot.client.data.dataset import Matrix
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.records import Array, Record

_OVERSAMPLING, _POWER_STEPS = 16, 2


class Summary(Record):
    n_rows: int
    mean: Array
    variances: Array
    # (components, columns), each scaled by its standard deviation as a share of the total.
    components: Array

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if not self.mean.shape == self.variances.shape == self.components.shape[1:]:
            raise ValueError("the arrays differ in width")
        if self.n_rows < 1 or self.mean.ndim != 1 or (self.variances < 0).any():
            raise ValueError("not the summary of any rows")
        return self

    def axes(self) -> np.ndarray:
        """The components, at unit length."""
        axes = self.components.astype(np.float32)
        return axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-30)

    def factor(self) -> np.ndarray:
        """F such that FᵀF approximates the site's covariance."""
        return self.components.astype(np.float32) * np.sqrt(self.variances.sum(dtype=np.float32))


def summarise(sample: Matrix, n_rows: int, most_components: int) -> Summary:
    """Summarise a site of `n_rows` rows from an encoded sample of them."""
    size = sample.shape[0]
    mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    if sparse.issparse(sample):
        variances = np.maximum((sample * sample).mean(axis=0) - mean**2, 0)
    else:
        sample = sample - mean
        variances = np.einsum("ij,ij->j", sample, sample) / size
    # With more components than this, a summary shows who is in it.
    count = min(most_components, size // MIN_GROUP)
    axes, lengths = principal_axes(sample, count, mean if sparse.issparse(sample) else None)
    return summary_of(n_rows, mean, variances, (axes * (lengths / np.sqrt(size))).T)


def summary_of(n_rows: int, mean: np.ndarray, variances: np.ndarray, factor: np.ndarray) -> Summary:
    return Summary(
        n_rows=n_rows,
        mean=mean.astype(np.float32),
        variances=variances.astype(np.float32),
        components=(factor / np.sqrt(max(variances.sum(), 1e-30))).astype(np.float16),
    )


def principal_axes(
    rows: Matrix, count: int, mean: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` leading right singular vectors (columns) and values of `rows - mean`."""
    size = min(count + _OVERSAMPLING, *rows.shape)
    subspace = None
    if sparse.issparse(rows) or rows.shape[1] > 2 * size:
        subspace = _leading_subspace(rows, size)
        rows = rows @ subspace - (0 if mean is None else mean @ subspace)
    squares, axes = linalg.eigh((rows.T @ rows).astype(np.float64), driver="evd")
    rank = min(count, max(1, int((squares > 1e-6 * squares[-1]).sum())))
    squares, axes = squares[::-1][:rank], axes[:, ::-1][:, :rank].astype(np.float32)
    axes = axes if subspace is None else subspace @ axes
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(rank)])
    return axes * signs, np.sqrt(np.maximum(squares, 0)).astype(np.float32)


def _leading_subspace(rows: Matrix, size: int) -> np.ndarray:
    """Halko et al. 2011. Importing scikit-learn's takes longer than a small study."""
    sketch = np.random.RandomState(0).normal(size=(rows.shape[0], size)).astype(rows.dtype)
    for matrix in (rows.T, rows) * _POWER_STEPS:
        sketch = linalg.lu(matrix @ sketch, permute_l=True, check_finite=False)[0]
    return linalg.qr(rows.T @ sketch, mode="economic", check_finite=False)[0]
