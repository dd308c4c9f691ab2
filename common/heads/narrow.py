"""The network of Ruff et al. (2018), and the autoencoder that pretrains a network."""

import math

import torch
from torch import Tensor, nn

from camdot.common.heads.wide import WideNetwork
from camdot.common.models.layers import Conv, Dense, InputNorm, Shape, UpConv, initialise
from camdot.common.models.training import train_epochs

_HIDDEN_UNITS = 128
_BATCH_NORM_ROWS = 2048


def _quartered(shape: Shape) -> Shape:
    return tuple(math.ceil(side / 4) for side in shape[1:])


def _conv_block(inputs: int, outputs: int) -> list[nn.Module]:
    # Pooling before the activation gives the same values as after it, from a quarter of the work.
    return [
        Conv(inputs, outputs, 5, padding=2, bias=False),
        nn.BatchNorm2d(outputs, eps=1e-4, affine=False),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.LeakyReLU(0.1),
    ]


class NarrowNetwork(nn.Module):
    """Maps rows to short codes, with no bias, no affine batch norm and no bounded activation."""

    def __init__(self, shape: Shape, code_size: int = 32, channels: Shape = (8, 4)) -> None:
        super().__init__()
        self.scaling = InputNorm(shape)
        self.width = code_size
        if len(shape) == 1:
            hidden_width = _HIDDEN_UNITS
            hidden = [
                Dense(self.scaling.shape[0], hidden_width, bias=False),
                nn.BatchNorm1d(hidden_width, eps=1e-4, affine=False),
                nn.LeakyReLU(0.1),
            ]
        else:
            hidden_width = channels[1] * math.prod(_quartered(shape))
            hidden = [*_conv_block(shape[0], channels[0]), *_conv_block(*channels), nn.Flatten()]
        self.layers = nn.Sequential(*hidden, Dense(hidden_width, code_size, bias=False))

    def forward(self, rows: Tensor) -> Tensor:
        return self.layers(self.scaling(rows)[0])

    def start(self, rows: Tensor, generator: torch.Generator) -> None:
        initialise(self, generator, rows.device)
        self.scaling.fit(rows)

    def freeze_batch_norm(self, rows: Tensor) -> None:
        """Fix batch norm at these rows' statistics, so that no score depends on its batch."""
        torch.optim.swa_utils.update_bn([rows[:_BATCH_NORM_ROWS]], self)
        self.eval()


class Decoder(nn.Module):
    """Rebuilds rows of a given shape from codes."""

    def __init__(self, code_size: int, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        if len(shape) == 1:
            layers = [
                Dense(code_size, _HIDDEN_UNITS),
                nn.LeakyReLU(0.1),
                Dense(_HIDDEN_UNITS, *shape),
            ]
        else:
            grid = (16, *_quartered(shape))
            layers = [
                Dense(code_size, math.prod(grid)),
                nn.LeakyReLU(0.1),
                nn.Unflatten(1, grid),
                UpConv(16, 16, 2, stride=2),
                nn.LeakyReLU(0.1),
                Conv(16, 4 * shape[0], 3, padding=1),
                nn.PixelShuffle(2),
            ]
        self.layers = nn.Sequential(*layers)

    def forward(self, codes: Tensor) -> Tensor:
        return self.layers(codes)[(slice(None), *map(slice, self.shape))]


class Autoencoder(nn.Module):
    """Gives each row's mean squared error of reconstruction, after the encoder's scaling."""

    def __init__(self, encoder: NarrowNetwork | WideNetwork) -> None:
        super().__init__()
        self.encoder = encoder
        shape = encoder.scaling.shape
        self.decoder = (
            Decoder(encoder.width, shape)
            if isinstance(encoder, NarrowNetwork)
            else nn.Sequential(Dense(encoder.width, math.prod(shape)), nn.Unflatten(1, shape))
        )

    def forward(self, rows: Tensor) -> Tensor:
        errors = self.decoder(self.encoder(rows)) - self.encoder.scaling(rows)[0]
        return errors.square().flatten(1).mean(1)

    def learn(self, rows: Tensor, epochs: int, generator: torch.Generator) -> list[float]:
        initialise(self.decoder, generator, rows.device)
        return train_epochs(
            self.parameters(),
            lambda batch: self(rows[batch]).mean(),
            len(rows),
            epochs=epochs,
            learning_rate=3e-3,
            weight_decay=1e-6,
            generator=generator,
            description="Training the autoencoder",
        )
