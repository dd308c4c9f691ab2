"""The anomaly head: Deep SVDD, trained at the target on rows that never leave it."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from camdot.client.data.dataset import Matrix
from camdot.client.features.clipping import rare_columns
from camdot.common.errors import DataError
from camdot.common.heads.restoring import weights_of
from camdot.common.heads.stored import AnomalyHead, fold
from camdot.common.heads.wide import MAX_SOLVED_ROWS, WideNetwork, squared_distances
from camdot.common.models.layers import InputNorm
from camdot.common.models.training import false_alarm_threshold, in_blocks, to_numpy
from camdot.common.protocol.limits import MIN_GROUP, MIN_ROWS

_FOLDS = 5
_ENOUGH_HELD_OUT = 1000
# In rows that are not known to be clean, a group smaller than this share counts as odd.
_ODD_SHARE = 0.06
_SET_ASIDE_SHARE = 0.15
_MAX_NEIGHBOURS = 2000
_TIED_COPIES = 5
# On another processor, equal rows must stay on their side of the threshold.
_ROUNDING = 1e-5


def fit_anomaly_head(
    rows: Matrix, *, clean: bool, false_alarm_rate: float, seed: int, device: torch.device
) -> AnomalyHead:
    """Learn what is usual from `clean` rows, or else from rows of which a few may be odd."""
    n_rows, n_columns = rows.shape
    if n_rows < MIN_ROWS:
        raise DataError(
            f"the anomaly head needs {MIN_ROWS} rows or more to learn from, not {n_rows}"
        )
    generator = torch.Generator().manual_seed(seed)
    chosen = torch.randperm(n_rows, generator=generator)[:MAX_SOLVED_ROWS].numpy()
    sample = torch.from_numpy(folded := fold(rows[chosen])).to(device)
    _, kinds, counts = np.unique(folded, axis=0, return_inverse=True, return_counts=True)
    copies = counts[kinds.ravel()]
    are_tied = bool(np.median(copies) >= _TIED_COPIES)
    usual = (
        torch.ones(len(sample), dtype=torch.bool, device=device)
        if clean
        else _usual(sample, are_tied)
    )
    # The covariance of a column in which few rows differ would give those rows away.
    is_rare, commonest = map(torch.from_numpy, rare_columns(sample[usual].cpu().numpy()))
    blurred = torch.where(is_rare.to(device), commonest.to(device), sample)
    # One rank for every fit, so that a threshold from some of the rows holds for all of them.
    rank = int(usual.sum()) * (_FOLDS - 1) // _FOLDS // MIN_GROUP

    def fit(subset: Tensor) -> tuple[WideNetwork, Tensor]:
        """Solved with no gradient steps, which would leave traces of single rows."""
        network = WideNetwork((sample.shape[1],))
        network.start(blurred[subset], generator)
        # Stronger decay keeps the network from making room for odd rows that slipped through.
        centre = network.solve(blurred[subset], generator, 1e-5 if clean else 3e-3, rank)
        return network.eval(), network.rescale(sample[subset], centre)

    def scores(network: WideNetwork, centre: Tensor, of: Tensor) -> np.ndarray:
        return to_numpy(in_blocks(partial(squared_distances, network, centre), of))

    folds = torch.arange(len(sample), device=device) % _FOLDS
    needed = min(_FOLDS, math.ceil(_ENOUGH_HELD_OUT * _FOLDS / len(sample)))
    held_out = [scores(*fit(usual & (folds != k)), sample[folds == k]) for k in range(needed)]
    network, centre = fit(usual)
    head = AnomalyHead(
        n_columns=n_columns, weights=weights_of(network), centre=to_numpy(centre), threshold=0
    )
    # The stored head's scores count too: where many rows are equal, a threshold just below their
    # score would flag them all.
    final, is_usual = head.score(rows[chosen]), usual.cpu().numpy()
    threshold = max(
        false_alarm_threshold(values if clean else _without_blatant(values), false_alarm_rate)
        for values in (np.concatenate(held_out), final)
    )
    if are_tied:
        # Few distinct scores make a narrow fence, which would cut through the ordinary rows.
        threshold = false_alarm_threshold(final[is_usual], false_alarm_rate)
    # An answer that many give is an ordinary one.
    is_common = is_usual & (copies >= max(_TIED_COPIES, false_alarm_rate / 3 * len(copies)))
    threshold = final[is_common].max(initial=threshold) * (1 + _ROUNDING)
    return head.model_copy(update={"threshold": float(threshold)})


def _usual(rows: Tensor, are_tied: bool) -> Tensor:
    """Mark the rows in dense regions. A network trained on an odd group would accept it."""
    rows = rows - rows.median(0).values
    # On a grid of answers, the middle one has no size and many others are equally remote.
    if not are_tied:
        scaling = InputNorm((rows.shape[1],))
        scaling.fit(rows)
        rows = scaling(rows)[0]
    others = rows[:_MAX_NEIGHBOURS]
    rank = int(_ODD_SHARE * len(others)) + 2
    reach = in_blocks(lambda block: torch.cdist(block, others).kthvalue(rank, 1).values, rows)
    return reach <= reach.quantile(1 - _SET_ASIDE_SHARE) * (1.5 if are_tied else 1)


def _without_blatant(scores: np.ndarray) -> np.ndarray:
    """Drop scores beyond Tukey's outer fence, on a log scale: they are not false alarms."""
    logs = np.log(scores.clip(min=1e-12))
    lower, upper, bulk = np.quantile(logs, [0.25, 0.75, 1 - _SET_ASIDE_SHARE], method="higher")
    return scores[logs <= max(upper + 3 * (upper - lower), bulk)]
