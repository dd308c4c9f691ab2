"""`camdot experiment privacy`: accuracy against epsilon, with every source private."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from camdot.api import simulate
from camdot.common.errors import StudyError
from camdot.common.progress import progress
from camdot.simulations.baselines.peers import Predicted
from camdot.simulations.datasets.suites import SUITES, Sites, read_suite
from camdot.simulations.experiments.suites import measure_predictions
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

_EPSILONS = (0.5, 1, 2, 4, 8)
_INTRO = """This page shows what differential privacy costs in accuracy.

Each site is the target in turn, and all the others are private sources, with delta 1e-6. Figures \
are means over targets and repeats, in percent. The noise takes no seed, so they vary a little. A \
study that stops, as its sources are too noisy, counts in *stopped* and in nothing else."""


def run(options: ExperimentOptions) -> None:
    rows = []
    for suite in options.chosen_parts(SUITES):
        sites = read_suite(suite, options.data_path(SUITES[suite][0]))
        runs = [(e, t, seed) for e in _EPSILONS for t in sites for seed in range(options.seeds)]
        for epsilon, target, seed in progress(runs, suite):
            figures = measure_private(sites, target, epsilon, seed=seed, device=options.device)
            rows.append({"suite": suite, "epsilon": epsilon, "target": target, **figures})
    results = pd.DataFrame(rows)
    means = results.drop(columns="target").groupby(["suite", "epsilon"], sort=False).mean()
    publish(options.out, "Differential privacy", _INTRO, results, (100 * means).round(1), {})


def measure_private(sites: Sites, target: str, epsilon: float, **options: Any) -> dict[str, float]:
    rows, truth = sites[target]
    # A private source does not guess which columns are free text.
    text = "text" if "text" in getattr(rows, "columns", ()) else None
    with tempfile.TemporaryDirectory() as folder:
        (policy := Path(folder, "policy.toml")).write_text(f"epsilon = {epsilon}")
        policies = {site: policy for site in sites if site != target}
        try:
            result = simulate(
                {**sites, target: rows}, target, policy=policies, text=text, **options
            )
        except StudyError:
            return {"stopped": 1}
    predicted = Predicted(result.model.classes_, result.predictions.probabilities)
    figures, estimate = measure_predictions(predicted, truth), result.estimate
    return {
        **{name: figures[name] for name in ("accuracy", "auc", "brier")},
        "in interval": float(estimate.low <= figures["accuracy"] <= estimate.high),
        "stopped": 0,
    }
