"""Local PCA, and the summary of it that leaves a site."""

from typing import Self

import numpy as np
from pydantic import model_validator
from scipy import linalg, sparse

from camdot.client.data.dataset import Matrix
from camdot.client.privacy.outliers import blends_in, clip_extremes
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.records import Array, Record

_OVERSAMPLING = 16
_MOST_CONTRASTS = 8


class Summary(Record):
    n_rows: int
    mean: Array
    variances: Array
    # (components, columns), each scaled by its standard deviation as a share of the total.
    components: Array
    # (directions, columns): how a source's class means differ. Only where the space must be cut.
    contrasts: Array

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if (
            not self.mean.shape
            == self.variances.shape
            == self.components.shape[1:]
            == self.contrasts.shape[1:]
        ):
            raise ValueError("the arrays differ in width")
        if self.n_rows < 1 or self.mean.ndim != 1 or (self.variances < 0).any():
            raise ValueError("not the summary of any rows")
        return self

    def within(self, most: int | None) -> "Summary":
        """With at most `most` directions, of which contrasts take half at most."""
        if most is None:
            return self
        contrasts = self.contrasts[: most // 2]
        components = self.components[: most - len(contrasts)]
        return self.model_copy(update={"components": components, "contrasts": contrasts})

    def factor(self) -> np.ndarray:
        """F such that FᵀF approximates the site's covariance."""
        return self.components.astype(np.float32) * np.sqrt(self.variances.sum(dtype=np.float32))


def summarise(
    sample: Matrix, n_rows: int, most_components: int, classes: np.ndarray | None = None
) -> Summary:
    """Summarise a site of `n_rows` rows from an encoded sample of them, and its class numbers."""
    rows, offset = clip_extremes(sample)
    contrasts = np.zeros((0, rows.shape[1]), np.float32)
    if isinstance(rows, np.ndarray):
        kept = blends_in(rows)
        rows = rows if kept.all() else rows[kept]
        if classes is not None:
            contrasts = _class_contrasts(rows, classes[kept])
    size = rows.shape[0]
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    if sparse.issparse(rows):
        variances = np.maximum((rows * rows).mean(axis=0) - mean**2, 0)
    else:
        rows = rows - mean
        variances = np.einsum("ij,ij->j", rows, rows) / size
    # With more components than this, a summary shows who is in it.
    count = min(most_components, size // MIN_GROUP - len(contrasts))
    axes, lengths = principal_axes(rows, count, mean if sparse.issparse(rows) else None)
    components = axes * (lengths / np.sqrt(max(size * variances.sum(), 1e-30)))
    return Summary(
        n_rows=n_rows,
        mean=mean + offset,
        variances=variances.astype(np.float32),
        components=components.T.astype(np.float16),
        contrasts=contrasts,
    )


def _class_contrasts(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A factor of the scatter between the means of the classes that are large enough.

    It is taken about those classes' own mean. About the site's, it would give away the rest.
    """
    numbers, sizes = np.unique(classes[classes >= 0], return_counts=True)
    numbers, sizes = numbers[sizes >= MIN_GROUP], sizes[sizes >= MIN_GROUP]
    count = min(len(numbers) - 1, _MOST_CONTRASTS, len(rows) // MIN_GROUP // 2)
    if count < 1:
        return np.zeros((0, rows.shape[1]), np.float32)
    means, shares = (
        np.array([rows[classes == n].mean(axis=0) for n in numbers]),
        sizes / sizes.sum(),
    )
    between = np.sqrt(shares)[:, None] * (means - shares @ means)
    _, lengths, axes = np.linalg.svd(between, full_matrices=False)
    return (lengths[:, None] * axes)[:count].astype(np.float32)


def principal_axes(
    rows: Matrix, count: int, mean: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` leading right singular vectors (columns) and values of `rows - mean`."""
    # Imported here because `camdot predict` needs this module, but not scikit-learn.
    from sklearn.utils.extmath import randomized_range_finder

    size = min(count + _OVERSAMPLING, *rows.shape)
    subspace = None
    if sparse.issparse(rows) or rows.shape[1] > 2 * size:
        subspace = randomized_range_finder(
            rows.T, size=size, n_iter=2, power_iteration_normalizer="LU", random_state=0
        )
        rows = rows @ subspace - (0 if mean is None else mean @ subspace)
    squares, axes = linalg.eigh((rows.T @ rows).astype(np.float64), driver="evd")
    rank = min(count, max(1, int((squares > 1e-6 * squares[-1]).sum())))
    squares, axes = squares[::-1][:rank], axes[:, ::-1][:, :rank].astype(np.float32)
    axes = axes if subspace is None else subspace @ axes
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(rank)])
    return axes * signs, np.sqrt(np.maximum(squares, 0)).astype(np.float32)
