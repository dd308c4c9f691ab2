"""Delimitation: ranking the sources by mutual information with the target, and selecting."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from camdot.common.models.label_score import MOST_ROWS, LabelScore, score_labels
from camdot.common.models.rows import Labelled
from camdot.common.protocol.outcome import RankedSource
from camdot.common.settings import StudySettings
from camdot.server.delimitation.label_checks import check_labels
from camdot.server.delimitation.relevance import directions, mutual_information

# As a share of the best source's mutual information.
_DEFAULT_MIN_RELEVANCE = 0.3
_BLOCKS_IN_ALL = 40
_MOST_BLOCKS = 8
_CHECKED_IN_ALL = 30_000


class Delimitation(NamedTuple):
    # Best first.
    ranking: list[RankedSource]
    # False when the selected sources' labels show nothing to learn.
    any_usable: bool

    @property
    def weights(self) -> dict[str, float]:
        """The selected sources, best first."""
        return {source.site: source.weight for source in self.ranking if source.selected}

    @property
    def purity(self) -> float:
        tested = [s.label_score for s in self.ranking if s.selected and s.label_score.error < 1]
        return float(np.mean([score.purity for score in tested] or 0))


def checked_rows(n_sources: int) -> int:
    """Of each source. A rare class needs many rows to show that its labels are sound."""
    return max(MOST_ROWS, _CHECKED_IN_ALL // n_sources)


def delimit(
    sources: Mapping[str, Labelled],
    sent_scores: Mapping[str, LabelScore],
    target: np.ndarray,
    n_classes: int,
    settings: StudySettings,
    reliabilities: Mapping[str, float] | None = None,
) -> Delimitation:
    """Labels that have no score yet are scored here. A private source counts by its reliability."""
    target, reliabilities = directions(target[:MOST_ROWS]), reliabilities or {}
    scores = {site: sent_scores.get(site) or score_labels(s) for site, s in sources.items()}
    classes = {site: set(np.unique(source.classes)) for site, source in sources.items()}
    most = checked_rows(len(sources))
    sources = {
        site: Labelled(directions(source.rows[:most]), source.classes[:most])
        for site, source in sources.items()
    }
    n_blocks = int(np.clip(_BLOCKS_IN_ALL // len(sources), 1, _MOST_BLOCKS))
    information = {
        site: mutual_information(s.rows, target, n_blocks) for site, s in sources.items()
    }
    ranking = sorted(sources, key=lambda site: (-information[site], site))
    checks = check_labels({site: sources[site] for site in ranking}, scores, n_classes)
    objections: dict[str, Any] = dict(checks.flaws)
    taught = set().union(*(c for s, c in classes.items() if len(c) > 1 and s not in objections))
    objections |= {s: "one_class" for s, c in classes.items() if len(c) == 1 and c <= taught}
    # However alike its rows, a source tells the target nothing through such labels.
    information.update(dict.fromkeys(objections, 0.0))
    ranking.sort(key=lambda site: (site in objections, len(classes[site]) == 1))
    # Where its noise hides a difference, a private source looks like the target. So it is no
    # yardstick for the others.
    ordinary = [site for site in ranking if site not in reliabilities]
    yardsticks = {site: (ordinary if site in ordinary else ranking)[0] for site in ranking}
    relevance = {s: information[s] / max(information[yardsticks[s]], 1e-12) for s in ranking}
    least = settings.min_relevance
    if least is None:
        least = _DEFAULT_MIN_RELEVANCE if settings.sources is None else 0
    kept: dict[str, float] = {}
    for site in (site for site in ranking if site not in objections):
        # Whatever the options ask for, a classifier needs two classes.
        is_needed = len(set().union(*(classes[other] for other in kept))) < 2
        if len(kept) >= (settings.sources or len(sources)) and not is_needed:
            objections[site] = "too_many"
        elif relevance[site] < least and not is_needed:
            objections[site] = "irrelevant"
        else:
            kept[site] = max(information[site] * reliabilities.get(site, 1), 1e-12)
    total = sum(kept.values())
    ranked = [
        RankedSource(
            site=site,
            mutual_information=information[site],
            relevance=relevance[site],
            least_relevance=least,
            objection=objections.get(site),
            weight=kept.get(site, 0) / total,
            label_score=scores[site],
            reliability=reliabilities.get(site),
            swapped=checks.swapped.get(site),
        )
        for site in ranking
    ]
    return Delimitation(ranked, checks.show_something(kept))


def trusted_rows(source: Labelled, ranked: RankedSource) -> Labelled:
    """A source without the two classes that it seems to have swapped."""
    if ranked.swapped is None:
        return source
    trusted = ~np.isin(source.classes, ranked.swapped)
    return source.take(trusted) if trusted.any() else source
