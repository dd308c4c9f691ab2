"""The sources' experts as one model, at the target."""

from collections.abc import Sequence

import numpy as np

from camdot.client.experts.fitting import RIDGE, SHARPNESS, TREE_VOTES, Experts
from camdot.client.experts.trees import Trees
from camdot.common.protocol.records import Array, Record

# Trees of more sources than this add time, and no accuracy.
_MOST_FORESTS = 20
# Sites' mean logits must differ by more than this sum of squares to prove much.
_ORDINARY_SPREAD = 3.0
_ORDINARY_DEVIATION = 0.7


class MergedExperts(Record):
    # (classes, columns) and (classes,)
    coefficients: Array
    intercepts: Array
    trees: Trees

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        linear = inputs.astype(np.float64) @ self.coefficients.T + self.intercepts
        return linear + self.trees.logits(inputs, len(self.intercepts))


def class_counts(sources: Sequence[Experts], n_classes: int) -> np.ndarray:
    """(sources, classes)"""
    counts = np.zeros((len(sources), n_classes))
    for row, source in zip(counts, sources, strict=True):
        row[source.classes] = source.counts
    return counts


def tree_vote(sources: Sequence[Experts]) -> tuple[float, float]:
    """The trees' share of the vote, and the factor on all logits, by the sources' held-out rows."""
    losses = np.sum([source.losses for source in sources], axis=0)
    # Blends whose losses differ by no more than chance count alike.
    odds = np.exp((losses.min() - losses) / np.sqrt(sum(source.n_tested for source in sources)))
    odds /= odds.sum()
    has_trees = any(len(source.trees.classes) for source in sources)
    vote = float(odds.sum(axis=1) @ TREE_VOTES) if has_trees else 0.0
    return vote, float(np.exp(odds.sum(axis=0) @ np.log(SHARPNESS)))


def offset_share(sources: Sequence[Experts], n_classes: int) -> float:
    """How much of the difference between sites' means is an offset in their measurements.

    It is 0 if sites whose rows look sicker have that many more sick, and 1 if they have no more.
    """
    predicted, found = _site_logits(sources, n_classes)
    share = (predicted * (predicted - found)).sum() / ((predicted**2).sum() + _ORDINARY_SPREAD)
    return float(np.clip(share, 0, 1))


def site_deviation(sources: Sequence[Experts], n_classes: int) -> float:
    """How far a class's logit differs from site to site, for rows that look the same."""
    predicted, found = _site_logits(sources, n_classes)
    residuals = found - (1 - offset_share(sources, n_classes)) * predicted
    # Few sources show little of it, so one more counts, with an ordinary deviation.
    squares = (residuals**2).sum() / (n_classes - 1) + _ORDINARY_DEVIATION**2
    return float(np.sqrt(squares / len(sources)))


def _site_logits(sources: Sequence[Experts], n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """(sources, classes), about the mean: as their mean rows suggest, and as they found."""
    coefficients = _merged_coefficients(sources, n_classes)
    logits = np.full((2, len(sources), n_classes), np.nan)
    for number, source in enumerate(sources):
        own = source.classes
        logits[0, number, own] = _centred(coefficients[own] @ source.mean)
        logits[1, number, own] = _centred(source.intercepts + np.log(source.counts))
    logits = logits[:, :, ~np.isnan(logits[1]).all(axis=0)]
    predicted, found = np.nan_to_num(logits - np.nanmean(logits, axis=1, keepdims=True))
    return predicted, found


def merge_experts(sources: Sequence[Experts], n_classes: int, shifts: np.ndarray) -> MergedExperts:
    """`sources` come best first. Each counts by its rows, for the classes that it has.

    Each source's experts are moved by its row of `shifts`, to where the target's columns lie.
    """
    counts, (vote, sharpness) = class_counts(sources, n_classes), tree_vote(sources)
    holders = counts.sum(axis=1, keepdims=True) * (counts > 0)
    coefficients, intercepts = _merged_coefficients(sources, n_classes), np.zeros(n_classes)
    for source, weights, shift in zip(sources, _shares(holders), shifts, strict=True):
        own = source.classes
        intercepts[own] += weights[own] * (
            source.intercepts - coefficients[own] @ (source.mean + shift)
        )

    forests = [n for n, source in enumerate(sources) if len(source.trees.classes)][:_MOST_FORESTS]
    parts: list[tuple[np.ndarray, ...]] = [tuple(array[:0] for _, array in sources[0].trees)]
    for number, weights in zip(forests, _shares(holders[forests]), strict=True):
        trees, own = sources[number].trees, sources[number].classes
        splits = (
            trees.columns,
            (trees.thresholds + shifts[number][trees.columns]).astype(np.float32),
        )
        sides = [(own[trees.classes], 1.0)]
        if len(own) == 2 < n_classes:
            # The one logit of two classes is shared between them.
            sides = [(own[trees.classes], 0.5), (own[1 - trees.classes], -0.5)]
        for classes, sign in sides:
            gains = np.float32(sign * vote * sharpness * weights[classes, None])
            parts.append((*splits, trees.values * gains, classes))
    columns, thresholds, values, classes = map(np.concatenate, zip(*parts, strict=True))
    linear_vote = (1 - vote) * sharpness
    return MergedExperts(
        coefficients=linear_vote * coefficients,
        intercepts=linear_vote * intercepts + np.log(_shares(counts.sum(axis=0)) + 1e-12),
        trees=Trees(columns=columns, thresholds=thresholds, values=values, classes=classes),
    )


def _merged_coefficients(sources: Sequence[Experts], n_classes: int) -> np.ndarray:
    """Each source's loss is taken to be quadratic about its optimum, and their sum is minimised."""
    pull, curvature = np.zeros((2, n_classes, len(sources[0].mean)))
    for source in sources:
        hessian = source.curvature[:, None] * source.variances
        pull[source.classes] += (hessian + RIDGE) * source.coefficients
        curvature[source.classes] += hessian
    return pull / (curvature + RIDGE)


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=0), 1)


def _centred(logits: np.ndarray) -> np.ndarray:
    return logits - logits.mean()
