"""The deep hierarchical reconstruction net of Yoshihashi et al. (2019)."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from camdot.common.models.layers import Conv, Dense, Shape, UpConv, initialise, mean_and_spread
from camdot.common.models.training import enough_epochs, train_epochs

_EPOCHS = 6
_GRID = 4
_CHANNELS = (24, 48, 64)
_HIDDEN_UNITS = 256
_TOP_UNITS = 128


def _level_shapes(shape: Shape) -> list[Shape]:
    """The shapes of x_0, x_1, ...: pictures are halved down to a small grid, then flattened."""
    if len(shape) == 1:
        return [shape, (_HIDDEN_UNITS,), (_TOP_UNITS,)]
    shapes = [shape]
    while len(shapes) < 3 or max(shapes[-1][1:]) > _GRID:
        channels = _CHANNELS[min(len(shapes), 3) - 1]
        shapes.append((channels, *(math.ceil(side / 2) for side in shapes[-1][1:])))
    return [*shapes, (_TOP_UNITS,)]


def _stage(below: Shape, above: Shape, kernel: int) -> nn.Module:
    if len(above) == 1:
        return nn.Sequential(nn.Flatten(), Dense(math.prod(below), above[0]), nn.ReLU(inplace=True))
    return nn.Sequential(
        Conv(below[0], above[0], kernel, stride=2, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(above[0]),
        nn.ReLU(inplace=True),
    )


def _mix(level: Shape, inputs: int, outputs: int) -> nn.Module:
    return Dense(inputs, outputs) if len(level) == 1 else Conv(inputs, outputs, 1)


class Encoder(nn.Module):
    """The stages f and the classifier; with `bottlenecks`, also the compressions h."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: Shape, n_classes: int, bottlenecks: bool) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape[0], *[1] * (len(shape) - 1)))
        self.register_buffer("spread", torch.ones(()))
        self.shapes = _level_shapes(shape)
        self.stages = nn.ModuleList(
            _stage(below, above, 3 if depth else 5)
            for depth, (below, above) in enumerate(pairwise(self.shapes))
        )
        self.classifier = Dense(self.shapes[-1][0], n_classes)
        # The width of z_l by level. Pixels are too few channels to compress; columns are not.
        self.z_widths = {depth: level[0] // 4 for depth, level in enumerate(self.shapes) if depth}
        if len(shape) == 1:
            self.z_widths = {0: min(shape[0], _TOP_UNITS), **self.z_widths}
        if not bottlenecks:
            self.z_widths = {}
        self.compressions = nn.ModuleList(
            _mix(self.shapes[depth], self.shapes[depth][0], width)
            for depth, width in self.z_widths.items()
        )
        self.width = n_classes + sum(
            width * _GRID ** (len(self.shapes[depth]) - 1) for depth, width in self.z_widths.items()
        )

    def standardise(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.spread

    def encode(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits y and the bottlenecks z of standardised rows."""
        levels = [inputs]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        laterals = zip(self.z_widths, self.compressions, strict=True)
        return self.classifier(levels[-1]), [h(levels[depth]) for depth, h in laterals]

    def forward(self, rows: Tensor) -> Tensor:
        """The activations [y, z], with each map in z averaged over a coarse grid."""
        logits, codes = self.encode(self.standardise(rows))
        pooled = [
            z if z.ndim == 2 else functional.adaptive_avg_pool2d(z, _GRID).flatten(1) for z in codes
        ]
        return torch.cat([logits, *pooled], dim=1)


class LadderDecoder(nn.Module):
    """Rebuilds the input from the bottlenecks alone. It serves training, and is not kept."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.shapes = encoder.shapes
        self.expansions = nn.ModuleDict(
            {
                str(depth): _mix(self.shapes[depth], width, self.shapes[depth][0])
                for depth, width in encoder.z_widths.items()
            }
        )
        self.stages = nn.ModuleList(
            Dense(above[0], math.prod(below))
            if len(above) == 1
            else UpConv(above[0], below[0], 3, stride=2, padding=1)
            for below, above in pairwise(self.shapes)
        )

    def forward(self, codes: list[Tensor]) -> Tensor:
        laterals = {
            int(depth): h(z) for (depth, h), z in zip(self.expansions.items(), codes, strict=True)
        }
        rebuilt = laterals[len(self.stages)]
        for depth, stage in reversed(list(enumerate(self.stages))):
            shape = self.shapes[depth]
            if isinstance(stage, UpConv):
                rebuilt = stage(rebuilt.relu(), output_size=shape[1:])
            else:
                rebuilt = stage(rebuilt.relu()).unflatten(1, shape)
            rebuilt = rebuilt + laterals.get(depth, 0)
        return rebuilt


def _jitter(pictures: Tensor, generator: torch.Generator) -> Tensor:
    """Shift a batch of pictures by up to a fourteenth of their side."""
    height, width = pictures.shape[2:]
    reach = min(height, width) // 14
    top, left = torch.randint(2 * reach + 1, (2,), generator=generator).tolist()
    padded = functional.pad(pictures, [reach] * 4, mode="replicate")
    return padded[..., top : top + height, left : left + width]


def train_encoder(
    rows: Tensor,
    labels: Tensor,
    n_classes: int,
    *,
    reconstruct: bool,
    epochs: int | None,
    generator: torch.Generator,
) -> tuple[Encoder, list[float]]:
    """Train to classify and, with `reconstruct`, to rebuild the rows. Also gives the loss curve."""
    encoder = Encoder(tuple(rows.shape[1:]), n_classes, bottlenecks=reconstruct)
    network = nn.ModuleList([encoder, LadderDecoder(encoder)] if reconstruct else [encoder])
    initialise(network, generator, rows.device)
    encoder.mean, encoder.spread = mean_and_spread(rows)
    pictures = rows.ndim > 2

    def loss(batch: Tensor) -> Tensor:
        inputs = encoder.standardise(rows[batch])
        if pictures:
            inputs = _jitter(inputs, generator)
        logits, codes = encoder.encode(inputs)
        value = functional.cross_entropy(logits, labels[batch], label_smoothing=0.1)
        return value + functional.mse_loss(network[1](codes), inputs) if reconstruct else value

    curve = train_epochs(
        network.parameters(),
        loss,
        len(rows),
        epochs=enough_epochs(_EPOCHS, len(rows)) if epochs is None else epochs,
        learning_rate=5e-3 if pictures else 2e-3,
        weight_decay=1e-4 if pictures else 3e-3,
        generator=generator,
        description="Training the open-set network",
    )
    return encoder.eval(), curve
