"""S-CNN as Deng, Ye and Zhang set it out: their network, their loop and their optimiser."""

import math
from itertools import pairwise

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from camdot.common.models.training import in_blocks, to_numpy
from camdot.simulations.baselines.kernel_methods import Sources

PAPER_ITERATIONS = 10_000
# The smallest input that four unpadded convolutions, each with its pooling, can take.
_SIDE = 46
_CHANNELS = (1, 16, 32, 64, 128)
_BATCH = 32


def paper_scnn(
    sources: Sources, target: np.ndarray, iterations: int, seed: int, device: torch.device
) -> np.ndarray:
    """Class probabilities for the target's rows."""
    rows, classes = (np.concatenate(parts) for parts in zip(*sources, strict=True))
    centre, spread = rows.mean(axis=0), rows.std(axis=0).mean()
    rows, target = (rows - centre) / spread, (target - centre) / spread
    softmax = LogisticRegression(C=1 / rows.shape[1], max_iter=300).fit(rows, classes)
    inputs = torch.tensor(np.concatenate([rows, target]), dtype=torch.float32, device=device)
    labels = torch.tensor(np.concatenate([classes, softmax.predict(target)]), device=device)

    generator = torch.Generator().manual_seed(seed)
    network = _network(classes.max() + 1, generator).to(device)
    optimiser = torch.optim.SGD(network.parameters(), lr=0.001, momentum=0.9, weight_decay=0.005)
    for _ in range(iterations):
        spans = pairwise((0, len(rows), len(inputs)))
        batch = torch.cat([torch.randint(*span, (_BATCH,), generator=generator) for span in spans])
        logits = network(_as_pictures(inputs[batch]))
        optimiser.zero_grad()
        # The sum of the source batch's mean loss and the target batch's.
        (2 * functional.cross_entropy(logits, labels[batch])).backward()
        optimiser.step()
    logits = in_blocks(lambda block: network(_as_pictures(block)), inputs[len(rows) :])
    return to_numpy(logits.softmax(1))


def _network(n_classes: int, generator: torch.Generator) -> nn.Sequential:
    network = nn.Sequential()
    for widths in pairwise(_CHANNELS):
        network.extend([nn.Conv2d(*widths, 3), nn.ReLU(inplace=True), nn.AvgPool2d(2)])
    network.extend([nn.Flatten(), nn.Linear(_CHANNELS[-1], n_classes)])
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight, generator=generator)
            nn.init.zeros_(layer.bias)
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _as_pictures(rows: Tensor) -> Tensor:
    """Fill a square line by line, and enlarge it. The paper does not say how a row is laid out."""
    side = math.ceil(math.sqrt(rows.shape[1]))
    squares = functional.pad(rows, (0, side**2 - rows.shape[1])).reshape(-1, 1, side, side)
    return functional.interpolate(squares, _SIDE)
