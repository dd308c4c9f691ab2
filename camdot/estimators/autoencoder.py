"""Anomaly detection by reconstruction error."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from camdot.common.heads.narrow import Autoencoder, NarrowNetwork
from camdot.common.models.training import enough_epochs, in_blocks, to_numpy
from camdot.estimators.base import OneClassDetector

_SIZE_WEIGHT = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class AutoencoderDetector(OneClassDetector):
    """Scores a row by minus the error with which an autoencoder of normal rows rebuilds it.

    Parameters
    ----------
    code_size : the bottleneck's width. None is half the row's width, up to 32.
    epochs : passes over the rows. None is 10, or more for few rows.
    false_alarm_rate : the share of fresh normal rows that `predict` calls anomalies.

    Attributes
    ----------
    offset_ : the score below which a row is an anomaly.
    loss_curve_ : the mean error in each epoch.
    """

    code_size: int | None = None
    epochs: int | None = None

    def _learn(self, rows: Tensor, generator: torch.Generator) -> None:
        code_size = self.code_size or min(32, max(1, rows[0].numel() // 2))
        encoder = NarrowNetwork(tuple(rows.shape[1:]), code_size, channels=(16, 16))
        encoder.start(rows, generator)
        self.network_ = Autoencoder(encoder)
        epochs = enough_epochs(10, len(rows)) if self.epochs is None else self.epochs
        self.loss_curve_ = self.network_.learn(rows, epochs, generator)
        encoder.freeze_batch_norm(rows)
        self.network_.eval()

    def _anomaly_scores(self, rows: Tensor) -> np.ndarray:
        def errors(block: Tensor) -> Tensor:
            # A picture's size is scaled away before the network sees it, so it counts as lost.
            lost = self.network_.encoder.scaling(block)[1][:, 0] if block.ndim > 2 else 0
            return self.network_(block) + _SIZE_WEIGHT * lost**2

        return to_numpy(in_blocks(errors, rows))
