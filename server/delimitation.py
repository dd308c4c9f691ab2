"""Delimitation: ranking the sources by mutual information with the target, and selecting."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from camdot.common.outcome import SourceVerdict
from camdot.common.settings import StudySettings
from camdot.server.label_checks import LabelCheck, check_labels
from camdot.server.relevance import directions, mutual_information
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
    verdicts: list[SourceVerdict]
    # False when no source's labels can be learnt from. All are then used, for want of better.
    any_usable: bool

    @property
    def weights(self) -> dict[str, float]:
        """The selected sources, best first."""
        return {verdict.site: verdict.weight for verdict in self.verdicts if verdict.selected}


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
    objections = {
        site: flaws[site]
        if any_usable and site in flaws
        else _objection(place, information[site] / best, settings)
        for place, site in enumerate(ranking)
    }
    kept = {site: max(information[site], 1e-12) for site in ranking if not objections[site]}
    total = sum(kept.values())
    verdicts = [
        SourceVerdict(
            site=site,
            mutual_information=information[site],
            selected=site in kept,
            reason=f"Dropped: {objections[site]}."
            if objections[site]
            else _why_kept(place, information[site] / best, checks[site], flaws.get(site)),
            weight=kept.get(site, 0) / total,
            swapped=checks[site].swapped,
        )
        for place, site in enumerate(ranking)
    ]
    return Delimitation(verdicts, any_usable)


def trusted_rows(source: Labelled, verdict: SourceVerdict) -> Labelled:
    """A source without the two classes that it seems to have swapped."""
    if verdict.swapped is None:
        return source
    trusted = ~np.isin(source.classes, verdict.swapped)
    return source.take(trusted) if trusted.any() else source


def _ranked(information: Mapping[str, float]) -> list[str]:
    return sorted(information, key=lambda site: (-information[site], site))


def _flaw(check: LabelCheck, source: Labelled) -> str | None:
    counts = np.bincount(source.classes)
    if check.swapped and np.count_nonzero(counts) == 2:
        return "it seems to have swapped its two class codes"
    if counts.sum() - counts.max() < _FEWEST_TO_JUDGE:
        return None
    if not check.informative:
        return "its labels are no better than chance, as if shuffled or attached to noise"
    if check.isolated and not check.swapped:
        return "its labels have nothing in common with those of the other sources"
    return None


def _objection(place: int, relevance: float, settings: StudySettings) -> str | None:
    if place == 0:
        return None
    if settings.sources is not None and place >= settings.sources:
        return f"it ranks {place + 1}, and --sources asks for the best {settings.sources}"
    least = settings.min_relevance
    if least is None:
        least = _DEFAULT_MIN_RELEVANCE if settings.sources is None else 0
    if relevance < least:
        return f"its mutual information is {relevance:.0%} of the best source's, under {least:.0%}"
    return None


def _why_kept(place: int, relevance: float, check: LabelCheck, flaw: str | None) -> str:
    if flaw:
        return f"Used only because no source fits: {flaw}."
    reason = f"Used: its mutual information is {relevance:.0%} of the best source's"
    if place == 0:
        reason = "Used: it has the highest mutual information with the target"
    if check.swapped:
        return f"{reason}. It seems to have swapped two class codes, whose rows were left out."
    return f"{reason}."
