"""A trained classifier for rows of the shared space."""

import numpy as np
from scipy.special import softmax

from camdot.common.records import Array, Record


class Classifier(Record):
    weights: Array
    bias: Array

    def align(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(rows @ self.weights + self.bias, axis=1)
