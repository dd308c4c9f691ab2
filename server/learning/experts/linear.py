"""The linear expert: it sums weak evidence from many columns."""

import numpy as np

from camdot.common.models.discriminant import discriminant, shrunk_inverse
from camdot.common.models.rows import Labelled, class_means, class_shares
from camdot.server.learning.experts.base import ABSENT, Geometry, Logits, TrainingSet
from camdot.server.learning.margins import LARGE_GAIN, Margin


class Linear:
    name, is_local, narrowing = "linear", False, 1.0

    def fit(self, training: TrainingSet) -> Logits:
        return training.linear

    def suits(self, geometry: Geometry) -> bool:
        return True

    def margin(self, geometry: Geometry) -> Margin:
        return LARGE_GAIN


def fit_discriminant(source: Labelled, n_classes: int) -> Logits:
    means = class_means(source, n_classes)
    residuals = source.rows - means[source.classes]
    precision = shrunk_inverse(residuals.T @ residuals / len(residuals))
    present = class_shares(source.classes, n_classes) > 0

    def logits(rows: np.ndarray) -> np.ndarray:
        scores = discriminant(rows, means, precision)
        return np.where(present, scores - scores[:, present].mean(axis=1, keepdims=True), ABSENT)

    return logits
