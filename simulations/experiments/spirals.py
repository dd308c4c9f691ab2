"""`camdot experiment spirals`: four spirals, dealt out to ten sites of which one has no labels."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from camdot.api import simulate
from camdot.client.results.study_result import StudyResult
from camdot.common.progress import progress
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

_ARMS, _POINTS_PER_ARM, _SITES = 4, 300, 10
_TURN, _NOISE = 4.0, 0.2
_SOURCE_COUNTS = (3, 6, 9)
_COLOURS = ListedColormap(["#0072b2", "#e69f00", "#009e73", "#cc79a7"])
_INTRO = f"""This page shows whether more sources help CAMDOT to learn curved classes.

{_ARMS} spirals of {_POINTS_PER_ARM} points are split at random into {_SITES} \
sites. One is the target, and CAMDOT uses the best 3, 6 or 9 of the others, with \
means_of = 1. The source-only model is linear. Accuracy is in percent. Each seed \
draws new points and a new split.

The paper gives no formula. Here an arm turns through {_TURN:g} radians from the centre to \
radius 1, with Gaussian noise of {_NOISE} radians on the angle."""


def make_spirals(seed: int) -> tuple[np.ndarray, np.ndarray]:
    arms = np.repeat(range(_ARMS), _POINTS_PER_ARM)
    radii = np.tile(np.linspace(0, 1, _POINTS_PER_ARM), _ARMS)
    noise = np.random.default_rng(seed).normal(0, _NOISE, len(arms))
    angles = 2 * np.pi * arms / _ARMS + _TURN * radii + noise
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), arms


def study(n_sources: int, seed: int, device: str = "auto") -> StudyResult:
    with tempfile.TemporaryDirectory() as folder:
        # As in the paper, the points go up one by one.
        (policy := Path(folder, "policy.toml")).write_text("means_of = 1")
        data = make_spirals(seed)
        return simulate(
            data, split=_SITES, sources=n_sources, policy=policy, seed=seed, device=device
        )


def run(options: ExperimentOptions) -> None:
    seeds = range(1 if options.quick else options.seeds)
    runs = [(count, seed) for count in _SOURCE_COUNTS for seed in seeds]
    studies = {one: study(*one, options.device) for one in progress(runs, "Spiral studies")}
    table = pd.DataFrame(
        {
            "sources": count,
            "seed": seed,
            "accuracy": 100 * result.scores["accuracy"],
            "source_only_accuracy": 100 * result.scores["source_only_accuracy"],
        }
        for (count, seed), result in studies.items()
    )
    summary = table.groupby("sources", as_index=False).agg(
        **{
            "CAMDOT": ("accuracy", "mean"),
            "its worst seed": ("accuracy", "min"),
            "source-only": ("source_only_accuracy", "mean"),
        }
    )
    figure = _draw_regions({count: studies[count, 0] for count in _SOURCE_COUNTS}, *make_spirals(0))
    publish(options.out, "Spirals", _INTRO, table, summary.round(1), {"decision-regions": figure})


def _draw_regions(studies: dict[int, StudyResult], points: np.ndarray, arms: np.ndarray) -> Figure:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    figure.suptitle("Decision regions, and the target's points in the colours of their true arms")
    steps = np.linspace(-1.1, 1.1, 300)
    grid = np.dstack(np.meshgrid(steps, steps))
    colours = {"cmap": _COLOURS, "vmin": -0.5, "vmax": _ARMS - 0.5}
    for axes, (count, result) in zip(figure.subplots(1, 3), studies.items(), strict=True):
        regions = result.model.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
        axes.pcolormesh(steps, steps, regions, alpha=0.3, linewidth=0, **colours)
        rows = result.predictions.ids - 1
        axes.scatter(*points[rows].T, c=arms[rows], s=22, edgecolors="white", **colours)
        wrong = points[rows[result.labels != arms[rows]]]
        axes.scatter(*wrong.T, s=90, facecolors="none", edgecolors="black")
        axes.set(title=f"{count} sources: {result.accuracy:.1%} (errors circled)", aspect="equal")
    return figure
