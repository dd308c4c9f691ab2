"""Minimum class confusion (Jin et al. 2020): it moves class boundaries into a site's own gaps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from camdot.common.models.rows import Labelled, class_means, class_shares
from camdot.server.learning.scnn import input_gain, optimiser_for, pace

_HIDDEN_UNITS = 128
_STEPS = 120
_BATCH_ROWS = 128
_TEMPERATURE = 2.5
_SHRINKAGE = 0.1


def least_confused(
    sources: Sequence[Labelled],
    sites: Sequence[np.ndarray],
    n_classes: int,
    seed: int,
    device: torch.device,
) -> list[np.ndarray]:
    """Logits for each site's aligned rows, from a small network of its own and its own sources.

    The networks are trained side by side, which costs little more than one.
    """
    generator, count, width = torch.Generator().manual_seed(seed), len(sites), sites[0].shape[1]

    def drawn(inputs: int, outputs: int) -> list[Tensor]:
        weights = torch.randn(count, inputs, outputs, generator=generator) / inputs**0.5
        return [t.to(device).requires_grad_() for t in (weights, torch.zeros(count, 1, outputs))]

    def stacked(parts: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """All parts end to end, and for each step the places of a batch from each."""
        sizes = torch.tensor([len(part) for part in parts])[:, None]
        places = torch.randint(2**40, (_STEPS, count, _BATCH_ROWS), generator=generator) % sizes
        return torch.from_numpy(np.concatenate(parts)).to(device), (
            places + sizes.cumsum(0) - sizes
        ).to(device)

    parameters = [*drawn(width, _HIDDEN_UNITS), *drawn(_HIDDEN_UNITS, n_classes)]

    def forward(rows: Tensor, which: slice = slice(None)) -> Tensor:
        first, first_bias, second, second_bias = (p[which] for p in parameters)
        return second_bias.baddbmm(
            first_bias.baddbmm(rows * input_gain(width), first).relu(), second
        )

    (known, at_sources), (unknown, at_sites) = stacked([s.rows for s in sources]), stacked(sites)
    classes = torch.from_numpy(np.concatenate([source.classes for source in sources])).to(device)
    shares = torch.from_numpy(np.array([class_shares(s.classes, n_classes) for s in sources])).to(
        device
    )
    optimiser = optimiser_for(parameters)
    with torch.enable_grad():
        for step in range(_STEPS):
            batch = torch.cat([known[at_sources[step]], unknown[at_sites[step]]], dim=1)
            on_sources, on_sites = forward(batch).chunk(2, dim=1)
            error = torch.nn.functional.cross_entropy(
                on_sources.flatten(0, 1), classes[at_sources[step]].flatten(), label_smoothing=0.02
            )
            # Counted in full from the start, confusion would lock in the first guesses.
            optimiser.step(
                error + min(1, 2 * step / _STEPS) * _class_confusion(on_sites, shares),
                pace(step, _STEPS),
            )
    with torch.no_grad():
        parts = unknown.split([len(site) for site in sites])
        return [
            forward(rows[None], slice(n, n + 1))[0].cpu().numpy() for n, rows in enumerate(parts)
        ]


def _class_confusion(logits: Tensor, shares: Tensor) -> Tensor:
    """How far the rows that are taken for one class are also taken for others."""
    probabilities = (logits / _TEMPERATURE).softmax(2)
    certainty = 1 + torch.exp(-torch.special.entr(probabilities.detach()).sum(2, keepdim=True))
    weighted = probabilities * certainty
    unconfused = (weighted * probabilities).sum(1) / (weighted.sum(1) + 1e-6)
    return 1 - (shares * unconfused).sum(1).mean()


def clustering_likelihood(rows: np.ndarray, logits: np.ndarray) -> float:
    """How well a labelling describes the rows as Gaussian classes, in nats a row.

    It falls when two clusters share a class, and when one cluster is split between two.
    """
    labelled = Labelled(rows, logits.argmax(axis=1))
    residuals = rows - class_means(labelled, logits.shape[1])[labelled.classes]
    ridge = _SHRINKAGE * rows.var(axis=0).mean() + 1e-12
    covariance = residuals.T @ residuals / len(rows) + ridge * np.eye(rows.shape[1])
    shares = class_shares(labelled.classes, logits.shape[1])
    # Akaike's penalty, or among few rows any further class would seem to help.
    penalty = np.count_nonzero(shares) * rows.shape[1] / len(rows)
    return float(
        np.log(shares[labelled.classes]).mean() - np.linalg.slogdet(covariance)[1] / 2 - penalty
    )
