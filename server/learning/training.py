"""Everything that the server trains for the target."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch

from camdot.common.errors import StudyError
from camdot.common.heads.stored import OpenSetHead
from camdot.common.protocol.limits import MIN_ROWS
from camdot.common.settings import StudySettings
from camdot.server.delimitation.selection import Delimitation, trusted_rows
from camdot.server.learning.learner import learn
from camdot.server.learning.softmax import fit_source_only
from camdot.server.learning.state import Learning
from camdot.server.rows import Labelled


class Trained(NamedTuple):
    learning: Learning
    open_set: OpenSetHead | None
    # The names of `learning.sources`.
    sites: list[str]


def train(
    sources: Mapping[str, Labelled],
    delimitation: Delimitation,
    target: np.ndarray,
    n_classes: int,
    settings: StudySettings,
    device: torch.device,
) -> Trained:
    source_only = fit_source_only(list(sources.values()), n_classes)

    kept = [s for s in delimitation.ranking if s.selected and s.site in sources]
    if not kept:
        raise StudyError("every selected source dropped out before its upload was complete")
    selected = {s.site: trusted_rows(sources[s.site], s) for s in kept}
    open_set = None
    if "open-set" in settings.head:
        from camdot.server.learning.open_set import fit_open_set_head

        open_set = fit_open_set_head(
            list(selected.values()),
            target,
            n_classes,
            false_alarm_rate=settings.false_alarm_rate,
            seed=settings.seed,
            device=device,
        )
        # Self-training would pull rows of unknown classes into the known ones.
        is_known = open_set.score(target) <= open_set.threshold
        target = target[is_known] if is_known.sum() >= MIN_ROWS else target

    weights = [source.weight for source in kept]
    given = list(selected.values()), weights, target, n_classes, source_only
    return Trained(learn(Learning(*given, settings.seed, device)), open_set, list(selected))
