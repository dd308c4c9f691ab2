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
from camdot.server.sites_model import VARIED_SHARES
from camdot.server.stand_ins import StandIn


class Hurdle(NamedTuple):
    """What a change must gain on the stand-ins: standard errors, and then accuracy."""

    errors: float
    accuracy: float


ANY_GAIN = Hurdle(0, 0)
CLEAR_GAIN = Hurdle(1, 0.003)
# For a change that can lose far more at a target unlike the stand-ins than it gains otherwise.
LARGE_GAIN = Hurdle(1.5, 0.015)

_FEWEST_COMPONENTS = 16
_COMPONENTS_PER_CLASS = 3
_LEADING_VARIANCE = 0.7
_HARMLESS_VARIANCE = 0.1
# Below this, neighbours share a class too seldom for a kernel to gain from them.
_LEAST_PURITY = 0.35
_REMOTE = 1.35


class Chooser:
    def __init__(self, stand_ins: Sequence[StandIn], are_other_sites: bool) -> None:
        self.choices: list[Choice] = []
        self._stand_ins = stand_ins
        self._are_other_sites = are_other_sites
        self._target_is_remote = False

    def choose(self, target: np.ndarray, n_classes: int) -> Recipe:
        """Change one part of the recipe at a time."""
        width = target.shape[1]
        leading = self._leading_components(n_classes)
        both, linear = Recipe(leading), Recipe(width, experts=Experts.LINEAR)
        teacher = self._stand_ins[0].teacher(both)
        if neighbour_purity(teacher.sources, n_classes) < _LEAST_PURITY:
            usual, others = linear, [both]
        else:
            usual, others = both, [linear]
        others.append(replace(both, experts=Experts.NARROW))
        recipe = self._best("classifier", "experts", usual, dict.fromkeys(others, CLEAR_GAIN))
        counts = (leading, min(2 * leading, width), width)
        recipe = self._vary("components", "components", recipe, dict.fromkeys(counts, CLEAR_GAIN))
        if not self._are_other_sites:
            return self._by_remoteness(recipe, target)

        # Where class shares vary from site to site, centring is easily misled.
        are_varied = teacher.sites.share_variance > VARIED_SHARES
        centrings = {
            Centring.NONE: ANY_GAIN if are_varied else CLEAR_GAIN,
            Centring.FULL: LARGE_GAIN,
        }
        recipe = self._vary("alignment", "centring", recipe, centrings)
        shares = dict.fromkeys((Shares.EQUAL, Shares.LIKE_SOURCES), LARGE_GAIN)
        return self._vary("class shares", "shares", recipe, shares)

    def temperature(self, recipe: Recipe) -> float:
        """What calibrates the teacher's logits on the stand-ins."""
        logits = [stand_in.taught(recipe).logits for stand_in in self._stand_ins]
        return fitting_temperature(logits, [stand_in.held.classes for stand_in in self._stand_ins])

    def logits(self, recipe: Recipe) -> list[np.ndarray]:
        """For each stand-in, before any self-training."""
        temperature = self.temperature(recipe)
        return [
            stand_in.teacher(recipe).with_shares(
                stand_in.taught(recipe), recipe.shares, temperature
            )
            for stand_in in self._stand_ins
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
        listed = "; ".join(f"{option} {score:.1%}" for option, score in scores.items())
        reason = f"Scores on held-out {'sources' if self._are_other_sites else 'rows'}: {listed}."
        if self._target_is_remote:
            chosen, reason = usual, "The target is too far from the sources to do without it."
        elif not others:
            reason = "There are too few to cut."
        elif scores[chosen] < max(scores.values()):
            reason += " The best score does not lead clearly enough to be preferred."
        self.choices.append(Choice(name=name, value=chosen, reason=reason))
        return chosen

    def _leading_components(self, n_classes: int) -> int:
        """Many weak components blur a kernel, unless they are very weak."""
        sites = [source.rows for source in self._stand_ins[0].known]
        variances = sum(len(rows) * rows.var(axis=0) for rows in sites) + np.float32(1e-30)
        held = np.cumsum(variances) / np.sum(variances)
        fewest = max(_FEWEST_COMPONENTS, _COMPONENTS_PER_CLASS * n_classes)
        count = min(max(int(np.searchsorted(held, _LEADING_VARIANCE)) + 1, fewest), len(held))
        return count if held[count - 1] < 1 - _HARMLESS_VARIANCE else len(held)

    def _by_remoteness(self, recipe: Recipe, target: np.ndarray) -> Recipe:
        """Rows held out from the same sites say nothing about how sites differ."""
        (stand_in,) = self._stand_ins
        teacher = stand_in.teacher(recipe)
        usual = teacher.remoteness(stand_in.taught(recipe)) + 1e-3
        ratio = teacher.remoteness(teacher.teach(target, recipe)) / usual
        self._target_is_remote = ratio > _REMOTE
        if self._target_is_remote:
            recipe = replace(recipe, centring=Centring.FULL, shares=Shares.LIKE_SOURCES)
        reason = (
            f"No source can be spared for a test. The target's rows lie {ratio:.1f} times as far "
            "from the source rows as those do from each other, so its predicted class shares "
            f"{'cannot' if self._target_is_remote else 'can'} be trusted."
        )
        self.choices.append(Choice(name="alignment", value=recipe.centring, reason=reason))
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
        for stand_in, part in zip(self._stand_ins, logits, strict=True):
            classes = stand_in.held.classes
            weights = np.bincount(classes)[classes] ** -0.25
            credits.append(weights / weights.sum() * (part.argmax(axis=1) == classes))
        return credits


def _gain(credits: Sequence[np.ndarray], usual: Sequence[np.ndarray], hurdle: Hurdle) -> float:
    differences = [own - other for own, other in zip(credits, usual, strict=True)]
    by_site = np.array([difference.sum() for difference in differences])
    between_rows = float(np.linalg.norm(np.concatenate(differences))) / len(by_site)
    between_sites = by_site.std() / np.sqrt(len(by_site))
    return by_site.mean() - hurdle.errors * max(between_rows, between_sites) - hurdle.accuracy
