"""Testing a recipe with no target labels: a source stands in for the target, and is held out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from camdot.server.recipe import Centring, Recipe, Shares
from camdot.server.rows import Labelled, pool, sample
from camdot.server.teacher import Taught, Teacher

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
        self._taught: dict[Recipe, Taught] = {}

    def teacher(self, recipe: Recipe) -> Teacher:
        key = recipe.components, recipe.centring == Centring.NONE
        if key not in self._teachers:
            self._teachers[key] = Teacher(self.known, None, self._n_classes, recipe, KERNEL_ROWS)
        return self._teachers[key]

    def taught(self, recipe: Recipe) -> Taught:
        key = replace(recipe, shares=Shares.EQUAL)
        if key not in self._taught:
            self._taught[key] = self.teacher(recipe).teach(self.held.rows, recipe)
        return self._taught[key]


def make_stand_ins(
    sources: Sequence[Labelled], n_classes: int, known_rows: int
) -> tuple[list[StandIn], bool]:
    """Return the stand-ins, and whether they are other sites than those learnt from.

    `sources` come best first, so the stand-ins are the sites most like the target. Where no
    source can be spared, a third of the pooled rows stands in.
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
        cut = min(len(pooled.rows) // 3, _HELD_ROWS // 2)
        return [StandIn([pooled.take(slice(cut, None))], pooled.first(cut), n_classes)], False
    return [
        StandIn(
            sample([*sources[:index], *sources[index + 1 :]], known_rows),
            held.first(_HELD_ROWS // max(len(chosen), 2)),
            n_classes,
        )
        for index, held in chosen.items()
    ], True
