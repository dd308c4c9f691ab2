"""The anomaly head: Deep SVDD, trained at the target on rows that never leave it."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from camdot.client.dataset import Matrix
from camdot.common.errors import DataError
from camdot.common.heads.layers import MIN_ROWS
from camdot.common.heads.stored import AnomalyHead, fold, weights_of
from camdot.common.heads.training import calibrate, in_blocks, to_numpy
from camdot.common.heads.wide import MAX_SOLVED_ROWS, WideNetwork, squared_distances

_FOLDS = 5
_ENOUGH_HELD_OUT = 1000
# In rows that are not known to be clean, a group smaller than this share counts as odd.
_ODD_SHARE = 0.06
_SET_ASIDE_SHARE = 0.15
_MAX_NEIGHBOURS = 2000


def fit_anomaly_head(
    rows: Matrix, *, clean: bool, false_alarm_rate: float, seed: int, device: torch.device
) -> AnomalyHead:
    """Learn what is usual from `clean` rows, or else from rows of which a few may be odd."""
    n_rows, n_columns = rows.shape
    if n_rows < 2 * MIN_ROWS:
        raise DataError(
            f"the anomaly head needs {2 * MIN_ROWS} rows or more to learn from, not {n_rows}"
        )
    generator = torch.Generator().manual_seed(seed)
    chosen = torch.randperm(n_rows, generator=generator)[:MAX_SOLVED_ROWS].numpy()
    sample = torch.from_numpy(fold(rows[chosen])).to(device)
    usual = torch.ones(len(sample), dtype=torch.bool, device=device) if clean else _usual(sample)
    # Stronger decay keeps the network from making room for odd rows that slipped through.
    fit = partial(_fit_sphere, decay=1e-5 if clean else 3e-3, generator=generator)

    folds = torch.arange(len(sample), device=device) % _FOLDS
    held_out: list[float] = []
    for number in range(_FOLDS):
        distances = partial(squared_distances, *fit(sample[usual & (folds != number)]))
        held_out += in_blocks(distances, sample[folds == number]).tolist()
        if len(held_out) >= _ENOUGH_HELD_OUT:
            break

    network, centre = fit(sample[usual])
    return AnomalyHead(
        n_columns=n_columns,
        weights=weights_of(network),
        centre=to_numpy(centre),
        threshold=calibrate(np.array(held_out), false_alarm_rate),
    )


def _usual(rows: Tensor) -> Tensor:
    """Mark the rows with most company. A network trained on an odd group would accept it."""
    rows = rows - rows.median(0).values
    others = rows[:_MAX_NEIGHBOURS]
    rank = int(_ODD_SHARE * len(others)) + 2
    reach = in_blocks(lambda block: torch.cdist(block, others).kthvalue(rank, 1).values, rows)
    return reach <= reach.quantile(1 - _SET_ASIDE_SHARE)


def _fit_sphere(
    rows: Tensor, decay: float, generator: torch.Generator
) -> tuple[WideNetwork, Tensor]:
    """Solve the network without gradient steps, which would add traces of single rows to it."""
    # The covariance of a column in which only a few rows differ would give those rows away.
    commonest = rows.median(0).values
    rows = torch.where((rows != commonest).sum(0) < MIN_ROWS, commonest, rows)
    network = WideNetwork((rows.shape[1],))
    network.start(rows, generator)
    return network, network.solve(rows, generator, decay)
