"""A trained classifier for rows of the shared space, as it travels and is stored."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from camdot.common.errors import FormatError
from camdot.common.models.alignment import Alignment
from camdot.common.models.calibration import calibrate
from camdot.common.models.forward import Forward
from camdot.common.protocol.records import Array, Record


class Classifier(Record):
    """The S-CNN network or, with only the `softmax` weights, a linear softmax."""

    # Applied in this order.
    whitening: Array | None = None
    alignment: Alignment | None
    weights: dict[str, Array]
    # These calibrate the probabilities.
    bias: Array | None = None
    temperature: float = 1.0

    def calibrated(self, rows: np.ndarray, accuracy: float, source_shares: np.ndarray) -> Self:
        temperature, bias = calibrate(self.logits(rows), accuracy, source_shares)
        return self.model_copy(update={"temperature": temperature, "bias": bias})

    def align(self, rows: np.ndarray) -> np.ndarray:
        if self.whitening is not None:
            rows = (rows.astype(np.float64) @ self.whitening).astype(np.float32)
        return rows if self.alignment is None else self.alignment.apply(rows)

    def logits(self, rows: np.ndarray) -> np.ndarray:
        try:
            return self._forward(self.align(rows))
        except (LookupError, ValueError) as error:
            raise FormatError("the classifier's weights are damaged") from error

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        return softmax(
            (self.logits(rows) + (0 if self.bias is None else self.bias)) / self.temperature, axis=1
        )

    @cached_property
    def _forward(self) -> Forward:
        return Forward(self.weights)
