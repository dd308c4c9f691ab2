"""Testing a recipe with no target labels: a source stands in for the target, and is held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from camdot.common.models.rows import Labelled, hold_out, pool, sample
from camdot.common.protocol.outcome import Centring, Shares
from camdot.server.learning.estimation import fitting_temperature
from camdot.server.learning.margins import Margin
from camdot.server.learning.recipe import Recipe
from camdot.server.learning.teacher import Labelling, Teacher

# As many as a kernel can fit quickly.
KERNEL_ROWS = 900
_MOST_STAND_INS = 4
_HELD_ROWS = 1_200
_FEWEST_HELD = 30
# More would leave too few rows of each to find its offset.
_MOST_KNOWN_SITES = 10


class StandIn:
    """Remembers its fits, since most recipes that are tried share them."""

    def __init__(self, known: Sequence[Labelled], held: Labelled, n_classes: int) -> None:
        self.known = known
        self.held = held
        self._n_classes = n_classes
        self._teachers: dict[tuple[int, bool], Teacher] = {}
        self._labellings: dict[Recipe, Labelling] = {}

    def teacher(self, recipe: Recipe) -> Teacher:
        key = recipe.components, recipe.centring == Centring.NONE
        if key not in self._teachers:
            self._teachers[key] = Teacher(self.known, None, self._n_classes, recipe, KERNEL_ROWS)
        return self._teachers[key]

    def labelling(self, recipe: Recipe) -> Labelling:
        key = replace(recipe, shares=Shares.ESTIMATED)
        if key not in self._labellings:
            self._labellings[key] = self.teacher(recipe).label(self.held.rows, recipe)
        return self._labellings[key]


@dataclass(frozen=True)
class StandIns:
    members: Sequence[StandIn]
    # False where they are only held-out rows of the sites that are learnt from.
    are_other_sites: bool

    @property
    def classes(self) -> list[np.ndarray]:
        return [member.held.classes for member in self.members]

    def temperature(self, recipe: Recipe) -> float:
        """What calibrates the teacher's logits on the stand-ins."""
        return fitting_temperature([m.labelling(recipe).logits for m in self.members], self.classes)

    def logits(self, recipe: Recipe) -> list[np.ndarray]:
        """For each stand-in, before any self-training."""
        temperature = self.temperature(recipe)
        return [
            m.teacher(recipe).with_shares(m.labelling(recipe), recipe.shares, temperature)
            for m in self.members
        ]

    def compare(
        self, logits: Mapping[str, Sequence[np.ndarray]], margins: Mapping[str, Margin]
    ) -> tuple[str, dict[str, float]]:
        """The option to take, and each one's score. The first is the default."""
        credits = {option: self._credits(parts) for option, parts in logits.items()}
        default, *others = credits
        gains = {
            option: _gain(credits[option], credits[default], margins[option]) for option in others
        }
        scores = {option: float(np.mean([p.sum() for p in c])) for option, c in credits.items()}
        return max(credits, key=lambda option: gains.get(option, 0)), scores

    def _credits(self, logits: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each held row's part in its stand-in's accuracy."""
        pairs = zip(self.classes, logits, strict=True)
        return [(part.argmax(axis=1) == classes) / len(classes) for classes, part in pairs]


def make_stand_ins(sources: Sequence[Labelled], n_classes: int, known_rows: int) -> StandIns:
    """`sources` come best first, so the stand-ins are the sites most like the target.

    Where no source can be spared, a third of the pooled rows stands in.
    """
    sources = sources[:_MOST_KNOWN_SITES]
    holders = np.bincount(np.concatenate([np.unique(source.classes) for source in sources]))
    chosen = {}
    for index, source in enumerate(sources):
        # Only classes that another source has can be told without this one.
        held = source.first(_HELD_ROWS)
        held = held.take(holders[held.classes] > 1)
        if len(held.rows) >= _FEWEST_HELD and len(np.unique(held.classes)) > 1:
            chosen[index] = held
        if len(chosen) == _MOST_STAND_INS:
            break
    if not chosen:
        pooled = pool(sample(sources, known_rows + _HELD_ROWS // 2))
        pooled = pooled.take(np.random.default_rng(0).permutation(len(pooled.rows)))
        known, held = hold_out(pooled, min(1 / 3, _HELD_ROWS / 2 / len(pooled.rows)))
        only = StandIn([known], held, n_classes)
        return StandIns([only], are_other_sites=False)
    members = [
        StandIn(
            sample([*sources[:index], *sources[index + 1 :]], known_rows),
            held.first(_HELD_ROWS // max(len(chosen), 2)),
            n_classes,
        )
        for index, held in chosen.items()
    ]
    return StandIns(members, are_other_sites=True)


def _gain(credits: Sequence[np.ndarray], default: Sequence[np.ndarray], margin: Margin) -> float:
    differences = [own - other for own, other in zip(credits, default, strict=True)]
    by_site = np.array([difference.sum() for difference in differences])
    between_rows = float(np.linalg.norm(np.concatenate(differences))) / len(by_site)
    between_sites = by_site.std() / np.sqrt(len(by_site))
    return (
        by_site.mean() - margin.standard_errors * max(between_rows, between_sites) - margin.accuracy
    )
