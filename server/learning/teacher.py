"""The softmax classifier of the sources, which gives a site its first pseudo-labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from camdot.common.devices import CPU
from camdot.common.models.alignment import Alignment
from camdot.common.models.rows import Labelled, pool, sample
from camdot.common.protocol.outcome import Centring, Shares
from camdot.server.learning.experts.base import Expert, Logits, TrainingSet
from camdot.server.learning.experts.linear import fit_discriminant
from camdot.server.learning.logits import predicted_shares, pull_shares
from camdot.server.learning.recipe import Recipe
from camdot.server.learning.sites_model import SitesModel

_DAMPING = 0.125
_PROBE_ROWS = 400
# Class shares are only estimates, so the logits move half of the way that they call for.
_PULL = 0.5
_PUSH = 0.5
# A class's estimated share is at least this part of its share at the sources.
_FEWEST = 0.2
# At this `unexplained_shift`, a change in the predicted class shares is as likely to come from
# the shift as from the site's classes.
_MISLEADING_SHIFT = 0.5
# The standard error of the part of that change which survives centring, and the size of a change
# that even a slight shift may cause.
_REMAINDER_ERROR = 0.33
_SMALL_DIFFERENCE = 0.2


class Labelling(NamedTuple):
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
        device: torch.device = CPU,
    ) -> None:
        leading = [Labelled(s.rows[:, : recipe.components], s.classes) for s in sources]
        self.sites = SitesModel(leading, n_classes)
        self._n_classes = n_classes
        self._fitted: dict[Expert, Logits] = {}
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
        self.alignments = [
            self._alignment(origin + unit * centre, unit)
            for (origin, unit), centre in zip(self.sites.units, centres, strict=True)
        ]
        self.sources = [
            Labelled(alignment.apply(source.rows), source.classes)
            for alignment, source in zip(self.alignments, leading, strict=True)
        ]
        everything, few = pool(self.sources), pool(sample(self.sources, kernel_rows, weights))
        linear = fit_discriminant(everything, n_classes)
        self._training = TrainingSet(everything, few, n_classes, linear, device)

    def label(self, rows: np.ndarray, recipe: Recipe) -> Labelling:
        """Align a site's unlabelled rows, and classify them."""
        rows = rows[:, : recipe.components]
        unit = self.sites.unit_of(rows)
        difference = self._share_difference(rows) if unit == 1 else np.zeros_like(self.sites.shares)
        centre = rows.mean(axis=0)
        if recipe.centring == Centring.NONE and unit == 1:
            centre = self.sites.origin
        else:
            centre = centre - difference @ self.sites.means
        alignment = self._alignment(centre, unit)
        aligned = alignment.apply(rows)
        if recipe.expert not in self._fitted:
            self._fitted[recipe.expert] = recipe.expert.fit(self._training)
        logits = self._fitted[recipe.expert](aligned)
        return Labelling(alignment, aligned, logits, self.sites.shares + difference)

    def with_shares(self, labelling: Labelling, shares: Shares, temperature: float) -> np.ndarray:
        """The logits, given a belief about the site's class shares and what calibrates them."""
        if shares == Shares.LIKE_SOURCES:
            return pull_shares(labelling.logits, self.sites.shares, _PULL)
        usual = self.sites.shares + np.float32(1e-6)
        change = np.log(np.maximum(labelling.shares, _FEWEST * usual) / usual)
        return labelling.logits + np.float32(temperature) * (np.log(usual) + _PUSH * change)

    def remoteness(self, labelling: Labelling) -> float:
        """The mean distance from a site's aligned rows to the nearest source row."""
        likeness = (labelling.aligned[:_PROBE_ROWS] @ self._training.sample.rows.T).max(axis=1)
        return float(np.sqrt(np.maximum(2 - 2 * likeness, 0)).mean())

    def _share_difference(self, rows: np.ndarray) -> np.ndarray:
        """How a site's class shares differ from the sources'.

        Its predicted shares differ because it has other classes, or because it is shifted.
        Centring its rows removes a difference of the second kind, and only part of the first.
        How large a part is measured on source rows, reweighted to the same predicted shares.
        """
        usual, probe = self.sites.shares, self._probe

        def excess_shares(
            rows: np.ndarray, centre: np.ndarray, weights: np.ndarray | None
        ) -> np.ndarray:
            logits = self._training.linear(self._alignment(centre).apply(rows))
            return predicted_shares(logits, weights) - usual

        mean, rows = rows.mean(axis=0), rows[:_PROBE_ROWS]
        apparent = excess_shares(rows, self.sites.origin, None)
        direction = apparent / (apparent @ apparent + 1e-9)
        counts = np.bincount(probe.classes, minlength=self._n_classes)
        weights = ((usual + apparent + 1e-3) / (counts + 1))[probe.classes]
        weights = (weights / weights.sum()).astype(np.float32)
        remains = direction @ excess_shares(rows, mean, None)
        would_remain = max(0, direction @ excess_shares(probe.rows, weights @ probe.rows, weights))

        # Where classes overlap, little remains either way. The difference is then believed unless
        # it is small, or the site is plainly shifted.
        belief = 1 / (1 + (self.sites.unexplained_shift(rows) / _MISLEADING_SHIFT) ** 2)
        belief *= 1 - np.exp(-(apparent @ apparent) / _SMALL_DIFFERENCE**2)
        real = (remains * would_remain + belief * _REMAINDER_ERROR**2) / (
            would_remain**2 + _REMAINDER_ERROR**2
        )
        # Misclassified rows hide part of a real difference.
        shown = direction @ excess_shares(probe.rows, np.zeros_like(mean), weights)
        return apparent * np.float32(np.clip(real, 0, 1) / np.clip(shown, 0.5, 1))

    def _alignment(self, centre: np.ndarray, unit: float = 1.0) -> Alignment:
        return Alignment(centre=centre.astype(np.float32), gains=self._gains / np.float32(unit))
