"""`camdot experiment suites`: CAMDOT beside its own parts, and beside peers that see raw data."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from camdot.client.results.scores import accuracies
from camdot.common.progress import progress
from camdot.simulations.baselines.peers import PEERS, SCALINGS
from camdot.simulations.datasets.suites import SUITES, Sites, read_suite
from camdot.simulations.experiments.ablation import FULL, SOURCE_ONLY, STEPS, ablate
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

_WITHOUT_SKADA = ("pooled logistic regression",)
# The other peers draw no random numbers, so one seed says all.
_SEEDED = ("DANN", "DeepCORAL", "MCC")
_NO_SKADA = "\n\nskada's methods were not run. They need the peers extra, and no --quick."
_HARM = 0.02
_INTRO = """Each site is the target in turn, and the others are its candidate sources. A suite's \
score is the mean accuracy over its targets and seeds, in percent. CAMDOT runs with its defaults \
and never sees the target's labels.

The best peer sees all raw rows, and its method and scaling are picked with the target's labels."""


def run(options: ExperimentOptions) -> None:
    folders = {suite: options.data_path(folder) for suite, (folder, _) in SUITES.items()}
    peers = PEERS if find_spec("skada") and not options.quick else _WITHOUT_SKADA
    seeds = range(options.seeds)
    rows = []
    for suite, folder in folders.items():
        sites = read_suite(suite, folder)
        for target, seed in progress([(t, seed) for t in sites for seed in seeds], suite):
            measured = [
                *_measure_camdot(sites, target, seed, options.device),
                *(m for name in peers for m in _measure_peer(name, sites, target, seed)),
            ]
            rows += [{"suite": suite, "target": target, "seed": seed, **m} for m in measured]
    results = pd.DataFrame(rows)
    note = "" if peers is PEERS else _NO_SKADA
    summary = summarise(results)
    publish(options.out, "Six suites", _INTRO + note, results, summary, {"suites": _draw(summary)})


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    columns = ["accuracy", "balanced_accuracy", "estimate_error", "calibration_error"]
    results = results.assign(estimate_error=(results["estimate"] - results["accuracy"]).abs())
    by_target = results.groupby(["suite", "method", "target"], sort=False)[columns].mean()
    rows = {}
    for suite in results["suite"].unique():
        targets = by_target.loc[suite]
        means = 100 * targets.groupby("method", sort=False).mean()
        peers = means["accuracy"].drop(list(STEPS))
        gains = targets.loc[FULL, "accuracy"] - targets.loc[SOURCE_ONLY, "accuracy"]
        balanced = means["balanced_accuracy"]
        rows[suite] = {
            "best peer": peers.max(),
            **{step: means.loc[step, "accuracy"] for step in STEPS},
            "balanced gain": balanced[FULL] - balanced[SOURCE_ONLY],
            "estimate error": means.loc[FULL, "estimate_error"],
            "calibration error": means.loc[FULL, "calibration_error"],
            "targets harmed": f"{(gains < -_HARM).sum()} of {len(gains)}",
            "which peer": peers.idxmax(),
        }
    return pd.DataFrame.from_dict(rows, orient="index").round(2)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The gap between confidence and accuracy within each tenth of confidence, over all rows."""
    tenths = np.minimum(10 * confidence, 9).astype(int)
    return float(np.abs(np.bincount(tenths, confidence - right)).sum() / len(right))


def _measure_camdot(sites: Sites, target: str, seed: int, device: str) -> Iterator[dict[str, Any]]:
    ablation = ablate(sites, target, seed, device)
    truth = sites[target][1]
    whole = {
        "estimate": ablation.estimate,
        "calibration_error": calibration_error(ablation.confidence, ablation.labels[FULL] == truth),
        "seconds": ablation.seconds,
    }
    for step, labels in ablation.labels.items():
        yield {"method": step, **accuracies(truth, labels), **(whole if step == FULL else {})}


def _measure_peer(name: str, sites: Sites, target: str, seed: int) -> Iterator[dict[str, Any]]:
    if seed and name not in _SEEDED:
        return
    sources = [data for site, data in sites.items() if site != target]
    for scaling in SCALINGS:
        started = time.perf_counter()
        labels = PEERS[name](sources, sites[target][0], seed, scaling)
        yield {
            "method": f"{name}, {scaling}",
            **accuracies(sites[target][1], labels),
            "seconds": time.perf_counter() - started,
        }


def _draw(summary: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    methods = ("best peer", SOURCE_ONLY, FULL)
    for place, (method, colour) in enumerate(
        zip(methods, ("#e69f00", "#999", "#0072b2"), strict=True)
    ):
        positions = np.arange(len(summary)) + 0.27 * (place - 1)
        bars = axes.bar(positions, summary[method], 0.27, label=method, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set_xticks(range(len(summary)), [name.replace(" ", "\n", 1) for name in summary.index])
    axes.set_ylabel("Mean accuracy (%)")
    figure.legend(loc="outside upper center", ncols=len(methods), frameon=False)
    return figure
