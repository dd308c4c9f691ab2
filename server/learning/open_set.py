"""The open-set head: CROSR, trained on the sources."""

from collections.abc import Sequence

import numpy as np
import torch

from camdot.common.errors import StudyError
from camdot.common.heads.known_classes import learn_classes
from camdot.common.heads.restoring import weights_of
from camdot.common.heads.stored import OpenSetDraft, OpenSetHead
from camdot.common.models.rows import Labelled, held_out_rows, pool
from camdot.common.models.training import held_out_count
from camdot.common.protocol.limits import MIN_GROUP

# A fifth is held out, and a class mean must still rest on a whole group.
_MIN_CLASS_ROWS = MIN_GROUP + MIN_GROUP // 3
_MAX_ROWS = 20_000
_QUANTILES = 999


def fit_open_set_head(
    sources: Sequence[Labelled], n_classes: int, *, seed: int, device: torch.device
) -> OpenSetDraft:
    """A class with too few rows to hide among is left out, so its rows may be called unknown."""
    random, everyone = np.random.default_rng(seed), pool(sources)
    members = [np.flatnonzero(everyone.classes == number) for number in range(n_classes)]
    most = max(_MAX_ROWS // n_classes, 10 * _MIN_CLASS_ROWS)
    members = [random.permutation(m)[:most] for m in members if len(m) >= _MIN_CLASS_ROWS]
    if not members:
        raise StudyError(f"the open-set head needs a class with {_MIN_CLASS_ROWS} source rows")
    numbers = np.repeat(range(len(members)), [len(m) for m in members])
    chosen = everyone.take(np.concatenate(members))._replace(classes=numbers)
    is_held = held_out_rows(chosen, held_out_count(len(numbers)) / len(numbers))
    learned = learn_classes(
        torch.tensor(chosen.rows, dtype=torch.float32, device=device),
        torch.tensor(numbers, device=device),
        len(members),
        is_held=torch.tensor(is_held, device=device),
        reconstruct=True,
        epochs=None,
        generator=torch.Generator().manual_seed(seed),
    )
    weights, width = weights_of(learned.classes), chosen.rows.shape[1]
    places = np.arange(1, _QUANTILES + 1) / (_QUANTILES + 1)
    return OpenSetDraft(
        head=OpenSetHead(n_columns=width, weights=weights, weibull=learned.weibull, threshold=0),
        distances=np.quantile(learned.held_out.to_best_class(), places, method="weibull"),
    )
