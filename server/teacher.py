"""The softmax classifier of the sources, which gives a site its first pseudo-labels."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from camdot.common.alignment import Alignment
from camdot.server.experts import KernelExpert, LinearExpert
from camdot.server.logits import predicted_shares, pull_shares
from camdot.server.recipe import Centring, Experts, Recipe, Shares
from camdot.server.rows import Labelled, pool, sample
from camdot.server.sites_model import VARIED_SHARES, SitesModel

_KERNEL_VOTE = 0.75
_DAMPING = 0.125
_PROBE_ROWS = 400
# Shares are only ever estimates, so they are acted on by half.
_PULL = 0.5
_PUSH = 0.5
# A class is never written off: it keeps this part of its share at the sources.
_FEWEST = 0.2
# An unexplained shift of this size is as likely as not to be behind a lean. Sources whose own
# class shares have a variance of `VARIED_SHARES` double it.
_MISLEADING_SHIFT = 0.5
# The error in what remains of a lean, and the size of a lean that any shift may cause.
_REMAINDER_ERROR = 0.33
_SMALL_LEAN = 0.2


class Taught(NamedTuple):
    alignment: Alignment
    aligned: np.ndarray
    # With no class favoured.
    logits: np.ndarray
    # The site's class shares, as estimated.
    shares: np.ndarray


class Teacher:
    """Aligns the sources, and fits each expert when it is first needed."""

    def __init__(
        self,
        sources: Sequence[Labelled],
        weights: Sequence[float] | None,
        n_classes: int,
        recipe: Recipe,
        kernel_rows: int,
    ) -> None:
        leading = [Labelled(s.rows[:, : recipe.components], s.classes) for s in sources]
        self.sites = SitesModel(leading, n_classes)
        self._n_classes = n_classes
        self._kernels: dict[float, KernelExpert] = {}
        centres = self.sites.origin + self.sites.offsets * (recipe.centring != Centring.NONE)
        moved = [
            Labelled(s.rows - c, s.classes)
            for s, c in zip(self.sites.sources, centres, strict=True)
        ]
        squares = np.sum([(source.rows**2).sum(axis=0) for source in moved], axis=0)
        variances = squares / sum(len(source.rows) for source in moved)
        # Where weak components are cut, the weakest of the rest are damped too.
        gains = variances ** (_DAMPING if recipe.components < sources[0].rows.shape[1] else 0)
        self._gains = gains / (np.sqrt(variances @ gains**2) or 1)
        self._probe = pool(sample(moved, _PROBE_ROWS))
        in_place = self._alignment(np.zeros(recipe.components))
        self.sources = [Labelled(in_place.apply(source.rows), source.classes) for source in moved]
        self._kernel_sample = pool(sample(self.sources, kernel_rows, weights))

    def teach(self, rows: np.ndarray, recipe: Recipe) -> Taught:
        """Align a site's unlabelled rows, and classify them."""
        rows = rows[:, : recipe.components]
        unit = self.sites.unit_of(rows)
        difference = self._share_difference(rows) if unit == 1 else np.zeros_like(self.sites.shares)
        centre = rows.mean(axis=0)
        if recipe.centring == Centring.NONE and unit == 1:
            centre = self.sites.origin
        elif recipe.centring == Centring.SHARE_AWARE:
            centre = centre - difference @ self.sites.means
        alignment = self._alignment(centre, unit)
        aligned = alignment.apply(rows)
        logits = self._logits(aligned, recipe)
        return Taught(alignment, aligned, logits, self.sites.shares + difference)

    def with_shares(self, taught: Taught, shares: Shares, temperature: float) -> np.ndarray:
        """The logits, given a belief about the site's class shares and what calibrates them."""
        if shares == Shares.LIKE_SOURCES:
            return pull_shares(taught.logits, self.sites.shares, _PULL)
        if shares == Shares.ESTIMATED:
            usual = self.sites.shares + np.float32(1e-6)
            change = np.log(np.maximum(taught.shares, _FEWEST * usual) / usual)
            # The sources' shares count in full only where the sources agree on them.
            variety = self.sites.share_variance / (self.sites.share_variance + VARIED_SHARES)
            prior = (1 - (1 - _PUSH) * variety) * np.log(usual) + _PUSH * change
            return taught.logits + np.float32(temperature) * prior
        return taught.logits

    def remoteness(self, taught: Taught) -> float:
        """The mean distance from a site's aligned rows to the nearest source row."""
        likeness = (taught.aligned[:_PROBE_ROWS] @ self._kernel_sample.rows.T).max(axis=1)
        return float(np.sqrt(np.maximum(2 - 2 * likeness, 0)).mean())

    def _share_difference(self, rows: np.ndarray) -> np.ndarray:
        """How a site's class shares differ from the sources'.

        Its uncentred rows lean towards some classes, because it has more of them or because it
        is shifted. Centring removes a lean of the second kind, and only part of the first. How
        large a part is measured on source rows, reweighted to lean in the same way.
        """
        usual, probe = self.sites.shares, self._probe

        def lean(rows: np.ndarray, centre: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
            logits = self._linear(self._alignment(centre).apply(rows))
            return predicted_shares(logits, weights) - usual

        mean, rows = rows.mean(axis=0), rows[:_PROBE_ROWS]
        apparent = lean(rows, self.sites.origin, None)
        direction = apparent / (apparent @ apparent + 1e-9)
        counts = np.bincount(probe.classes, minlength=self._n_classes)
        weights = ((usual + apparent + 1e-3) / (counts + 1))[probe.classes]
        weights = (weights / weights.sum()).astype(np.float32)
        remains = direction @ lean(rows, mean, None)
        would_remain = max(0, direction @ lean(probe.rows, weights @ probe.rows, weights))

        # Where classes overlap, little remains either way. A lean is then believed unless it is
        # small, or the site is plainly shifted.
        misleading = _MISLEADING_SHIFT * (1 + self.sites.share_variance / VARIED_SHARES)
        belief = 1 / (1 + (self.sites.unexplained_shift(rows) / misleading) ** 2)
        belief *= 1 - np.exp(-(apparent @ apparent) / _SMALL_LEAN**2)
        real = (remains * would_remain + belief * _REMAINDER_ERROR**2) / (
            would_remain**2 + _REMAINDER_ERROR**2
        )
        # Misclassified rows hide part of a real lean.
        shown = direction @ lean(probe.rows, np.zeros_like(mean), weights)
        return apparent * np.float32(np.clip(real, 0, 1) / np.clip(shown, 0.5, 1))

    def _alignment(self, centre: np.ndarray, unit: float = 1.0) -> Alignment:
        return Alignment(centre=centre.astype(np.float32), gains=self._gains / np.float32(unit))

    def _logits(self, aligned: np.ndarray, recipe: Recipe) -> np.ndarray:
        if recipe.experts == Experts.LINEAR:
            return self._linear(aligned)
        kernel = self._kernel(recipe.narrowing)(aligned)
        if recipe.experts == Experts.NARROW:
            return kernel
        linear = self._linear(aligned)
        known = np.unique(self._kernel_sample.classes)
        sizes = [np.abs(logits[:, known]).mean() + 1e-6 for logits in (kernel, linear)]
        linear = linear * np.float32(sizes[0] / sizes[1])
        kernel[:, known] += (1 - _KERNEL_VOTE) * (linear - kernel)[:, known]
        return kernel

    @cached_property
    def _linear(self) -> LinearExpert:
        return LinearExpert(pool(self.sources), self._n_classes)

    def _kernel(self, narrowing: float) -> KernelExpert:
        if narrowing not in self._kernels:
            self._kernels[narrowing] = KernelExpert(self._kernel_sample, self._n_classes, narrowing)
        return self._kernels[narrowing]
