"""Gradient descent, scoring and threshold calibration, as the networks share them."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from camdot.common.errors import SettingsError
from camdot.common.models.adam import Adam
from camdot.common.progress import progress

BATCH_SIZE = 128
_MIN_STEPS = 150


def train_epochs(
    parameters: Iterable[Tensor],
    loss: Callable[[Tensor], Tensor],
    n_rows: int,
    *,
    epochs: int,
    learning_rate: float,
    weight_decay: float,
    generator: torch.Generator,
    description: str,
    after_epoch: Callable[[int], None] | None = None,
) -> list[float]:
    """Minimise `loss(row numbers)` with Adam, and return each epoch's mean loss."""
    if epochs == 0:
        return []
    optimiser = Adam(parameters, weight_decay=weight_decay)
    first = optimiser.parameters[0]
    # Even batches: batch norm cannot take a last batch of one row.
    n_batches = max(1, n_rows // BATCH_SIZE)
    steps = epochs * n_batches
    rates = (
        learning_rate * min((step + 1) / math.ceil(steps / 10), 1, 2 * (1 - step / steps))
        for step in range(steps)
    )
    curve = []
    with torch.enable_grad():
        for epoch in progress(range(epochs), description):
            order = torch.randperm(n_rows, generator=generator).to(first.device)
            total = first.new_zeros(())
            for batch in order.tensor_split(n_batches):
                value = loss(batch)
                optimiser.step(value, next(rates))
                total += value.detach()
            curve.append(float(total) / n_batches)
            if not math.isfinite(curve[-1]):
                raise SettingsError("training diverged; rescale the data, or lower learning_rate")
            if after_epoch:
                after_epoch(epoch)
    return curve


def enough_epochs(epochs: int, n_rows: int) -> int:
    """`epochs`, or more where so few rows would give too few steps to learn from."""
    return max(epochs, math.ceil(_MIN_STEPS / max(1, n_rows // BATCH_SIZE)))


@torch.no_grad()
def in_blocks(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """Apply a function to blocks of one size, so that not even rounding depends on the batch."""
    results = []
    for block in rows.split(BATCH_SIZE):
        padding = block.new_zeros(BATCH_SIZE - len(block), *block.shape[1:])
        results.append(function(torch.cat([block, padding]))[: len(block)])
    return torch.cat(results)


def false_alarm_threshold(held_out_scores: np.ndarray, false_alarm_rate: float) -> float:
    """The score that a fresh row exceeds with the given probability.

    A fresh row exceeds the k-th largest of n scores with probability k / (n + 1).
    """
    return float(np.quantile(held_out_scores, 1 - false_alarm_rate, method="weibull"))


def held_out_count(n_rows: int) -> int:
    return min(n_rows // 5, 1000)


def to_numpy(values: Tensor) -> np.ndarray:
    return values.cpu().double().numpy()
