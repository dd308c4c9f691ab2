"""Ridge regression with a Gaussian kernel: it follows curved classes and near neighbours."""

import numpy as np
import torch
from torch import Tensor

from camdot.common.devices import on
from camdot.common.models.alignment import height
from camdot.common.models.rows import Labelled, class_shares, one_hot
from camdot.server.learning.experts.base import ABSENT, Geometry, Logits, TrainingSet
from camdot.server.learning.margins import ANY_GAIN, LARGE_GAIN, Margin

# The kernel is exp(-_SHARPNESS * distance²), for rows of unit mean square length.
_SHARPNESS = 1.4
_RIDGE = 0.15
_BLOCK_ROWS = 1_000
# Regression on 0-or-1 labels gives scores about this many times smaller than logits.
_SCORE_TO_LOGIT = 10.0
# Below this, neighbours share a class too seldom for a kernel to gain from them.
_LEAST_PURITY = 0.35
# From this purity, in fewer components than this, classes are dense enough for a narrow kernel.
HIGH_PURITY, _FEW_COMPONENTS = 0.6, 16


class Kernel:
    name, is_local, narrowing = "kernel", True, 1.0

    def fit(self, training: TrainingSet) -> Logits:
        return _fit_ridge(training.sample, training.n_classes, self.narrowing, training.device)

    def suits(self, geometry: Geometry) -> bool:
        return geometry.purity >= _LEAST_PURITY

    def margin(self, geometry: Geometry) -> Margin:
        return LARGE_GAIN


class NarrowKernel(Kernel):
    name, narrowing = "narrow_kernel", 4.0

    def suits(self, geometry: Geometry) -> bool:
        return False

    def margin(self, geometry: Geometry) -> Margin:
        is_dense = geometry.components < _FEW_COMPONENTS and geometry.purity >= HIGH_PURITY
        return ANY_GAIN if is_dense else LARGE_GAIN


def _fit_ridge(source: Labelled, n_classes: int, narrowing: float, device: torch.device) -> Logits:
    shares = class_shares(source.classes, n_classes)
    present = shares > 0
    known = on(device, source.rows)
    gram = gaussian_kernel(known, known, narrowing)
    # A rare class is fitted more closely, so that a common one does not swamp it.
    gram.diagonal().add_(on(device, _RIDGE * shares[source.classes] * present.sum()))
    wanted = on(device, one_hot(source.classes, n_classes) - 1 / present.sum())
    weights = _SCORE_TO_LOGIT * torch.cholesky_solve(wanted, torch.linalg.cholesky(gram))

    def logits(rows: np.ndarray) -> np.ndarray:
        blocks = on(device, rows).split(_BLOCK_ROWS)
        scores = [gaussian_kernel(block, known, narrowing) @ weights for block in blocks]
        return np.where(present, torch.cat(scores).cpu().numpy(), ABSENT)

    return logits


def gaussian_kernel(rows: Tensor, others: Tensor, narrowing: float) -> Tensor:
    # Alignment shrank distances by the sphere's radius.
    factor = 2 * _SHARPNESS * narrowing * (1 + height(rows.shape[1] - 1) ** 2)
    return ((rows * factor) @ others.T).sub_(factor).exp_()
