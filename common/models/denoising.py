"""What noisy moments say of the rows behind them, by empirical Bayes.

A source's class mean is its own offset, plus an effect that the class has at all sources, plus a
little of its own. Effects lie where rows vary: their prior variance along an axis of the
covariance goes with the square of the rows'. What the noise could explain is shrunk away.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from camdot.common.models.label_score import SIGNIFICANT
from camdot.common.models.moments import Moments
from camdot.common.models.rows import Labelled, class_means

# However many rows a site has, it differs from the next as a sample of this many would.
_SITE_ROWS = 300
_PRIORS = np.logspace(-3, 3, 49)
# As shares of the covariance: the least that lies within classes, and a ridge.
_LEAST_WITHIN, _RIDGE = 0.05, 0.3


class Denoised(NamedTuple):
    # (classes, coordinates), about their mean.
    effects: np.ndarray
    # (sources, classes, coordinates)
    means: np.ndarray
    # Of a source's rows about their mean, and about their class means.
    covariance: np.ndarray
    within: np.ndarray

    def discriminant(self) -> np.ndarray:
        """(classes, coordinates): slopes of the logits, up to a common factor."""
        ridge = _RIDGE * np.trace(self.covariance) / len(self.covariance)
        return np.linalg.solve(self.within + ridge * np.eye(len(self.within)), self.effects.T).T


class _Contrasts(NamedTuple):
    """Independent differences between classes (rows), along the covariance's axes (columns)."""

    values: np.ndarray
    noise: np.ndarray
    # (classes, contrasts)
    mixes: np.ndarray
    weights: np.ndarray


def denoise(sources: Sequence[Moments], reference: np.ndarray) -> Denoised:
    """`reference` is the covariance of the target's clipped rows, which has no noise."""
    variances, axes = _covariance(sources, reference)
    found = _contrasts(sources, variances, axes, 1 / _SITE_ROWS)
    priors = _PRIORS[:, None] * variances**2 / variances.sum()
    costs = [(np.log(p + found.noise) + found.values**2 / (p + found.noise)).sum() for p in priors]
    prior = priors[np.argmin(costs)]
    effects = found.mixes @ (found.values * prior / (prior + found.noise)) @ axes.T

    weights = found.weights[:, :, None]
    residuals = np.array([source.means for source in sources]) - effects
    offsets = (weights * residuals).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-30)
    residuals = (residuals - offsets[:, None]) * (weights > 0)
    # Beyond its noise, a source's difference from the others is its own.
    expected = np.maximum(np.count_nonzero(weights, axis=1) - 1, 0).sum() * len(variances)
    own = max((weights * residuals**2).sum() - expected, 0) / max(weights.sum(), 1e-30)
    kept = weights / (weights + len(variances) / max(own, 1e-30))
    means = offsets[:, None] + effects + kept * residuals

    sizes = np.array([source.sizes for source in sources])
    shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
    apart = effects - (shares @ effects)[:, None]
    between = (apart * np.sqrt(sizes / max(sizes.sum(), 1))[:, :, None]).reshape(-1, len(axes))
    root = axes * np.sqrt(variances)
    whitened = between @ axes / np.sqrt(variances)
    explained, turn = np.linalg.eigh(whitened.T @ whitened)
    rest = root @ turn * np.sqrt(np.maximum(1 - explained, _LEAST_WITHIN))
    return Denoised(effects, means, root @ root.T, rest @ rest.T)


def label_skill(source: Moments, reference: np.ndarray) -> tuple[float, float]:
    """As in a `LabelScore`, from how far its class means lie apart beyond their noise."""
    variances, axes = _covariance([source], reference)
    found = _contrasts([source], variances, axes, 0)
    if not found.values.size:
        return 0, 1
    gains = variances**2 / found.noise
    prior = (gains * (found.values**2 / found.noise - 1)).sum() / (gains**2).sum()
    error = float(np.sqrt(2 / (gains**2).sum()))

    def skill(prior: float) -> float:
        return float(ndtr(np.sqrt(prior * variances.sum()))) - 0.5

    least = skill(SIGNIFICANT * error) / SIGNIFICANT
    return skill(prior) if prior > SIGNIFICANT * error else float(least * prior / error), least


def draw_classes(
    means: np.ndarray, within: np.ndarray, counts: np.ndarray, random: np.random.Generator
) -> Labelled:
    """Gaussian rows in a random order. Each class's have exactly its mean."""
    classes = random.permutation(np.repeat(np.arange(len(means)), np.ceil(counts).astype(int)))
    noise = random.standard_normal((len(classes), len(within))) @ np.linalg.cholesky(within).T
    noise -= class_means(Labelled(noise, classes), len(means))[classes]
    return Labelled(means[classes] + noise, classes)


def _covariance(sources: Sequence[Moments], reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its eigenvalues and axes: the reference's, moved as far as the sources plainly differ."""
    deviations = np.sqrt(np.maximum(np.diag(reference), 1e-12))
    parts, noises, weights = [], [], []
    for source in sources:
        n_rows = max(source.counts.sum(), source.sizes.sum(), source.count_noise, 1)
        mean = source.sums.sum(axis=0) / n_rows
        # The mean's own noise would be taken off as if it were an offset.
        bias = len(source.counts) * (source.sum_noise / n_rows) ** 2 * np.eye(len(mean))
        parts.append(source.products / n_rows - np.outer(mean, mean) + bias)
        noises.append((source.product_noise / n_rows) ** 2)
        weights.append(
            1 / (noises[-1] + np.mean(deviations**2) ** 2 * (1 / n_rows + 1 / _SITE_ROWS))
        )
    shares = np.array(weights) / sum(weights)
    change, noise = np.tensordot(shares, parts, 1) - reference, shares**2 @ noises
    sizes = np.outer(deviations, deviations)
    prior = max(((change**2 - noise) * sizes).sum() / (sizes**2).sum(), 0) * sizes
    variances, axes = np.linalg.eigh(reference + change * prior / (prior + noise))
    variances = np.maximum(variances, 0)
    return variances + 0.01 * variances.mean() + 1e-9, axes


def _contrasts(
    sources: Sequence[Moments], variances: np.ndarray, axes: np.ndarray, between_sites: float
) -> _Contrasts:
    """Weighted least squares, in which each source has an offset of its own."""
    sizes = np.array([source.sizes for source in sources])
    counts, noises = np.maximum(sizes, 1), np.array([[source.sum_noise] for source in sources])
    sampling = variances.mean() * (1 / counts + between_sites)
    weights = (sizes > 0) / (sampling + (noises / counts) ** 2)
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
    means = np.array([source.means for source in sources])
    centred = means - np.einsum("sc,scd->sd", shares, means)[:, None]
    precisions, mixes = np.linalg.eigh(np.diag(weights.sum(axis=0)) - weights.T @ shares)
    is_seen = precisions > 1e-9 * max(weights.max(), 1e-30)
    precisions, mixes = precisions[is_seen, None], mixes[:, is_seen]
    values = mixes.T @ np.einsum("sc,scd->cd", weights, centred) @ axes / precisions
    # Sampling error follows the rows' variance along an axis, and the added noise does not.
    importance = weights * (1 - shares)
    sampled = (importance * weights * sampling).sum() / max(importance.sum(), 1e-30)
    noise = (sampled * variances / variances.mean() + 1 - sampled) / precisions
    return _Contrasts(values, noise, mixes, weights)
