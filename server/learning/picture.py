"""Drawing the sites for the target's report, from nothing smaller than a group of rows."""

from collections.abc import Mapping

import numpy as np

from camdot.common.models.rows import Labelled, pool
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.picture import SIDE, View

_MOST_SITES = 5
_SOURCE_ROWS = 2500
_TARGET_ROWS = 600
_CELL_SIDES = (1, 2, 4, 8, 16)


def draw_view(sources: Mapping[str, Labelled], target: np.ndarray) -> View:
    """The first few of `sources`, on the plane where sites and classes differ most."""
    drawn = {site: sources[site].first(_SOURCE_ROWS) for site in list(sources)[:_MOST_SITES]}
    target = target[:_TARGET_ROWS]
    class_means = _class_means(pool(drawn.values()))
    # The target could work the axes out from its own points, so they too rest on means alone.
    means = [target.mean(axis=0), *class_means.values()]
    for source in drawn.values():
        means += [source.rows.mean(axis=0), *_class_means(source).values()]
    axes = _main_axes(np.array(means))

    low, high = np.percentile(target @ axes, [1, 99], axis=0)
    margin = 0.25 * (high - low) + 1e-6
    low = np.minimum(low, (means @ axes).min(axis=0) - margin)
    high = np.maximum(high, (means @ axes).max(axis=0) + margin)

    def place(rows: np.ndarray) -> np.ndarray:
        return SIDE * (0.05 + 0.9 * (rows @ axes - low) / (high - low))

    return View(
        cells={site: _cells(place(source.rows)) for site, source in drawn.items()},
        class_means={number: tuple(place(mean).round(1)) for number, mean in class_means.items()},
        target=place(target).clip(0, SIDE).astype(np.float16),
    )


def _class_means(source: Labelled) -> dict[int, np.ndarray]:
    large = np.flatnonzero(np.bincount(source.classes) >= MIN_GROUP)
    return {int(number): source.rows[source.classes == number].mean(axis=0) for number in large}


def _main_axes(means: np.ndarray) -> np.ndarray:
    directions = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][:2]
    return np.pad(directions, ((0, 2 - len(directions)), (0, 0))).T


def _cells(points: np.ndarray) -> np.ndarray:
    """Rows in too thin a cell pass on to a larger one, and at last are left out."""
    points = points[((points >= 0) & (points < SIDE)).all(axis=1)].astype(int)
    cells = []
    for side in _CELL_SIDES:
        places = (points // side * side) @ [SIDE, 1]
        counts = np.bincount(places)
        cells += [(*divmod(p, SIDE), side, counts[p]) for p in np.flatnonzero(counts >= MIN_GROUP)]
        points = points[counts[places] < MIN_GROUP]
    return np.array(cells, np.uint16).reshape(-1, 4)
