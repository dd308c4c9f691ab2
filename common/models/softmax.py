"""Softmax regression with a ridge, by L-BFGS in whitened coordinates.

There it needs a fraction of the usual steps. scikit-learn's LogisticRegression measured four
times as long on SURF and on gas drift, and importing it takes longer than a small study.
"""

from typing import Any

import numpy as np
from scipy import linalg

from camdot.common.models.rows import Labelled, one_hot

_INTERCEPT_RIDGE = 1e-2


def fit_softmax(
    source: Labelled,
    n_classes: int,
    ridge: float,
    *,
    most_steps: int,
    tolerance: float,
    xp: Any = np,
    device: Any = "cpu",
) -> tuple[np.ndarray, np.ndarray]:
    """Weights (classes, columns) and intercepts. `xp` is NumPy, or torch for any `device`."""
    from scipy.optimize import minimize

    def moved(values: np.ndarray) -> Any:
        return xp.asarray(values.astype(np.float32, copy=False), device=device)

    count, width = source.rows.shape
    inputs = moved(np.hstack([source.rows, np.ones((count, 1))], dtype=np.float32))
    wanted = moved(np.ascontiguousarray(one_hot(source.classes, n_classes).T))
    ridges = np.append(np.full(width, ridge), _INTERCEPT_RIDGE) / count
    curvature = _fetched(inputs.T @ inputs) / (count * max(n_classes, 4))
    # Rounding in single precision must not make it indefinite.
    curvature += np.diag(ridges + 1e-9 + 1e-5 * np.diag(curvature))
    whiten = linalg.inv(linalg.cholesky(curvature))
    inputs, penalise = inputs @ moved(whiten), (whiten.T * ridges) @ whiten

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(n_classes, -1)
        logits = moved(weights) @ inputs.T
        logits -= xp.amax(logits, 0)
        odds = xp.exp(logits)
        total, pull = odds.sum(0), weights @ penalise
        error = float((xp.log(total) - (logits * wanted).sum(0)).mean())
        gradient = _fetched((odds / total - wanted) @ inputs) / count + pull
        return error + 0.5 * float(np.vdot(weights, pull)), gradient.ravel()

    options = {"maxiter": most_steps, "ftol": tolerance, "maxcor": 5}
    start = np.zeros(n_classes * (width + 1))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    weights = found.x.reshape(n_classes, -1) @ whiten.T
    return weights[:, :-1], weights[:, -1]


def _fetched(values: Any) -> np.ndarray:
    return np.array(values if isinstance(values, np.ndarray) else values.cpu().numpy(), np.float64)
