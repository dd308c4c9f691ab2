"""Testing a recipe with no target labels: a source stands in for the target, and is held out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from camdot.server.recipe import Centring, Recipe, Shares
from camdot.server.rows import Labelled, pool, sample
from camdot.server.teacher import Taught, Teacher

_MOST_STAND_INS = 4
_HELD_ROWS = 1_200
_KNOWN_ROWS = 3_000
_KERNEL_ROWS = 700
_FEWEST_HELD = 30


class StandIn:
    """Remembers its fits, since most recipes that are tried share them."""

    def __init__(
        self, known: Sequence[Labelled], weights: Sequence[float], held: Labelled, n_classes: int
    ) -> None:
        self.known = sample(known, _KNOWN_ROWS, weights)
        self.held = held
        self._weights = weights
        self._n_classes = n_classes
        self._teachers: dict[tuple[int, bool], Teacher] = {}
        self._taught: dict[Recipe, Taught] = {}

    def teacher(self, recipe: Recipe) -> Teacher:
        key = recipe.components, recipe.centring == Centring.NONE
        if key not in self._teachers:
            self._teachers[key] = Teacher(
                self.known, self._weights, self._n_classes, recipe, _KERNEL_ROWS
            )
        return self._teachers[key]

    def taught(self, recipe: Recipe) -> Taught:
        key = replace(recipe, shares=Shares.EQUAL)
        if key not in self._taught:
            self._taught[key] = self.teacher(recipe).teach(self.held.rows, recipe)
        return self._taught[key]


def make_stand_ins(
    sources: Sequence[Labelled], weights: Sequence[float], n_classes: int
) -> tuple[list[StandIn], bool]:
    """Return the stand-ins, and whether they are other sites than those learnt from.

    `sources` come best first, so the stand-ins are the sites most like the target. Where no
    source can be spared, a third of the pooled rows stands in.
    """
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
        pooled = pool(sample(sources, _KNOWN_ROWS, weights))
        pooled = pooled.take(np.random.default_rng(0).permutation(len(pooled.rows)))
        cut = min(len(pooled.rows) // 3, _HELD_ROWS // 2)
        return [
            StandIn([pooled.take(slice(cut, None))], [1.0], pooled.first(cut), n_classes)
        ], False
    return [
        StandIn(
            [*sources[:index], *sources[index + 1 :]],
            [*weights[:index], *weights[index + 1 :]],
            held.first(_HELD_ROWS // max(len(chosen), 2)),
            n_classes,
        )
        for index, held in chosen.items()
    ], True
