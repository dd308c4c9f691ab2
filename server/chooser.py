"""Choosing a recipe from the uploads alone.

The uploads' statistics suggest a usual choice. Stand-in targets can overrule it, but they are
few and differ from the target, so another choice must beat it beyond chance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from camdot.common.outcome import Choice
from camdot.server.estimation import fitting_temperature
from camdot.server.pseudo_labels import neighbour_purity
from camdot.server.recipe import Centring, Experts, Recipe, Shares
from camdot.server.rows import Labelled
from camdot.server.sites_model import VARIED_SHARES
from camdot.server.stand_ins import KERNEL_ROWS, make_stand_ins


class Hurdle(NamedTuple):
    """What a change must gain on the stand-ins: standard errors, and then accuracy."""

    errors: float
    accuracy: float


NO_LOSS = Hurdle(0, -0.003)
ANY_GAIN = Hurdle(0, 0)
CLEAR_GAIN = Hurdle(1, 0.003)
# For a change that can lose far more at a target unlike the stand-ins than it gains otherwise.
LARGE_GAIN = Hurdle(1.5, 0.015)
# For a change of which the stand-ins, being unlike the target, say little.
HUGE_GAIN = Hurdle(2, 0.1)

_FEWEST_COMPONENTS = 16
_COMPONENTS_PER_CLASS = 3
_LEADING_VARIANCE = 0.7
_HARMLESS_VARIANCE = 0.1
# Below this, neighbours share a class too seldom for a kernel to gain from them.
_LEAST_PURITY = 0.35
# From this, in few dimensions, classes are dense enough for a narrow one.
_HIGH_PURITY = 0.6
_NEAR, _REMOTE = 0.97, 1.35
_LEAST_SHIFT, _UNUSUAL_SHIFT = 0.1, 5.0
_LINEAR_ROWS = 4_000
_TARGET_ROWS = 400
_SPECTRUM_SITES = 10


class Chooser:
    """`recipe` is what it chose, and `choices` says why. `sources` come best first."""

    def __init__(self, sources: Sequence[Labelled], target: np.ndarray, n_classes: int) -> None:
        self.choices: list[Choice] = []
        width = target.shape[1]
        leading = _leading_components(sources, n_classes)
        self.purity = neighbour_purity(sources, leading, n_classes)
        both, linear = Recipe(leading), Recipe(width, experts=Experts.LINEAR)
        usual = both if self.purity >= _LEAST_PURITY else linear
        # A rule that is to overturn the kernel must do so from the same rows.
        known_rows = KERNEL_ROWS if usual == both else _LINEAR_ROWS
        self.stand_ins, self.are_other_sites = make_stand_ins(sources, n_classes, known_rows)
        self.remoteness = self._remoteness(target, usual)
        self.is_shifted = self._is_shifted(target, usual)

        narrow = replace(both, experts=Experts.NARROW)
        others = dict.fromkeys((both, narrow, linear), LARGE_GAIN)
        if self.is_near:
            # A kernel gains from close neighbours in a source, which the stand-ins lack.
            del others[linear]
        if leading < _FEWEST_COMPONENTS and self.purity >= _HIGH_PURITY:
            others[narrow] = ANY_GAIN
        recipe = self._best("classifier", "experts", usual, others)
        counts = dict.fromkeys((leading, width), LARGE_GAIN)
        recipe = self._vary("components", "components", recipe, counts)
        self.recipe = (
            self._by_stand_ins(recipe) if self.are_other_sites else self._by_remoteness(recipe)
        )

    @property
    def is_near(self) -> bool:
        """Whether the target is nearer to the sources than the stand-ins are."""
        return self.are_other_sites and self.remoteness < _NEAR

    @property
    def is_remote(self) -> bool:
        """Whether the only stand-ins are held-out rows, far easier than the target's."""
        return not self.are_other_sites and self.remoteness > _REMOTE

    def temperature(self, recipe: Recipe) -> float:
        """What calibrates the teacher's logits on the stand-ins."""
        logits = [stand_in.taught(recipe).logits for stand_in in self.stand_ins]
        return fitting_temperature(logits, [stand_in.held.classes for stand_in in self.stand_ins])

    def logits(self, recipe: Recipe) -> list[np.ndarray]:
        """For each stand-in, before any self-training."""
        temperature = self.temperature(recipe)
        return [
            stand_in.teacher(recipe).with_shares(
                stand_in.taught(recipe), recipe.shares, temperature
            )
            for stand_in in self.stand_ins
        ]

    def decide(
        self, name: str, logits: Mapping[str, Sequence[np.ndarray]], hurdles: Mapping[str, Hurdle]
    ) -> str:
        """Choose among options, given each one's logits for the stand-ins. The first is usual."""
        credits = {option: self._credits(parts) for option, parts in logits.items()}
        usual, *others = credits
        gains = {usual: 0.0} | {
            option: _gain(credits[option], credits[usual], hurdles[option]) for option in others
        }
        chosen = max(gains, key=gains.__getitem__)
        scores = {option: float(np.mean([p.sum() for p in c])) for option, c in credits.items()}
        listed = "; ".join(f"{option}: {score:.1%}" for option, score in scores.items())
        reason = f"Scored on held-out {'sources' if self.are_other_sites else 'rows'} ({listed})."
        if not others:
            reason = "There are too few to cut."
        elif scores[chosen] < max(scores.values()):
            reason += " The best score does not lead by enough to be preferred."
        self.choices.append(Choice(name=name, value=chosen, reason=reason))
        return chosen

    def _remoteness(self, target: np.ndarray, recipe: Recipe) -> float:
        """The target's distance from the sources, over that of the stand-ins."""
        distances = np.zeros(2)
        for stand_in in self.stand_ins:
            teacher = stand_in.teacher(recipe)
            sites = teacher.teach(target[:_TARGET_ROWS], recipe), stand_in.taught(recipe)
            distances += [teacher.remoteness(site) + 1e-3 for site in sites]
        return distances[0] / distances[1]

    def _is_shifted(self, target: np.ndarray, recipe: Recipe) -> bool:
        """Whether the target lies much further off the sources' centre than any stand-in."""
        shifts = [
            [
                s.teacher(recipe).sites.unexplained_shift(rows[:, : recipe.components])
                for rows in (target, s.held.rows)
            ]
            for s in self.stand_ins
        ]
        own, usual = np.transpose(shifts)
        return bool(own.mean() > max(_LEAST_SHIFT, _UNUSUAL_SHIFT * usual.max()))

    def _by_stand_ins(self, recipe: Recipe) -> Recipe:
        # Where class shares vary from site to site, centring is easily misled.
        are_varied = self.stand_ins[0].teacher(recipe).sites.share_variance > VARIED_SHARES
        centrings = {
            Centring.NONE: NO_LOSS if are_varied else CLEAR_GAIN,
            Centring.FULL: LARGE_GAIN,
        }
        if self.is_shifted:
            centrings[Centring.NONE] = HUGE_GAIN
        recipe = self._vary("alignment", "centring", recipe, centrings)
        shares = dict.fromkeys((Shares.EQUAL, Shares.LIKE_SOURCES), LARGE_GAIN)
        return self._vary("class shares", "shares", recipe, shares)

    def _by_remoteness(self, recipe: Recipe) -> Recipe:
        """Rows held out from the same sites say nothing about how sites differ."""
        if self.is_remote:
            recipe = replace(recipe, shares=Shares.LIKE_SOURCES)
        reason = (
            f"No source can be spared for a test. The target's rows lie {self.remoteness:.1f} "
            "times as far from the source rows as those do from each other, so its predicted "
            f"class shares {'cannot' if self.is_remote else 'can'} be trusted."
        )
        untested = "The usual choice, since no source can be spared to test another."
        self.choices.append(Choice(name="alignment", value=recipe.centring, reason=untested))
        self.choices.append(Choice(name="class shares", value=recipe.shares, reason=reason))
        return recipe

    def _vary(self, name: str, field: str, usual: Recipe, hurdles: Mapping[Any, Hurdle]) -> Recipe:
        others = {replace(usual, **{field: value}): hurdle for value, hurdle in hurdles.items()}
        return self._best(name, field, usual, others)

    def _best(
        self, name: str, field: str, usual: Recipe, others: Mapping[Recipe, Hurdle]
    ) -> Recipe:
        recipes = {str(getattr(recipe, field)): recipe for recipe in (usual, *others)}
        logits = {option: self.logits(recipe) for option, recipe in recipes.items()}
        hurdles = {str(getattr(recipe, field)): hurdle for recipe, hurdle in others.items()}
        return recipes[self.decide(name, logits, hurdles)]

    def _credits(self, logits: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each held row's part in its stand-in's score. Rare classes weigh more than in plain
        accuracy, so that favouring the majority pays less."""
        credits = []
        for stand_in, part in zip(self.stand_ins, logits, strict=True):
            classes = stand_in.held.classes
            weights = np.bincount(classes)[classes] ** -0.25
            credits.append(weights / weights.sum() * (part.argmax(axis=1) == classes))
        return credits


def _leading_components(sources: Sequence[Labelled], n_classes: int) -> int:
    """Many weak components blur a kernel, unless they are very weak."""
    samples = [source.first(KERNEL_ROWS).rows for source in sources[:_SPECTRUM_SITES]]
    variances = np.sum([len(rows) * rows.var(axis=0) for rows in samples], axis=0) + 1e-30
    held = np.cumsum(variances) / variances.sum()
    fewest = max(_FEWEST_COMPONENTS, _COMPONENTS_PER_CLASS * n_classes)
    count = min(max(int(np.searchsorted(held, _LEADING_VARIANCE)) + 1, fewest), len(held))
    return count if held[count - 1] < 1 - _HARMLESS_VARIANCE else len(held)


def _gain(credits: Sequence[np.ndarray], usual: Sequence[np.ndarray], hurdle: Hurdle) -> float:
    differences = [own - other for own, other in zip(credits, usual, strict=True)]
    by_site = np.array([difference.sum() for difference in differences])
    between_rows = float(np.linalg.norm(np.concatenate(differences))) / len(by_site)
    between_sites = by_site.std() / np.sqrt(len(by_site))
    return by_site.mean() - hurdle.errors * max(between_rows, between_sites) - hurdle.accuracy
