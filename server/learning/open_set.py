"""The open-set head: CROSR, trained on the sources and calibrated for the target."""

from collections.abc import Sequence

import numpy as np
import torch

from camdot.common.errors import StudyError
from camdot.common.heads.known_classes import learn_classes
from camdot.common.heads.restoring import weights_of
from camdot.common.heads.stored import OpenSetHead
from camdot.common.models.training import false_alarm_threshold
from camdot.common.protocol.limits import MIN_GROUP

# A fifth is held out, and a class mean must still rest on a whole group.
_MIN_CLASS_ROWS = MIN_GROUP + MIN_GROUP // 5
_MAX_ROWS = 20_000
_LEAST_KNOWN_SHARE = 0.3


def fit_open_set_head(
    sources: Sequence[tuple[np.ndarray, np.ndarray]],
    target: np.ndarray,
    n_classes: int,
    *,
    false_alarm_rate: float,
    seed: int,
    device: torch.device,
) -> OpenSetHead:
    """Learn the known classes from the sources' (rows, class numbers).

    A class with too few rows to hide among is left out, so its rows may be called unknown.
    """
    random = np.random.default_rng(seed)
    rows, labels = (np.concatenate(parts) for parts in zip(*sources, strict=True))
    members = [np.flatnonzero(labels == number) for number in range(n_classes)]
    most = max(_MAX_ROWS // n_classes, 10 * _MIN_CLASS_ROWS)
    members = [random.permutation(m)[:most] for m in members if len(m) >= _MIN_CLASS_ROWS]
    if not members:
        raise StudyError(f"the open-set head needs a class with {_MIN_CLASS_ROWS} source rows")
    learned = learn_classes(
        torch.tensor(rows[np.concatenate(members)], dtype=torch.float32, device=device),
        torch.tensor(np.repeat(range(len(members)), [len(m) for m in members]), device=device),
        len(members),
        reconstruct=True,
        epochs=None,
        generator=torch.Generator().manual_seed(seed),
    )

    sample = target[random.permutation(len(target))[:_MAX_ROWS]]
    at_target = learned.classes.class_scores(
        torch.tensor(sample, dtype=torch.float32, device=device)
    )
    held_out = learned.held_out.to_best_class()
    expected = held_out + _site_shift(held_out, at_target.to_best_class())
    return OpenSetHead(
        n_columns=rows.shape[1],
        weights=weights_of(learned.classes),
        weibull=learned.weibull,
        threshold=false_alarm_threshold(learned.weibull.log_hazard(expected), false_alarm_rate),
    )


def _site_shift(at_sources: np.ndarray, at_target: np.ndarray) -> float:
    """How much farther the target's known rows lie from their classes than the sources' do.

    Which rows are known is itself unknown. So start from the nearest rows, and match the medians
    of those within reach until the shift stops changing. Unknown rows, being beyond reach, do not
    inflate it.
    """
    reach = np.quantile(at_sources, 0.95)
    median = np.median(at_sources[at_sources <= reach])
    shift = np.quantile(at_target, 0.05) - np.quantile(at_sources, 0.05)
    surely_known = np.quantile(at_target, _LEAST_KNOWN_SHARE)
    for _ in range(30):
        shift = np.median(at_target[at_target <= max(reach + shift, surely_known)]) - median
    return max(0.0, float(shift))
