"""Softmax regression, tuned on held-out source rows: the source-only model."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from camdot.common.models.classifier import Classifier
from camdot.common.models.rows import Labelled, hold_out, one_hot, pool, sample

# For rows of unit mean square length, times the number of rows: scikit-learn's 1 / C.
_PENALTIES = (3.0, 0.3, 0.03, 0.003)
_MOST_ROWS = 50_000
_TUNING_ROWS = 5_000
_MOST_STEPS = 30


def fit_source_only(sources: Sequence[Labelled], n_classes: int) -> Classifier:
    everyone = pool(sample(sources, _MOST_ROWS))
    penalty = _tune_penalty(everyone, n_classes)
    return fit_softmax(everyone, n_classes, penalty)


def _tune_penalty(source: Labelled, n_classes: int) -> float:
    """Weaken the penalty while accuracy on a third of the rows improves."""
    source = source.take(slice(None, None, 1 + len(source.rows) // _TUNING_ROWS))
    known, held = hold_out(source, 1 / 3)
    best, best_accuracy = _PENALTIES[0], -1.0
    for penalty in _PENALTIES:
        logits = fit_softmax(known, n_classes, penalty).logits(held.rows)
        accuracy = float((logits.argmax(axis=1) == held.classes).mean())
        if accuracy <= best_accuracy:
            break
        best, best_accuracy = penalty, accuracy
    return best


def fit_softmax(source: Labelled, n_classes: int, penalty: float) -> Classifier:
    """L-BFGS in whitened coordinates, where it needs a fraction of the usual steps.

    scikit-learn's LogisticRegression measured four times as long on SURF and on gas drift, which
    made a whole study 14% and 24% slower.
    """
    count, width = source.rows.shape
    inputs = np.hstack([source.rows, np.ones((count, 1), np.float32)])
    wanted = one_hot(source.classes, n_classes).T
    ridge = np.append(np.full(width, penalty * np.mean(source.rows**2) * width), 1e-2) / count
    curvature = inputs.T @ inputs / (count * max(n_classes, 4)) + np.diag(ridge + 1e-9)
    whiten = linalg.inv(linalg.cholesky(curvature)).astype(np.float32)
    inputs = inputs @ whiten
    penalise = (whiten.T * ridge.astype(np.float32)) @ whiten

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(n_classes, -1).astype(np.float32)
        logits = weights @ inputs.T
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total, pull = odds.sum(axis=0), weights @ penalise
        error = (np.log(total).sum() - np.vdot(logits, wanted)) / count
        gradient = (odds / total - wanted) @ inputs / count + pull
        return float(error + 0.5 * np.vdot(weights, pull)), gradient.ravel().astype(np.float64)

    options = {"maxiter": _MOST_STEPS, "ftol": 1e-4, "maxcor": 5}
    found = minimize(
        loss, np.zeros(n_classes * (width + 1)), jac=True, method="L-BFGS-B", options=options
    )
    weights = found.x.reshape(n_classes, -1).astype(np.float32) @ whiten.T
    return Classifier(
        alignment=None, weights={"softmax.weight": weights[:, :-1], "softmax.bias": weights[:, -1]}
    )
