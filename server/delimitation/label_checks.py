"""Checking a source's labels, which mutual information between rows cannot see."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from camdot.server.discriminant import discriminant, shrunk_inverse
from camdot.server.rows import Labelled, class_means, one_hot

# In standard deviations of what shuffled labels would give.
_SIGNIFICANT = 3.0
_NEIGHBOUR_ROWS = 500
_NEIGHBOURS = 5
_FEWEST_IN_SWAP = 5
# Higher, because every pair of classes is tried.
_SIGNIFICANT_SWAP = 4.0
_LEAST_GAP = 0.7
_MOST_SUSPECTS = 4
_HALF_VOTE_ROWS = 10
_LEAST_VOTE = 0.3


class LabelCheck(NamedTuple):
    # The labels can be predicted from the rows, by the source itself or by the others.
    informative: bool
    # The other sources agree among themselves, and not at all with this one.
    isolated: bool
    swapped: tuple[int, int] | None


class _Swap(NamedTuple):
    # How far the two classes lie the wrong way round, in standard deviations of their rows.
    gap: float
    classes: tuple[int, int]


def check_labels(sources: Mapping[str, Labelled], n_classes: int) -> dict[str, LabelCheck]:
    """`sources` hold `directions`, and come best first."""
    reference = _Reference(sources, n_classes)
    own = {site: reference.predicts_itself(source) for site, source in sources.items()}
    reference.fit([site for site in sources if own[site]] or list(sources))
    swapped = _find_swaps(sources, reference)
    agreed = {
        site: _evidence(reference.logits(site, source.rows), source.classes) > _SIGNIFICANT
        for site, source in sources.items()
    }
    has_majority = sum(agreed.values()) >= max(2, sum(own.values()) / 2)
    return {
        site: LabelCheck(
            informative=own[site] or agreed[site],
            isolated=has_majority and not agreed[site] and reference.can_test(site),
            swapped=swapped.get(site),
        )
        for site in sources
    }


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

    def can_test(self, site: str) -> bool:
        """Whether the others know at least two of this source's classes."""
        return int((self.known(site) & (self._votes[site][:, 0] > _LEAST_VOTE)).sum()) >= 2

    def logits(self, site: str, rows: np.ndarray) -> np.ndarray:
        total, votes = self._others(site)
        return discriminant(rows, total / np.maximum(votes, 1e-3), self._precision)

    def known(self, site: str) -> np.ndarray:
        return self._others(site)[1][:, 0] > _LEAST_VOTE

    def predicts_itself(self, source: Labelled) -> bool:
        """Whether each half of a source predicts the other: linearly, or else by neighbours."""
        halves = source.take(slice(0, None, 2)), source.take(slice(1, None, 2))
        return any(
            np.mean([_evidence(predict(a, b.rows), b.classes) for a, b in (halves, halves[::-1])])
            > _SIGNIFICANT
            for predict in (self._by_means, self._by_neighbours)
        )

    def _by_means(self, known: Labelled, rows: np.ndarray) -> np.ndarray:
        return discriminant(rows, class_means(known, self._n_classes), self._precision)

    def _by_neighbours(self, known: Labelled, rows: np.ndarray) -> np.ndarray:
        known = known.first(_NEIGHBOUR_ROWS)
        nearest = np.argsort(-(rows @ known.rows.T), axis=1)[:, :_NEIGHBOURS]
        return one_hot(known.classes, self._n_classes)[nearest].sum(axis=1)

    def _others(self, site: str) -> tuple[np.ndarray, np.ndarray]:
        own = self._votes[site] * (site in self.sites)
        return self._total - self._means[site] * own, self._total_votes - own


def _evidence(scores: np.ndarray, classes: np.ndarray) -> float:
    """How far the true classes' scores exceed those of shuffled labels, in standard deviations."""
    scores = scores - scores.mean(axis=0)
    shares = np.bincount(classes, minlength=scores.shape[1]) / len(classes)
    scores = scores - (scores @ shares)[:, None]
    return float(
        scores[np.arange(len(classes)), classes].sum() / np.sqrt((scores**2 @ shares).sum() + 1e-12)
    )


def _find_swaps(
    sources: Mapping[str, Labelled], reference: _Reference
) -> dict[str, tuple[int, int]]:
    """A swap at one source makes sound ones look swapped too. The one to blame is the one whose
    absence clears the others; between equals, it is the less relevant."""

    def suspects(among: list[str], sites: list[str]) -> dict[str, _Swap]:
        reference.fit(sites)
        found = {site: _plainest_swap(sources[site], site, reference) for site in among}
        return {site: swap for site, swap in found.items() if swap}

    swapped, sites = {}, reference.sites
    while len(sites) > 1 and (found := suspects(sites, sites)):
        likeliest = sorted(found, key=found.__getitem__)[-_MOST_SUSPECTS:]
        left = {}
        for site in (site for site in reversed(sites) if site in likeliest):
            rest = [other for other in sites if other != site]
            cleared = [other for other in rest if other in likeliest]
            left[site] = sum(swap.gap for swap in suspects(cleared, rest).values())
        blamed = min(left, key=left.__getitem__)
        swapped[blamed] = found[blamed].classes
        sites = [site for site in sites if site != blamed]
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
        gaps > np.maximum(_SIGNIFICANT_SWAP * errors, _LEAST_GAP)
    )
    first, second = sorted(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
    return _Swap(float(gaps.max()), (first, second)) if gaps.any() else None


def _pair_differences(square: np.ndarray) -> np.ndarray:
    return np.add.outer(np.diag(square), np.diag(square)) - square - square.T
