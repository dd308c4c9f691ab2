"""The predictions against the target's own labels, beside the source-only model's."""

from typing import NamedTuple

import numpy as np

from camdot.client.results.findings import Findings
from camdot.client.results.report.panels import svg_points
from camdot.client.results.scores import recalls

_MATRIX_CLASSES = 20
_CURVES = 12
_CURVE_ROWS = 50_000
_CURVE_POINTS = 200


class Recall(NamedTuple):
    name: str
    n_rows: int
    recall: float
    source_only: float


class Curve(NamedTuple):
    points: str
    area: float


class Evaluation(NamedTuple):
    n_rows: int
    commonest_share: float
    # Largest class first.
    recalls: list[Recall]
    # True class by predicted class. Beyond the largest classes, the rest share the last name.
    matrix_names: list[str]
    matrix: list[list[int]]
    # A class against all others: its name, the model's curve and the source-only model's.
    curves: list[tuple[str, Curve, Curve]]


def evaluate(result: Findings) -> Evaluation | None:
    if (answers := result.answers) is None:
        return None
    rows, truth, names = answers
    models = result.predictions, result.source_only
    guesses = [model.class_numbers[rows] for model in models]
    counts = np.bincount(truth, minlength=len(names))
    by_size = np.argsort(-counts, kind="stable")
    found = zip(np.unique(truth), *(recalls(truth, guess) for guess in guesses), strict=True)
    lines = [Recall(names[c], int(counts[c]), ours, theirs) for c, ours, theirs in found]
    lines.sort(key=lambda line: -line.n_rows)

    sample = np.random.default_rng(0).permutation(len(rows))[:_CURVE_ROWS]
    n_known = len(result.model.classes)
    rankable = [c for c in by_size if c < n_known and 0 < (truth[sample] == c).mean() < 1]
    curves = []
    # With two classes, one curve mirrors the other.
    for c in sorted(rankable[:_CURVES])[-1 if len(names) == 2 else 0 :]:
        ours, theirs = (_roc(truth[sample] == c, m.probabilities[rows[sample], c]) for m in models)
        curves.append((names[c], ours, theirs))

    shown = np.sort(by_size[:_MATRIX_CLASSES])
    matrix_names = [names[c] for c in shown] + ["(others)"] * (len(names) > len(shown))
    places = np.full(len(names), len(shown))
    places[shown] = np.arange(len(shown))
    matrix = np.zeros((len(matrix_names),) * 2, int)
    np.add.at(matrix, (places[truth], places[guesses[0]]), 1)
    commonest = counts.max() / len(rows)
    return Evaluation(len(rows), commonest, lines, matrix_names, matrix.tolist(), curves)


def _roc(is_member: np.ndarray, scores: np.ndarray) -> Curve:
    from sklearn.metrics import roc_curve

    false, true, _ = roc_curve(is_member, scores)
    kept = np.unique(np.linspace(0, len(true) - 1, _CURVE_POINTS).round().astype(int))
    return Curve(svg_points(np.column_stack([false, true])[kept]), float(np.trapezoid(true, false)))
