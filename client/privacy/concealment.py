"""Choosing a basis from which no yes/no or category column can be rebuilt.

A narrow table's full upload is only a rotation, which independent component analysis undoes
with no key. So the basis has fewer components than the table has columns, and a column that
would still show through is weighted down, or left out.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from camdot.client.features.pca import Summary, principal_axes

# The highest correlation that any linear function of the upload may have with a yes/no column,
# at any site, and with a category code, over all sites. A code's correlation tells less, since
# it has more values to tell apart.
MAX_YES_NO_CORRELATION = 0.69
MAX_CODE_CORRELATION = 0.8
# Where all columns measure one thing, any useful score follows each of them closely.
_MAX_FOR_A_SINGLE_SCORE = 0.9
_FADE = 0.85
_WIDE = 256
_LEFT_OUT_BELOW = 0.05
_MILD_FADING = 0.9
_MOST_SITES_CHECKED = 16
_ENOUGH_CONTRAST, _LEAST_CONTRAST = 0.9, 0.5
_FEW_COMPONENTS = 3
_CONTRAST_LEAD = 2.0

# A factor of some rows' covariance, and how much of each column's variance may be explained.
_View = tuple[np.ndarray, np.ndarray]


def concealing_basis(
    pooled: np.ndarray, summaries: Sequence[Summary], levels: np.ndarray, most: int
) -> np.ndarray:
    """Return a basis of at most `most` components, or zeros if none is safe.

    `pooled.T @ pooled` is the covariance of all sites' rows. `levels` is each column's number
    of values if it is a yes/no or a category code, and 0 if it is continuous.
    """
    if len(pooled) > pooled.shape[1]:
        pooled = np.asarray(np.linalg.qr(pooled, mode="r"))
    discrete = levels > 0
    largest = sorted(summaries, key=lambda summary: -summary.n_rows)[:_MOST_SITES_CHECKED]
    yes_no = MAX_YES_NO_CORRELATION**2
    views = [(s.factor(), np.where(levels == 2, yes_no * s.variances, np.inf)) for s in largest]
    least_variances = np.min([summary.variances for summary in summaries], axis=0)
    variances = np.maximum((pooled**2).sum(axis=0), least_variances)
    allowed = np.where(levels == 2, yes_no, MAX_CODE_CORRELATION**2) * variances
    views.append((pooled, np.where(discrete, allowed, np.inf)))

    # With no more components than continuous columns, those blur every component.
    most = min(most, max(1, int((~discrete).sum()), len(discrete) // 3))
    basis = _safe_basis(pooled, views, discrete, most)
    if not basis[discrete].any() and discrete.mean() > 0.5:
        score = principal_axes(pooled, 1)[0]
        shown = _explained(pooled, score)[discrete] / (variances[discrete] + 1e-30)
        if shown.max() < _MAX_FOR_A_SINGLE_SCORE**2:
            basis = max(basis, score, key=lambda basis: _explained(pooled, basis).sum())

    # Variance says nothing of where the classes differ, so a cut can lose that. If it has, the
    # sources' class contrasts go first.
    contrasts = np.concatenate([np.sqrt(s.n_rows) * s.contrasts for s in largest], dtype=np.float32)
    # Among only a few components, they would displace leading ones, so the loss must be grave.
    enough = _ENOUGH_CONTRAST if basis.shape[1] > _FEW_COMPONENTS else _LEAST_CONTRAST
    if not contrasts.any() or _kept_share(contrasts, basis) >= enough:
        return basis
    contrasts *= _CONTRAST_LEAD * np.linalg.norm(pooled, 2) / np.linalg.norm(contrasts, 2)
    steered = _safe_basis(np.vstack([pooled, contrasts]), views, discrete, most)
    return max(basis, steered, key=lambda basis: _kept_share(contrasts, basis))


def _safe_basis(
    wanted: np.ndarray, views: Sequence[_View], discrete: np.ndarray, most: int
) -> np.ndarray:
    """The leading axes of `wanted`, as many and as little faded as the views allow."""
    tried = []
    for count in sorted({max(1, round(most * 0.75**step)) for step in range(8)}, reverse=True):
        basis, weights = _fade_exposed(wanted, views, count)
        # The majority is spared: a few discrete columns give way, while many cost components.
        if discrete.mean() <= 0.5 or (weights[discrete].mean() >= _MILD_FADING and count > 1):
            return basis
        tried.append(basis)
    return max(tried, key=lambda basis: _explained(wanted, basis).sum())


def _kept_share(contrasts: np.ndarray, basis: np.ndarray) -> float:
    return float(((contrasts @ linalg.orth(basis)) ** 2).sum() / (contrasts**2).sum())


def _fade_exposed(
    pooled: np.ndarray, views: Sequence[_View], count: int
) -> tuple[np.ndarray, np.ndarray]:
    weights = np.ones(pooled.shape[1], np.float32)
    while True:
        basis = weights[:, None] * principal_axes(pooled * weights, count)[0]
        exposed = np.zeros(len(weights), bool)
        for factor, allowed in views:
            exposed |= _explained(factor, basis) > allowed + 1e-9
        # What other columns imply about one that is left out cannot be hidden.
        exposed &= weights > 0
        if not exposed.any():
            return basis, weights
        # Each step costs a PCA, so wide data takes longer ones.
        weights[exposed] *= _FADE if len(weights) <= _WIDE else _FADE**4
        weights[weights < _LEFT_OUT_BELOW] = 0


def _explained(factor: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Each column's variance that a regression on the components explains."""
    directions, lengths, _ = np.linalg.svd(factor @ basis, full_matrices=False)
    return ((directions[:, lengths > 1e-4 * lengths[0]].T @ factor) ** 2).sum(axis=0)
