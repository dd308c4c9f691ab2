"""Deep SVDD's default network: wide features, and an output layer that is solved exactly."""

from functools import partial

import torch
from torch import Tensor, nn

from camdot.common.models.layers import (
    Conv,
    Dense,
    InputNorm,
    Shape,
    Whitening,
    initialise,
    leading_eigenvectors,
    root_mean_square,
)
from camdot.common.models.training import in_blocks
from camdot.common.protocol.limits import MIN_GROUP

# More rows than this no longer change a mean or a covariance.
MAX_SOLVED_ROWS = 10_000
_HIDDEN_UNITS = 512
_GRID = 4
_MAX_RANK = 256
_RESCALING_ROWS = 1024
_SKIP_WEIGHT = 0.3


class WideNetwork(nn.Module):
    """Maps rows into the sphere's space. No layer has a bias."""

    gain: Tensor

    def __init__(self, shape: Shape, rank: int = 0) -> None:
        super().__init__()
        self.scaling = InputNorm(shape)
        self.hidden: nn.Module
        if len(shape) == 1:
            self.hidden = Dense(self.scaling.shape[0] + 1, _HIDDEN_UNITS, bias=False)
            self.width = _HIDDEN_UNITS + self.scaling.shape[0]
        else:
            self.hidden = nn.Sequential(
                Conv(shape[0], 16, 5, padding=2, bias=False),
                nn.ReLU(inplace=True),
                nn.AvgPool2d((min(shape[1], 2), min(shape[2], 2))),
                Conv(16, 64, 3, padding=1, bias=False),
                nn.ReLU(inplace=True),
                nn.AdaptiveAvgPool2d(_GRID),
                nn.Flatten(),
            )
            self.width = 64 * _GRID**2 + 1
        self.output = Whitening(torch.zeros(rank, self.width), torch.zeros(rank))
        self.register_buffer("gain", torch.ones(()))

    def features(self, rows: Tensor) -> Tensor:
        """The hidden layers' output, beside a skip connection that has no weights to train."""
        inputs, log_sizes = self.scaling(rows)
        if rows.ndim > 2:
            return torch.cat([self.hidden(inputs) / self.width**0.5, log_sizes * _SKIP_WEIGHT], 1)
        inputs = inputs / inputs.shape[1] ** 0.5
        # With no bias, every ReLU's kink would pass through the mean. One more input, which grows
        # with the row's length, lets the kinks lie anywhere.
        heights = (1 + inputs.square().sum(1, keepdim=True)).sqrt()
        hidden = self.hidden(torch.cat([inputs, heights], 1)).relu() / _HIDDEN_UNITS**0.5
        return torch.cat([hidden, inputs * _SKIP_WEIGHT], 1)

    def forward(self, rows: Tensor) -> Tensor:
        return self.output(self.features(rows)) * self.gain

    @torch.no_grad()
    def start(self, rows: Tensor, generator: torch.Generator) -> None:
        """Fit the scaling, and draw the hidden weights."""
        initialise(self, generator, rows.device)
        self.scaling.fit(rows[:MAX_SOLVED_ROWS])
        if isinstance(self.hidden, Dense):
            self.hidden.weight *= self.hidden.in_features**0.5
            self.hidden.weight[:, -1] /= 2

    @torch.no_grad()
    def align_with_pca(self, rows: Tensor, generator: torch.Generator) -> None:
        """Turn dense units towards the principal subspace, which a linear autoencoder would learn.

        It pays only where there are more columns than units to cover them. It also needs rows
        enough for an output layer of full rank, or rows outside the subspace look the most normal.
        """
        large = rows.shape[1] > _HIDDEN_UNITS and len(rows) >= MIN_GROUP * _MAX_RANK
        if large and isinstance(self.hidden, Dense):
            inputs = self.scaling(rows[:MAX_SOLVED_ROWS])[0] / self.scaling.shape[0] ** 0.5
            variances, axes = leading_eigenvectors(inputs, 64, generator)
            weights = self.hidden.weight[:, :-1] @ axes.T * variances[:-1].sqrt() @ axes
            weights *= variances[:-1].sum() / root_mean_square(inputs @ weights.T)
            self.hidden.weight[:, :-1] = weights
            # Such units say more than the columns that bypass them.
            self.hidden.weight *= 3

    def solve(
        self, rows: Tensor, generator: torch.Generator, decay: float = 1e-5, rank: int = _MAX_RANK
    ) -> Tensor:
        """Fit the output layer, and return the mean of the rows' outputs."""
        features = in_blocks(self.features, rows[:MAX_SOLVED_ROWS])
        mean = features.mean(0, keepdim=True)
        self.output = Whitening.solve(features - mean, min(rank, _MAX_RANK), decay, generator)
        return self.output(mean)[0] * self.gain

    def rescale(self, rows: Tensor, centre: Tensor) -> Tensor:
        """Make the rows' mean score 1, and return the centre on that scale."""
        scores = in_blocks(partial(squared_distances, self, centre), rows[:_RESCALING_ROWS])
        size = root_mean_square(scores.sqrt())
        self.gain = self.gain / size
        return centre / size


def squared_distances(network: nn.Module, centre: Tensor, rows: Tensor) -> Tensor:
    """Deep SVDD's score."""
    return (network(rows) - centre).square().sum(1)
