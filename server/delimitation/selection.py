"""Delimitation: ranking the sources by mutual information with the target, and selecting."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from camdot.common.protocol.outcome import Flaw, RankedSource
from camdot.common.settings import StudySettings
from camdot.server.delimitation.label_checks import LabelCheck, check_labels
from camdot.server.delimitation.relevance import directions, mutual_information
from camdot.server.rows import Labelled

# As a share of the best source's mutual information.
_DEFAULT_MIN_RELEVANCE = 0.3
# With fewer rows outside its largest class, even good labels look like chance.
_FEWEST_TO_JUDGE = 25
_MOST_ROWS = 2_500
_BLOCKS_IN_ALL = 40
_MOST_BLOCKS = 8


class Delimitation(NamedTuple):
    # Best first.
    ranking: list[RankedSource]
    # False when no source's labels can be learnt from. All are then used, for want of better.
    any_usable: bool

    @property
    def weights(self) -> dict[str, float]:
        """The selected sources, best first."""
        return {source.site: source.weight for source in self.ranking if source.selected}


def delimit(
    sources: Mapping[str, Labelled], target: np.ndarray, n_classes: int, settings: StudySettings
) -> Delimitation:
    target = directions(target[:_MOST_ROWS])
    sources = {
        site: Labelled(directions(source.rows[:_MOST_ROWS]), source.classes[:_MOST_ROWS])
        for site, source in sources.items()
    }
    n_blocks = int(np.clip(_BLOCKS_IN_ALL // len(sources), 1, _MOST_BLOCKS))
    information = {
        site: mutual_information(s.rows, target, n_blocks) for site, s in sources.items()
    }
    checks = check_labels({site: sources[site] for site in _ranked(information)}, n_classes)
    flaws = {site: flaw for site in sources if (flaw := _flaw(checks[site], sources[site]))}
    any_usable = len(flaws) < len(sources)
    if any_usable:
        # However alike its rows, a source tells the target nothing through such labels.
        information.update(dict.fromkeys(flaws, 0.0))

    ranking = sorted(_ranked(information), key=lambda site: site in flaws)
    best = max(information[ranking[0]], 1e-12)
    least = settings.min_relevance
    if least is None:
        least = _DEFAULT_MIN_RELEVANCE if settings.sources is None else 0
    objections: dict[str, Any] = {}
    for place, site in enumerate(ranking):
        if any_usable and site in flaws:
            objections[site] = flaws[site]
        elif settings.sources is not None and place >= settings.sources:
            objections[site] = "too_many"
        elif place and information[site] / best < least:
            objections[site] = "irrelevant"
    kept = {site: max(information[site], 1e-12) for site in ranking if site not in objections}
    total = sum(kept.values())
    ranked = [
        RankedSource(
            site=site,
            mutual_information=information[site],
            relevance=information[site] / best,
            least_relevance=least,
            objection=objections.get(site, flaws.get(site)),
            weight=kept.get(site, 0) / total,
            swapped=checks[site].swapped,
        )
        for site in ranking
    ]
    return Delimitation(ranked, any_usable)


def trusted_rows(source: Labelled, ranked: RankedSource) -> Labelled:
    """A source without the two classes that it seems to have swapped."""
    if ranked.swapped is None:
        return source
    trusted = ~np.isin(source.classes, ranked.swapped)
    return source.take(trusted) if trusted.any() else source


def _ranked(information: Mapping[str, float]) -> list[str]:
    return sorted(information, key=lambda site: (-information[site], site))


def _flaw(check: LabelCheck, source: Labelled) -> Flaw | None:
    counts = np.bincount(source.classes)
    if check.swapped and np.count_nonzero(counts) == 2:
        return "swapped_codes"
    if counts.sum() - counts.max() < _FEWEST_TO_JUDGE:
        return None
    if not check.informative:
        return "chance_labels"
    if check.isolated and not check.swapped:
        return "unrelated_labels"
    return None
