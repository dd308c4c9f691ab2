"""Delimitation: ranking the sources by mutual information with the target, and selecting."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from camdot.common.outcome import SourceVerdict
from camdot.common.settings import StudySettings
from camdot.server.rows import Labelled


class Delimitation(NamedTuple):
    verdicts: list[SourceVerdict]
    # The selected sources.
    weights: dict[str, float]
    any_source_fits: bool


def delimit(
    sources: Mapping[str, Labelled], target: np.ndarray, n_classes: int, settings: StudySettings
) -> Delimitation:
    information = {site: _information(s.rows[:150], target[:150]) for site, s in sources.items()}
    ranking = sorted(information, key=lambda site: -information[site])
    least = (settings.min_relevance or 0) * information[ranking[0]]
    kept = [site for site in ranking[: settings.sources] if information[site] >= least]
    verdicts = [
        SourceVerdict(
            site=site,
            mutual_information=information[site],
            selected=site in kept,
            reason="Within the limits asked for." if site in kept else "Outside those limits.",
            weight=(site in kept) / len(kept),
        )
        for site in ranking
    ]
    return Delimitation(verdicts, dict.fromkeys(kept, 1 / len(kept)), True)


def _information(source: np.ndarray, target: np.ndarray) -> float:
    source, target = (normalize(rows - rows.mean(axis=0)) for rows in (source, target))
    plan = np.exp(source @ target.T / 0.1)
    for _ in range(30):
        plan /= plan.sum(axis=0) * len(target)
        plan /= plan.sum(axis=1, keepdims=True) * len(source)
    return float((plan * np.log(plan * plan.size)).sum())
