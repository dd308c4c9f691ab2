"""Deep support vector data description."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from camdot.common.errors import SettingsError
from camdot.common.heads.narrow import Autoencoder, NarrowNetwork
from camdot.common.heads.wide import WideNetwork, squared_distances
from camdot.common.models.training import enough_epochs, in_blocks, to_numpy, train_epochs
from camdot.estimators.base import OneClassDetector

_CHOICES = {"objective": ("one-class", "soft-boundary"), "network": ("wide", "paper")}
_LEAST_CENTRE = 0.1


@dataclass(kw_only=True, repr=False, eq=False)
class DeepSVDD(OneClassDetector):
    """Deep SVDD (Ruff et al. 2018): maps normal rows into a small sphere.

    `score_samples(X)` is minus the squared distance from `embed(X)` to `center_`.

    Parameters
    ----------
    objective : "one-class" minimises the mean squared distance. "soft-boundary" minimises the
        squared radius plus a penalty for the rows outside, which are about a share `nu`.
    network : "wide" has wide features and an output layer that is solved exactly, so it needs few
        epochs. "paper" is the paper's MNIST network, or a dense one like it for rows.
    pretrain_epochs : passes as an autoencoder. None suits the network and the number of rows.
    epochs : passes on the objective, likewise. With 0 the objective is not trained on at all.
    false_alarm_rate : the share of fresh normal rows that `predict` calls anomalies.

    Attributes
    ----------
    center_ : array of shape (width,), fixed before the passes on the objective.
    radius_ : the distance from the centre that a share `nu` of the rows given to `fit` exceed.
    offset_ : the score below which a row is an anomaly.
    loss_curve_ : the objective in each epoch.
    """

    objective: str = "one-class"
    nu: float = 0.1
    network: str = "wide"
    pretrain_epochs: int | None = None
    epochs: int | None = None
    learning_rate: float = 1e-3
    weight_decay: float = 1e-6

    def embed(self, X: ArrayLike) -> np.ndarray:
        """The rows' places in the sphere's space, of shape (n, width)."""
        rows = self._rows(X)
        return to_numpy(in_blocks(self.network_, rows))

    def _schedule(self, rows: Tensor) -> tuple[int, int]:
        if self.network == "paper":
            usual = enough_epochs(10, len(rows)), enough_epochs(10, len(rows))
        else:
            # Dense units gain nothing from pretraining beyond `align_with_pca`.
            usual = 2 if rows.ndim > 2 else 0, 1
        return (
            usual[0] if self.pretrain_epochs is None else self.pretrain_epochs,
            usual[1] if self.epochs is None else self.epochs,
        )

    def _learn(self, rows: Tensor, generator: torch.Generator) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise SettingsError(f"{name} must be {' or '.join(choices)}, not {value!r}")
        pretrain_epochs, epochs = self._schedule(rows)
        network = (WideNetwork if self.network == "wide" else NarrowNetwork)(tuple(rows.shape[1:]))
        network.start(rows, generator)
        if isinstance(network, WideNetwork) and self.pretrain_epochs != 0:
            network.align_with_pca(rows, generator)
        if pretrain_epochs:
            Autoencoder(network).learn(rows, pretrain_epochs, generator)

        if isinstance(network, NarrowNetwork):
            network.freeze_batch_norm(rows)
            centre = in_blocks(network, rows).mean(0)
            # All-zero weights would reach a centre of zero.
            centre = centre.abs().clamp(min=_LEAST_CENTRE).copysign(centre)
        elif epochs:
            centre = network.rescale(rows, network.solve(rows, generator))
        else:
            centre = in_blocks(network, rows).mean(0)
        self.network_, self.center_ = network, to_numpy(centre)

        self.loss_curve_ = self._contract(centre, rows, epochs, generator)
        if isinstance(network, NarrowNetwork):
            network.freeze_batch_norm(rows)
        network.eval()

    def _contract(
        self, centre: Tensor, rows: Tensor, epochs: int, generator: torch.Generator
    ) -> list[float]:
        """Descend on the objective. The soft boundary is moved between epochs."""
        soft = self.objective == "soft-boundary"
        distances = partial(squared_distances, self.network_, centre)
        latest = in_blocks(distances, rows) if soft else rows.new_empty(0)
        squared_radius = rows.new_zeros(())

        def move_boundary(epochs_done: int) -> None:
            # The radius stays at 0 until the rows have been drawn in: few train once it is set.
            if soft and epochs_done >= epochs // 2:
                squared_radius.copy_(latest.quantile(1 - self.nu))

        def loss(batch: Tensor) -> Tensor:
            scores = distances(rows[batch])
            if not soft:
                return scores.mean()
            latest[batch] = scores.detach()
            return squared_radius + (scores - squared_radius).relu().mean() / self.nu

        move_boundary(0)
        return train_epochs(
            self.network_.train().parameters(),
            loss,
            len(rows),
            epochs=epochs,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            generator=generator,
            description="Training Deep SVDD",
            after_epoch=lambda epoch: move_boundary(epoch + 1),
        )

    def _calibrate(self, rows: Tensor, n_held_out: int) -> None:
        super()._calibrate(rows, n_held_out)
        self.radius_ = float(np.quantile(self._anomaly_scores(rows), 1 - self.nu)) ** 0.5

    def _anomaly_scores(self, rows: Tensor) -> np.ndarray:
        centre = rows.new_tensor(self.center_)
        return to_numpy(in_blocks(partial(squared_distances, self.network_, centre), rows))
