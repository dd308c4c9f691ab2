"""A Gaussian process on the model's logits, fitted to a few labels of which some may be wrong."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import minimize
from scipy.special import log_softmax

from camdot.client.results.correction import Correction, Given, Origin, likeness, prior_logits
from camdot.common.models.rows import Labelled, class_means, class_shares
from camdot.common.protocol.limits import MIN_GROUP

# Beyond these, earlier labels are kept as given and teach nothing more.
MOST_ANCHORS = 1_500
_REACH, _NEW_CLASS_REACH = 25.0, 8.0
_FLOOR, _NEW_CLASS_FLOOR = 0.03, 0.01
# Where classes do not overlap: the chance that a label is a slip.
_SLIPS = 0.15
_BELIEVED = 0.8
_LINEAR_VOTE, _SHRINKAGE = 0.6, 0.1
_RIDGE, _ROUNDS, _LEAST_PROBABILITY = 0.3, 3, 0.003


class Learner(NamedTuple):
    origin: Origin
    n_classes: int
    # A sample of the target's rows: their places, and their probabilities by the study's model.
    places: np.ndarray
    probabilities: np.ndarray

    def fit(self, given: Given) -> Correction:
        """Where classes form clusters, the rows' corrected labels then draw straight boundaries."""
        correction = _fit_process(given, self.origin, self.n_classes)
        classes = correction.apply(self.places, self.probabilities).argmax(axis=1)
        rows = self.places[:, : len(self.origin.centre)].astype(float)
        means = class_means(Labelled(rows, classes), self.n_classes)
        covariance = np.cov(rows - means[classes], rowvar=False, bias=True)
        ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-6
        weights = linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
        bias = (
            np.log(class_shares(classes, self.n_classes) + 1e-9)
            - (means.T * weights).sum(axis=0) / 2
        )
        vote = _LINEAR_VOTE * self.origin.purity**2 * (len(rows) >= MIN_GROUP * self.n_classes)
        return correction.model_copy(
            update={"discriminant": np.vstack([weights, bias]), "vote": vote}
        )


def _fit_process(given: Given, origin: Origin, n_classes: int) -> Correction:
    """One label says much of its neighbours if classes form clusters, and the model often errs."""
    places, probabilities, classes, _ = (array[-MOST_ANCHORS:] for _, array in given)
    n_known, kernel = probabilities.shape[1], likeness(places, places)
    floor = max(_FLOOR * origin.purity, _NEW_CLASS_FLOOR * (n_classes > n_known))
    prior = prior_logits(probabilities, n_classes, floor)
    wanted = _likely_classes(kernel, np.exp(prior), classes, origin.purity, n_known)
    # The study's estimate of its errors, or more if believable labels contradict it beyond slips.
    contradicted = (wanted.argmax(axis=1) != prior.argmax(axis=1)) & (
        wanted.max(axis=1) > _BELIEVED
    )
    errors = max(1.001 - origin.estimate.accuracy, contradicted.mean() - _SLIPS / 2)
    reach = np.full(n_classes, _REACH * origin.purity**1.5 * errors**0.75)
    deviation = np.full(n_classes, origin.deviation)
    reach[n_known:], deviation[n_known:] = _NEW_CLASS_REACH, 1
    root = linalg.cholesky(kernel + 1e-6 * np.eye(len(kernel)), lower=True)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        white = flat.reshape(-1, n_classes)
        logs = log_softmax(prior + root @ white[1:] * reach + white[0] * deviation, axis=1)
        errors = np.exp(logs) - wanted
        gradient = np.vstack([errors.sum(axis=0) * deviation, root.T @ errors * reach])
        return flat @ flat / 2 - (wanted * logs).sum(), flat + gradient.ravel()

    start = np.zeros((len(kernel) + 1) * n_classes)
    white = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200, "ftol": 1e-6}
    ).x.reshape(-1, n_classes)
    weights = linalg.solve_triangular(root.T, white[1:]) * reach
    return Correction(given=given, weights=weights, bias=white[0] * deviation, floor=floor)


def _likely_classes(
    kernel: np.ndarray, prior: np.ndarray, classes: np.ndarray, purity: float, n_known: int
) -> np.ndarray:
    """A label that both the model and the other labels contradict teaches less."""
    n_classes, slips = prior.shape[1], _SLIPS * purity
    members, trust = np.eye(n_classes)[classes], np.ones(len(classes))
    for _ in range(_ROUNDS):
        precision = linalg.inv(kernel + np.diag(_RIDGE / (purity**2 + 0.01) / (trust + 0.01)))
        left_out = members - precision @ (members - prior) / np.diag(precision)[:, None]
        left_out = left_out.clip(0) + _LEAST_PROBABILITY
        own = (left_out * members).sum(axis=1) / left_out.sum(axis=1)
        trust = (1 - slips) * own / ((1 - slips) * own + slips * (1 - own) / (n_classes - 1))
        # Nobody types a new class by a slip of the hand.
        trust[classes >= n_known] = 1
    others = left_out * (1 - members)
    return trust[:, None] * members + (1 - trust[:, None]) * others / others.sum(
        axis=1, keepdims=True
    )
