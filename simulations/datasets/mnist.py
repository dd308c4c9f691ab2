"""MNIST, and a picture of a detector's most and least normal examples."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from camdot.simulations.options import ExperimentOptions

_SHOWN = 12


class Digits(NamedTuple):
    pictures: np.ndarray
    labels: np.ndarray

    def only(self, digits: np.ndarray | int) -> "Digits":
        keep = np.isin(self.labels, digits)
        return Digits(self.pictures[keep], self.labels[keep])


def load_mnist(options: ExperimentOptions) -> tuple[Digits, Digits]:
    """The training and test digits, from 0 to 1. A quick run takes a tenth or less."""
    with np.load(options.data_path("one-class/mnist.npz")) as stored:
        train, test = (
            Digits(
                stored[f"x_{part}"][:limit] / np.float32(255),
                stored[f"y_{part}"][:limit].astype(int),
            )
            for part, limit in zip(
                ("train", "test"), (3000, 1000) if options.quick else (None, None), strict=True
            )
        )
    return train, test


def draw_extremes(groups: Mapping[str, tuple[np.ndarray, np.ndarray]], title: str) -> Figure:
    """One line for each group of (pictures, scores), where a higher score is more normal."""
    figure = Figure(figsize=(11, 0.45 * len(groups) + 0.9), layout="constrained")
    figure.suptitle(title)
    grid = figure.subplots(len(groups), 2, squeeze=False)
    for pair, (name, (pictures, scores)) in zip(grid, groups.items(), strict=True):
        order = np.argsort(scores)
        for axes, ranked in zip(pair, (order[::-1], order), strict=True):
            axes.imshow(np.hstack(list(pictures[ranked[:_SHOWN]])), cmap="gray_r")
            axes.set(xticks=[], yticks=[])
        pair[0].set_ylabel(name, rotation=0, ha="right", va="center")
    grid[0, 0].set_title("Most normal")
    grid[0, 1].set_title("Least normal")
    return figure
