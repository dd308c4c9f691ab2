"""Everything that the server trains for the target."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch

from camdot.common.errors import StudyError
from camdot.common.heads.stored import OpenSetDraft
from camdot.common.models.rows import Labelled
from camdot.common.protocol.limits import MIN_ROWS
from camdot.common.settings import StudySettings
from camdot.server.delimitation.selection import Delimitation, trusted_rows
from camdot.server.learning.learner import learn
from camdot.server.learning.state import Learning


class Trained(NamedTuple):
    learning: Learning
    open_set: OpenSetDraft | None


def train(
    sources: Mapping[str, Labelled],
    delimitation: Delimitation,
    target: np.ndarray,
    n_classes: int,
    is_table: bool,
    settings: StudySettings,
    device: torch.device,
) -> Trained:
    kept = [s for s in delimitation.ranking if s.selected and s.site in sources]
    if not kept:
        raise StudyError("every selected source dropped out before its upload was complete")
    selected = {s.site: trusted_rows(sources[s.site], s) for s in kept}
    open_set, whole = None, target
    if "open-set" in settings.head:
        # Most studies have no such head, and need not load it.
        from camdot.server.learning.open_set import fit_open_set_head, map_regions

        known = list(selected.values())
        open_set = fit_open_set_head(known, n_classes, seed=settings.seed, device=device)
        # Self-training would pull rows of unknown classes into the known ones.
        head = open_set.for_target(target, settings.false_alarm_rate)
        is_known = head.score(target) <= head.threshold
        target = target[is_known] if is_known.sum() >= MIN_ROWS else target

    weights = [source.weight for source in kept]
    given = list(selected.values()), weights, target, n_classes, delimitation.purity, is_table
    learnt = learn(Learning(*given, settings.seed, device))
    if open_set:
        regions = map_regions(learnt.aligned_sources, learnt.classifier.align(whole), settings.seed)
        open_set = open_set.model_copy(update={"regions": regions})
    return Trained(learnt, open_set)
