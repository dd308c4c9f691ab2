"""Drawing rows from private sources' noisy moments, to rank them and to train on."""

from collections.abc import Mapping, Sequence

import numpy as np

from camdot.common.models.denoising import denoise, draw_classes, label_skill
from camdot.common.models.label_score import LabelScore, score_labels
from camdot.common.models.moments import Moments, clip_rows, clipping_radius
from camdot.common.models.rows import Labelled, class_means
from camdot.common.seeds import random_stream

# With fewer rows in all, the learner would see the chance of the draw.
_FEWEST_IN_ALL = 3_000
_SCORED_ROWS, _REFERENCE_ROWS = 1_000, 5_000


class PrivateSources:
    """A source gives as many rows as its noisy means are worth."""

    def __init__(self, moments: Mapping[str, Moments], target: Labelled, seed: int) -> None:
        self.moments, self._seed, self._is_grouped = dict(moments), seed, target.groups is not None
        self._centre = target.rows.mean(axis=0)
        self._centred = (target.rows - self._centre).astype(float)[:_REFERENCE_ROWS]
        self._deviations = self._centred.std(axis=0)

    def label_score(self, site: str) -> LabelScore:
        own = self.moments[site]
        reference, _ = self._frame(own)
        found = denoise([own], reference)
        counts = own.sizes * _SCORED_ROWS / own.sizes.sum()
        purity = score_labels(self._draw(site, found.means[0], found.within, counts)).purity
        return LabelScore(*label_skill(own, reference), purity)

    def as_measured(self, site: str, most: int) -> Labelled:
        """With the noise left in, so that a test of the rows is as sound as it is on real ones."""
        own = self.moments[site]
        within = denoise([own], self._frame(own)[0]).within
        return self._draw(site, own.means, within, own.worth * min(1, most / own.worth.sum()))

    def denoised(
        self, sites: Sequence[str], swapped: Mapping[str, Sequence[int]], most: int, *, alone: bool
    ) -> dict[str, Labelled]:
        """`alone` says that no other source is trained on."""
        sources = []
        for site in sites:
            own = self.moments[site]
            is_trusted = ~np.isin(np.arange(len(own.counts)), swapped.get(site, ()))
            sources.append(own.model_copy(update={"counts": own.counts * is_trusted}))
        found = denoise(sources, self._frame(sources[0])[0])
        counts = np.array([self.moments[s].sizes * self.moments[s].reliability for s in sites])
        if alone:
            counts *= max(1, _FEWEST_IN_ALL / counts.sum())
        return {
            site: self._draw(site, means, found.within, own * min(1, most / own.sum()))
            for site, means, own in zip(sites, found.means, counts, strict=True)
        }

    def _frame(self, moments: Moments) -> tuple[np.ndarray, float]:
        """The covariance of the target's rows if clipped alike, and what undoes that on average."""
        leading = self._centred[:, : len(moments.products)]
        variance = float(leading.var(axis=0).sum())
        clipped = clip_rows(leading / clipping_radius(variance))
        covariance = clipped.T @ clipped / len(clipped)
        return covariance, (variance / max(np.trace(covariance), 1e-30)) ** 0.5

    def _draw(
        self, site: str, means: np.ndarray, within: np.ndarray, counts: np.ndarray
    ) -> Labelled:
        random = random_stream(self._seed, "draw", site)
        rows, classes, _ = draw_classes(means, within, counts, random)
        # The components that were not measured vary as the target's do, whatever the class.
        whole = random.standard_normal((len(rows), len(self._centre))) * self._deviations
        whole -= class_means(Labelled(whole, classes), len(means))[classes]
        whole[:, : rows.shape[1]] = rows * self._frame(self.moments[site])[1]
        groups = np.arange(len(rows)) if self._is_grouped else None
        return Labelled((whole + self._centre).astype(np.float32), classes, groups)
