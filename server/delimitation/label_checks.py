"""Checking a source's labels, which mutual information between rows cannot see."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from camdot.common.errors import StudyError
from camdot.common.models.discriminant import discriminant, shrunk_inverse
from camdot.common.models.label_score import SIGNIFICANT, LabelScore, ranking_skill
from camdot.common.models.rows import Labelled, class_means
from camdot.common.protocol.outcome import Flaw

# In standard errors, and as a share of the other sources' skill.
_ONE_IN_TEN, _LIKELY, _MOST_OF = 1.28, 2.0, 0.6
_FEWEST_IN_SWAP = 5
# Above `SIGNIFICANT`, because every pair of classes is tried.
_SIGNIFICANT_SWAP = 4.0
# Among several classes, two that are alike can change places between sites by this much.
_LEAST_GAP = 0.7
# One site is a poorer yardstick than a majority.
_LEAST_GAP_WITHOUT_MAJORITY = 2 * _LEAST_GAP
_MOST_SUSPECTS = 4
_HALF_VOTE_ROWS = 10
_LEAST_VOTE = 0.3


class LabelChecks(NamedTuple):
    flaws: dict[str, Flaw]
    swapped: dict[str, tuple[int, int]]
    # For each source of several classes: how far its labels beat shuffled ones, in standard errors.
    evidence: dict[str, float]

    def show_something(self, sites: Collection[str]) -> bool:
        """Whether these sources' labels, taken together, are better than shuffled ones."""
        found = [self.evidence[site] for site in sites if site in self.evidence]
        return not found or max(found) > SIGNIFICANT or sum(found) > _LIKELY * len(found) ** 0.5


class _Swap(NamedTuple):
    # How far the two classes lie the wrong way round, in standard deviations of their rows.
    gap: float
    classes: tuple[int, int]


def check_labels(
    sources: Mapping[str, Labelled], scores: Mapping[str, LabelScore], n_classes: int
) -> LabelChecks:
    """`sources` hold `directions`, and come best first.

    Weak evidence for a source is not evidence against it. One is faulted only if it has rows
    enough to show, beyond chance, that it lacks most of what the other sources have.
    """
    sources = {site: s for site, s in sources.items() if len(np.unique(s.classes)) > 1}
    if not sources:
        return LabelChecks({}, {}, {})
    sound = [site for site in sources if scores[site].is_significant]
    reference = _Reference(sources, n_classes)
    reference.fit(sound or list(sources))
    swapped = _find_swaps(sources, reference) if sound else {}
    by_others = {site: reference.score(site, source) for site, source in sources.items()}
    agreeing = [site for site in sources if by_others[site].is_significant]
    flaws: dict[str, Flaw] = {}
    for site, source in sources.items():
        if site in swapped:
            if len(np.unique(source.classes)) == 2:
                flaws[site] = "swapped_codes"
        elif site in agreeing:
            continue
        elif site not in sound and _falls_short(scores[site], usual := [scores[s] for s in sound]):
            # Others that predict these labels a little speak for them, unless it is far too little.
            hint = by_others[site].skill > _ONE_IN_TEN * by_others[site].error
            if not hint or _falls_short(by_others[site], usual, _MOST_OF / 2):
                flaws[site] = "chance_labels"
        elif len(agreeing) >= max(2, len(sound) / 2) and _falls_short(
            by_others[site], [by_others[s] for s in agreeing]
        ):
            flaws[site] = "unrelated_labels"
    evidence = {site: scores[site].skill / scores[site].error for site in sources}
    return LabelChecks(flaws, swapped, evidence | dict.fromkeys(agreeing, np.inf))


def _falls_short(score: LabelScore, others: Sequence[LabelScore], share: float = _MOST_OF) -> bool:
    usual = np.median([other.skill for other in others] or 0)
    return bool(others and score.skill + _LIKELY * score.error < share * usual)


class _Reference:
    """Linear discriminants from the sources' class means, with any one source left out."""

    def __init__(self, sources: Mapping[str, Labelled], n_classes: int) -> None:
        self._n_classes = n_classes
        covariance = sum(s.rows.T @ s.rows / len(s.rows) for s in sources.values())
        self._precision = shrunk_inverse(np.asarray(covariance) / len(sources))
        self._means = {site: class_means(source, n_classes) for site, source in sources.items()}
        # Past a few dozen rows of a class, every source has one vote.
        counts = {site: np.bincount(s.classes, minlength=n_classes) for site, s in sources.items()}
        self._votes = {site: (n / (n + _HALF_VOTE_ROWS))[:, None] for site, n in counts.items()}
        self.fit([])

    def fit(self, sites: list[str]) -> None:
        self.sites = sites
        self._total = sum(self._means[site] * self._votes[site] for site in sites)
        self._total_votes = sum(self._votes[site] for site in sites)

    def score(self, site: str, source: Labelled) -> LabelScore:
        """How well the others predict a source's labels, among the classes that they know."""
        source = source.take(self.known(site)[source.classes])
        return LabelScore(*ranking_skill(self.logits(site, source.rows), source.classes), purity=0)

    def logits(self, site: str, rows: np.ndarray) -> np.ndarray:
        total, votes = self._others(site)
        return discriminant(rows, total / np.maximum(votes, 1e-3), self._precision)

    def known(self, site: str) -> np.ndarray:
        return self._others(site)[1][:, 0] > _LEAST_VOTE

    def _others(self, site: str) -> tuple[np.ndarray, np.ndarray]:
        own = self._votes[site] * (site in self.sites)
        return self._total - self._means[site] * own, self._total_votes - own


def _find_swaps(
    sources: Mapping[str, Labelled], reference: _Reference
) -> dict[str, tuple[int, int]]:
    """A swap at one source makes sound ones look swapped too. The one to blame is the one whose
    absence clears the others, if more sources stand against it than are blamed."""

    def suspects(among: list[str], sites: list[str]) -> dict[str, _Swap]:
        reference.fit(sites)
        found = {site: _plainest_swap(sources[site], site, reference) for site in among}
        return {site: swap for site, swap in found.items() if swap}

    swapped, gaps, sites = {}, {}, reference.sites
    while len(sites) > 1 and (found := suspects(sites, sites)):
        likeliest = sorted(found, key=found.__getitem__)[-_MOST_SUSPECTS:]
        left = {}
        for site in (site for site in reversed(sites) if site in likeliest):
            rest = [other for other in sites if other != site]
            cleared = [other for other in rest if other in likeliest]
            left[site] = sum(swap.gap for swap in suspects(cleared, rest).values())
        blamed = min(left, key=left.__getitem__)
        gaps[blamed], swapped[blamed] = found[blamed]
        sites = [site for site in sites if site != blamed]
    for pair in set(swapped.values()):
        accused = [site for site in swapped if swapped[site] == pair]
        others = [site for site in sites if np.isin(pair, sources[site].classes).all()]
        if not 0 < len(others) <= len(accused):
            continue
        are_binary = any(len(np.unique(sources[site].classes)) == 2 for site in accused)
        if are_binary or max(gaps[site] for site in accused) > _LEAST_GAP_WITHOUT_MAJORITY:
            first, second = (", ".join(map(repr, sorted(side))) for side in (others, accused))
            raise StudyError(
                f"the sources contradict each other: {first} and {second} give two classes "
                "opposite codes, and nothing shows which is right. Check their labels, then "
                "correct the codes with --classes, or leave the wrong source out"
            )
        swapped = {site: classes for site, classes in swapped.items() if classes != pair}
        sites = [*sites, *accused]
    reference.fit(sites)
    return swapped


def _plainest_swap(source: Labelled, site: str, reference: _Reference) -> _Swap | None:
    """Two classes that the other sources tell apart well, but the wrong way round."""
    logits = reference.logits(site, source.rows)
    counts = np.bincount(source.classes, minlength=logits.shape[1])
    means = class_means(Labelled(logits, source.classes), len(counts))
    residuals = logits - means[source.classes]
    gaps = -_pair_differences(means) / np.sqrt(
        _pair_differences(residuals.T @ residuals / len(logits)) + 1e-9
    )
    is_tested = reference.known(site) & (counts >= _FEWEST_IN_SWAP)
    errors = np.sqrt(np.add.outer(*[1 / np.maximum(counts, 1)] * 2))
    gaps *= np.outer(is_tested, is_tested) & (
        gaps > np.maximum(_SIGNIFICANT_SWAP * errors, _LEAST_GAP * (len(counts) > 2))
    )
    first, second = sorted(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return _Swap(float(gaps.max()), (first, second)) if gaps.any() else None


def _pair_differences(square: np.ndarray) -> np.ndarray:
    return np.add.outer(np.diag(square), np.diag(square)) - square - square.T
