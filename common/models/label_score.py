"""How well a source's labels can be predicted from its real rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from camdot.common.models.alignment import Alignment
from camdot.common.models.discriminant import discriminant, shrunk_inverse
from camdot.common.models.rows import Labelled, class_means, class_shares, one_hot

MOST_ROWS = 2_500
# In standard errors.
SIGNIFICANT = 3.0
_NEIGHBOUR_ROWS = 500
_NEIGHBOURS = 10

# From training rows and other rows, to a score for each class of the others.
Predictor = Callable[[Labelled, np.ndarray, int], np.ndarray]


class LabelScore(NamedTuple):
    # The cross-validated ROC AUC less one half, and its standard error for shuffled labels.
    skill: float
    error: float
    # How often a row's neighbours share its class: 0 at chance, 1 if always.
    purity: float

    @property
    def is_significant(self) -> bool:
        return self.skill > SIGNIFICANT * self.error


def score_labels(source: Labelled, slower: Sequence[Predictor] = ()) -> LabelScore:
    """Each half predicts the other. `slower` predictors are tried if the quick ones fail."""
    names, classes = np.unique(source.classes[:MOST_ROWS], return_inverse=True)
    if len(names) < 2:
        return LabelScore(0, 1, 0)
    rows = Alignment.of(source.rows[:MOST_ROWS]).apply(source.rows[:MOST_ROWS])
    source = Labelled(rows - rows.mean(axis=0), classes)
    is_even = np.argsort(np.argsort(classes, kind="stable")) % 2 == 0
    halves = source.take(is_even), source.take(~is_even)
    folds = halves, halves[::-1]
    by_neighbours = [_by_neighbours(known, held.rows, len(names)) for known, held in folds]
    purity = _purity(source.first(_NEIGHBOUR_ROWS))
    for predict in (_by_discriminant, *slower):
        results = []
        for votes, (known, held) in zip(by_neighbours, folds, strict=True):
            parts = votes, predict(known, held.rows, len(names))
            results.append(ranking_skill(sum(map(_standardised, parts), np.zeros(1)), held.classes))
        # The halves share their rows, so together they are no surer than one.
        skill, error = np.mean(results, axis=0).tolist()
        score = LabelScore(skill, error, purity)
        if score.is_significant:
            break
    return score


def _by_discriminant(known: Labelled, rows: np.ndarray, n_classes: int) -> np.ndarray:
    precision = shrunk_inverse(known.rows.T @ known.rows / len(known.rows))
    return discriminant(rows, class_means(known, n_classes), precision)


def _by_neighbours(known: Labelled, rows: np.ndarray, n_classes: int) -> np.ndarray:
    known = known.first(_NEIGHBOUR_ROWS)
    return one_hot(known.classes, n_classes)[nearest(_likeness(rows, known.rows))].mean(axis=1)


def _purity(source: Labelled) -> float:
    likeness = _likeness(source.rows, source.rows)
    np.fill_diagonal(likeness, -np.inf)
    agreement = (source.classes[nearest(likeness)] == source.classes[:, None]).mean()
    chance = (class_shares(source.classes, 0) ** 2).sum()
    return float(np.clip((agreement - chance) / max(1 - chance, 1e-9), 0, 0.999))


def _likeness(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return 2 * rows @ others.T - (others**2).sum(axis=1)


def nearest(likeness: np.ndarray, most: int = _NEIGHBOURS) -> np.ndarray:
    """The columns that each row is most like."""
    count = neighbour_count(likeness.shape[1], most)
    return np.argpartition(likeness, -count, axis=1)[:, -count:]


def neighbour_count(n_rows: int, most: int) -> int:
    """Fewer where there are few to choose from."""
    return min(most, max(2, n_rows // 30), n_rows)


def _standardised(scores: np.ndarray) -> np.ndarray:
    scores = scores - scores.mean(axis=1, keepdims=True)
    return scores / (np.sqrt(scores.var(axis=0).mean()) + 1e-12)


def ranking_skill(scores: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """The mean over classes, each against the rest, by the Mann-Whitney statistic."""
    counts = np.bincount(classes, minlength=scores.shape[1])
    pairs = counts * (len(classes) - counts)
    if not pairs.any():
        return 0, 1
    scores, excess = scores - scores[:, counts > 0].mean(axis=1, keepdims=True), 0.0
    for number in np.flatnonzero(pairs):
        others, own = np.sort(scores[classes != number, number]), scores[classes == number, number]
        beaten = sum(np.searchsorted(others, own, side).sum() for side in ("left", "right")) / 2
        excess += beaten - pairs[number] / 2
    n_present = np.count_nonzero(pairs)
    variance = (len(classes) + 1) / 12 / pairs.sum() * n_present / (n_present - 1)
    return float(excess / pairs.sum()), float(variance**0.5)
