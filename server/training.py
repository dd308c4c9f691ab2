"""Everything that the server trains for the target."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch

from camdot.common.classifier import Classifier
from camdot.common.errors import StudyError
from camdot.common.heads.stored import OpenSetHead
from camdot.common.limits import MIN_ROWS
from camdot.common.outcome import Choice, Estimate
from camdot.common.settings import StudySettings
from camdot.server.adaptation import adapt
from camdot.server.delimitation import Delimitation, trusted_rows
from camdot.server.rows import Labelled
from camdot.server.softmax import fit_source_only


class Trained(NamedTuple):
    classifier: Classifier
    source_only: Classifier
    open_set: OpenSetHead | None
    choices: tuple[Choice, ...]
    estimate: Estimate
    aligned_sources: dict[str, Labelled]
    any_source_fits: bool


def train(
    sources: Mapping[str, Labelled],
    delimitation: Delimitation,
    target: np.ndarray,
    n_classes: int,
    settings: StudySettings,
    device: torch.device,
) -> Trained:
    source_only = fit_source_only(list(sources.values()), n_classes)

    verdicts = [v for v in delimitation.verdicts if v.selected and v.site in sources]
    if not verdicts:
        raise StudyError("every selected source dropped out before its upload was complete")
    selected = {v.site: trusted_rows(sources[v.site], v) for v in verdicts}
    open_set = None
    if "open-set" in settings.head:
        from camdot.server.open_set import fit_open_set_head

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

    adapted = adapt(
        list(selected.values()),
        [verdict.weight for verdict in verdicts],
        target,
        n_classes,
        source_only=source_only,
        seed=settings.seed,
        device=device,
    )
    return Trained(
        classifier=adapted.classifier,
        source_only=source_only.classifier,
        open_set=open_set,
        choices=adapted.choices,
        estimate=adapted.estimate,
        aligned_sources=dict(zip(selected, adapted.aligned_sources, strict=True)),
        any_source_fits=delimitation.any_usable and adapted.target_fits,
    )
