"""The picture of the sites, as shapes for SVG in a square of 100 by 100."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from camdot.common.protocol.picture import SIDE, Picture, View

# Outlines enclose these shares of a source's rows.
_SHARES = (0.85, 0.5)
_BLUR = 1.3


class Panel(NamedTuple):
    title: str
    # Site: a path for each outline.
    outlines: dict[str, list[str]]
    dots: str
    names: list[tuple[str, float, float]]


def draw_panels(picture: Picture, classes: Sequence[str]) -> list[Panel]:
    views = {"Before adaptation": picture.before, "After adaptation": picture.after}
    return [
        Panel(
            title,
            {site: _outlines(cells) for site, cells in view.cells.items()},
            "".join(f"M{point}h0" for point in svg_points(view.target / SIDE).split()),
            _names(view, classes),
        )
        for title, view in views.items()
    ]


def svg_points(points: np.ndarray) -> str:
    """Points of the unit square, with y upwards."""
    return " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in points.tolist())


def _outlines(cells: np.ndarray) -> list[str]:
    density = np.zeros((SIDE, SIDE))
    for x, y, side, n_rows in cells.astype(int).tolist():
        density[y : y + side, x : x + side] += n_rows / max(side, 1) ** 2
    if not density.any():
        return []
    steps = np.arange(SIDE)
    blur = np.exp(-0.5 * ((steps[:, None] - steps) / _BLUR) ** 2)
    density = blur @ density @ blur
    ordered = np.sort(density, axis=None)[::-1]
    levels = ordered[np.searchsorted(np.cumsum(ordered) / ordered.sum(), _SHARES)]
    # A border of zeros closes every outline.
    centres = (np.arange(-1, SIDE + 1) + 0.5) / SIDE
    contours = contour_generator(centres, centres, np.pad(density, 1))
    return [
        "".join(f"M{svg_points(np.asarray(line))}Z" for line in contours.lines(level))
        for level in levels
    ]


def _names(view: View, classes: Sequence[str]) -> list[tuple[str, float, float]]:
    """Class names at their means, but none on top of another."""
    placed: list[tuple[str, float, float]] = []
    for number, name in enumerate(classes):
        if number not in view.class_means:
            continue
        x, y = (round(100 * value / SIDE, 1) for value in view.class_means[number])
        y = 100 - y
        if all(abs(y - v) > 3.5 or abs(x - u) > 1.2 * len(name + other) for other, u, v in placed):
            placed.append((name, x, y))
    return placed
