"""The predictions against the target's own labels, beside the source-only model's."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from camdot.client.results.findings import Findings
from camdot.client.results.report.panels import svg_points
from camdot.client.results.scores import ClassFigures, Roc, rankable

_MATRIX_CLASSES = 12
_MISTAKES = 15
_CURVES = 12
_CURVE_ROWS = 50_000
_CURVE_POINTS = 200
_CALIBRATION_BINS, _BIN_ROWS = 10, 20


class Recall(NamedTuple):
    name: str
    n_rows: int
    recall: float
    precision: float
    source_only: float


class Curve(NamedTuple):
    points: str
    area: float


class Ranking(NamedTuple):
    """A class against all others."""

    name: str
    ours: Curve
    theirs: Curve
    average_precision: float
    share: float


class Calibration(NamedTuple):
    # The class whose probability is plotted. None for each row's likeliest.
    name: str | None
    # The end of both axes, and the points in units of it.
    top: float
    points: str


class Evaluation(NamedTuple):
    # Largest class first.
    recalls: list[Recall]
    # True class by predicted class, with a last column if some rows got no label. None where the
    # classes are too many to read.
    matrix: list[list[int]] | None
    # The commonest errors: true class, given class and rows; and the number of all errors.
    mistakes: list[tuple[str, str, int]]
    n_mistakes: int
    rankings: list[Ranking]
    n_unranked: int
    calibration: Calibration | None


def evaluate(result: Findings) -> Evaluation | None:
    if result.answers is None or result.measured is None:
        return None
    (rows, truth, names), (counts, recall, precision) = result.answers, result.measured.classes
    ours, theirs = result.predictions, result.baseline
    given, plain = ours.class_numbers[rows], theirs.class_numbers[rows]
    unadapted = ClassFigures.of(counts, plain, plain == truth).recall
    lines = [
        Recall(names[c], int(counts[c]), recall[c], precision[c], unadapted[c])
        for c in np.argsort(-counts, kind="stable")
        if counts[c]
    ]
    matrix = np.zeros((len(names), len(names) + (given < 0).any()), int)
    np.add.at(matrix, (truth, given), 1)
    errors = Counter(
        zip(truth[truth != given].tolist(), given[truth != given].tolist(), strict=True)
    )
    mistakes = [
        (names[a], (*names, "(no label)")[b], n) for (a, b), n in errors.most_common(_MISTAKES)
    ]

    sample = np.random.default_rng(0).permutation(len(rows))[:_CURVE_ROWS]
    risks, plain_risks = (model.probabilities[rows[sample]] for model in (ours, theirs))
    ranked = rankable(truth[sample], len(ours.classes))
    rankings = [
        _rank(names[c], truth[sample] == c, risks[:, c], plain_risks[:, c])
        for c in ranked[:_CURVES]
    ]
    plotted = result.model.search.class_number if result.model.search else None
    plotted = ranked[0] if plotted is None and len(ranked) == 1 else plotted
    if plotted is None:
        calibration = _calibrate(None, risks.argmax(axis=1) == truth[sample], risks.max(axis=1))
    else:
        calibration = _calibrate(names[plotted], truth[sample] == plotted, risks[:, plotted])
    shown = matrix.tolist() if len(names) <= _MATRIX_CLASSES else None
    return Evaluation(
        lines, shown, mistakes, errors.total(), rankings, len(ranked[_CURVES:]), calibration
    )


def _rank(name: str, is_member: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> Ranking:
    own, other = (Roc.of(is_member, scores) for scores in (ours, theirs))
    return Ranking(name, _curve(own), _curve(other), own.average_precision, is_member.mean())


def _calibrate(name: str | None, is_true: np.ndarray, risks: np.ndarray) -> Calibration | None:
    if (n_bins := min(_CALIBRATION_BINS, len(risks) // _BIN_ROWS)) < 2:
        return None
    bins = np.array_split(np.argsort(risks, kind="stable"), n_bins)
    points = np.array([(risks[rows].mean(), is_true[rows].mean()) for rows in bins])
    top = min(1, np.ceil(points.max() * 10 + 0.01) / 10)
    return Calibration(name, top, svg_points(points / top))


def _curve(roc: Roc) -> Curve:
    kept = np.unique(np.linspace(0, len(roc.true) - 1, _CURVE_POINTS).round().astype(int))
    return Curve(svg_points(roc.points[kept]), roc.roc_auc)
