"""How far a row lies from each known class, and how strange that makes it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from camdot.common.heads.dhrnet import Encoder, train_encoder
from camdot.common.heads.weibull import Weibull
from camdot.common.models.layers import Whitening, polar, root_mean_square
from camdot.common.models.training import held_out_count, in_blocks, to_numpy
from camdot.common.protocol.limits import MIN_GROUP

_MAX_SHARED_RANK = 256
_MAX_CLASS_RANK = 64
_MAX_ROWS_PER_CLASS = 5000


class ClassScores(NamedTuple):
    """Both of shape (rows, classes). Each row's logits have a mean of 0."""

    logits: np.ndarray
    distances: np.ndarray

    def to_best_class(self) -> np.ndarray:
        return np.take_along_axis(self.distances, self.logits.argmax(1, keepdims=True), 1)[:, 0]

    def unknown_scores(self, weibull: Weibull) -> np.ndarray:
        """Minus the log of the best class's revised activation y·(1 - CDF), on an asinh scale."""
        activations = self.logits.max(1).clip(min=1e-6)
        # Only a row too large for single precision has no value.
        costs = weibull.hazard(self.to_best_class()) - np.log(activations)
        return np.arcsinh(np.nan_to_num(costs, nan=np.finfo(float).max))


class KnownClasses(nn.Module):
    """An encoder, each class's mean activation, and the covariance that distances allow for."""

    mean: Tensor
    typical_size: Tensor
    class_means: Tensor
    class_axes: Tensor
    class_shrinkage: Tensor

    def __init__(self, encoder: Encoder, shared_rank: int = 0, class_rank: int = 0) -> None:
        super().__init__()
        self.encoder = encoder
        self.n_classes, width = encoder.classifier.out_features, encoder.width
        self.shared = Whitening(torch.zeros(shared_rank, width), torch.zeros(shared_rank))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("typical_size", torch.ones(()))
        self.register_buffer("class_means", torch.zeros(self.n_classes, width + 1))
        self.register_buffer("class_axes", torch.zeros(self.n_classes, class_rank, width + 1))
        self.register_buffer("class_shrinkage", torch.zeros(self.n_classes, class_rank))

    def describe(self, rows: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        """Give each class its own covariance if all have rows enough, and else one to share."""
        self.to(rows.device)
        members = [(labels == c).nonzero()[:_MAX_ROWS_PER_CLASS, 0] for c in range(self.n_classes)]
        sizes = [len(indices) for indices in members]
        activations = in_blocks(self.encoder, rows[torch.cat(members)])
        self.mean = activations.mean(0)
        separate = min(sizes) >= 2 * activations.shape[1]
        if not separate:
            residuals = torch.cat([part - part.mean(0) for part in activations.split(sizes)])
            rank = min(_MAX_SHARED_RANK, sum(sizes) // MIN_GROUP)
            self.shared = Whitening.solve(residuals, rank, 1e-3, generator)
        self.typical_size = root_mean_square(self.shared(activations - self.mean))
        classes = self._places(activations).split(sizes)
        self.class_means = torch.stack([places.mean(0) for places in classes])
        if separate:
            rank = min(_MAX_CLASS_RANK, min(sizes) // MIN_GROUP)
            own = [Whitening.solve(part - part.mean(0), rank, 1e-2, generator) for part in classes]
            self.class_axes = torch.stack([whitening.axes for whitening in own])
            self.class_shrinkage = torch.stack([whitening.shrinkage for whitening in own])

    def _places(self, activations: Tensor) -> Tensor:
        patterns, log_sizes = polar(self.shared(activations - self.mean), self.typical_size)
        return torch.cat([patterns / patterns.shape[1] ** 0.5, log_sizes], 1)

    def forward(self, rows: Tensor) -> Tensor:
        """The logits, then the distances."""
        activations = self.encoder(rows)
        places, means = self._places(activations).double(), self.class_means.double()
        axes = self.class_axes.double()
        along = torch.einsum("nw,crw->ncr", places, axes) - torch.einsum("cw,crw->cr", means, axes)
        discount = (along.square() * (1 - (1 - self.class_shrinkage).square())).sum(2)
        distances = (torch.cdist(places, means).square() - discount).clamp(min=0).sqrt()
        logits = activations[:, : self.n_classes].double()
        return torch.cat([logits - logits.mean(1, keepdim=True), distances], 1).float()

    def class_scores(self, rows: Tensor) -> ClassScores:
        return ClassScores(*np.hsplit(to_numpy(in_blocks(self, rows)), 2))


class FittedClasses(NamedTuple):
    classes: KnownClasses
    # One for all classes: a tight class's own Weibull would call its slightest variants unknown.
    weibull: Weibull
    trained_on: ClassScores
    held_out: ClassScores
    # On the held-out rows.
    error: float
    loss_curve: list[float]


def learn_classes(
    rows: Tensor,
    labels: Tensor,
    n_classes: int,
    *,
    reconstruct: bool,
    epochs: int | None,
    generator: torch.Generator,
    is_held: Tensor | None = None,
) -> FittedClasses:
    """Train on most rows, and hold out the same share of each class to set a threshold."""
    order = torch.randperm(len(rows), generator=generator).to(rows.device)
    labels = labels[order]
    held = torch.zeros_like(labels, dtype=torch.bool) if is_held is None else is_held[order]
    for label in range(n_classes if is_held is None else 0):
        members = (labels == label).nonzero()[:, 0]
        held[members[: len(members) * held_out_count(len(rows)) // len(rows)]] = True
    training, labels, held_labels = rows[order[~held]], labels[~held], labels[held]

    encoder, curve = train_encoder(
        training, labels, n_classes, reconstruct=reconstruct, epochs=epochs, generator=generator
    )
    classes = KnownClasses(encoder)
    classes.describe(training, labels, generator)
    classes.eval()
    trained_on = classes.class_scores(training[: _MAX_ROWS_PER_CLASS * 2])
    distances = trained_on.to_best_class()
    weibull = Weibull.of_tail(distances, len(distances) // 4 + 1)
    held_out = classes.class_scores(rows[order[held]]) if held.any() else trained_on
    error = (held_out.logits.argmax(1) != to_numpy(held_labels)).mean() if held.any() else 0
    return FittedClasses(classes, weibull, trained_on, held_out, float(error), curve)
