"""`camdot experiment suites`: CAMDOT beside its own parts, and beside peers that see raw data."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from camdot.client.results.scores import accuracies
from camdot.client.results.study_result import StudyResult
from camdot.common.progress import progress
from camdot.common.protocol.limits import WIDE
from camdot.simulations.baselines.peers import PEERS, REGRESSION, SCALINGS, TREES, Predicted
from camdot.simulations.datasets.suites import SUITES, Sites, read_suite
from camdot.simulations.experiments.ablation import FULL, SOURCE_ONLY, STEPS, ablate
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

# The other peers draw no random numbers that matter, so one seed says all.
_SEEDED = ("DANN", "DeepCORAL", "MCC")
_NO_SKADA = """

skada's methods were not run, nor trees on wide data. They need the peers extra, and no --quick."""
_HARM = 0.02
_LABELS = 50
_REFINING = ("before refining", "refined")
_FIGURES = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "auc": "AUC", "brier": "Brier"}
_INTRO = """This page shows whether CAMDOT, with no raw row shared, is as accurate as methods \
that pool all the data, and what each of its parts adds.

Each site is the target in turn, and the others are its candidate sources. A suite's \
figures are means over its targets and seeds, in percent. CAMDOT runs with its defaults and never \
sees the target's labels. A lower Brier score means better probabilities.

The peers see all raw rows. The best one and its scaling are picked with the target's labels.

Only *refined* is given labels: those of the first 50 rows of to-label.csv. It and \
*before refining* are accuracies on the other rows."""


def run(options: ExperimentOptions) -> None:
    folders = {suite: options.data_path(SUITES[suite][0]) for suite in options.chosen_parts(SUITES)}
    is_full, rows = find_spec("skada") and not options.quick, []
    for suite, folder in folders.items():
        sites = read_suite(suite, folder)
        is_wide = next(iter(sites.values()))[0].shape[1] >= WIDE
        peers = list(PEERS) if is_full else [REGRESSION] if is_wide else [REGRESSION, TREES]
        for target, seed in progress([(t, s) for t in sites for s in range(options.seeds)], suite):
            measured = [
                *_measure_camdot(sites, target, seed, options.device),
                *(m for name in peers for m in _measure_peer(name, sites, target, seed)),
            ]
            rows += [{"suite": suite, "target": target, "seed": seed, **m} for m in measured]
    results, intro = pd.DataFrame(rows), _INTRO + ("" if is_full else _NO_SKADA)
    summary = summarise(results)
    publish(options.out, "Suites", intro, results, summary, {"suites": _draw(summary)})


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    columns = [*_FIGURES, "estimate_error", "calibration_error", *_REFINING]
    results = results.assign(estimate_error=(results["estimate"] - results["accuracy"]).abs())
    by_target = results.groupby(["suite", "method", "target"], sort=False)[columns].mean()
    rows = {}
    for suite in results["suite"].unique():
        targets = by_target.loc[suite]
        means = 100 * targets.groupby("method", sort=False).mean()
        best = means["accuracy"].drop(list(STEPS)).idxmax()
        gains = targets.loc[FULL, "accuracy"] - targets.loc[SOURCE_ONLY, "accuracy"]
        shown = {step: step for step in STEPS} | {f"best peer: {best}": best}
        shown |= {m: m for m in (f"{REGRESSION}, {SCALINGS[0]}", TREES) if m in means.index}
        for name, method in shown.items():
            rows[suite, name] = {title: means.loc[method, key] for key, title in _FIGURES.items()}
            rows[suite, name]["calibration error"] = means.loc[method, "calibration_error"]
        rows[suite, FULL]["estimate error"] = means.loc[FULL, "estimate_error"]
        rows[suite, FULL] |= {name: means.loc[FULL, name] for name in _REFINING}
        rows[suite, FULL]["targets harmed"] = f"{(gains < -_HARM).sum()} of {len(gains)}"
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows)).round(2)


def measure_predictions(predicted: Predicted, truth: np.ndarray) -> dict[str, float]:
    """The Brier score and the calibration error are halved sums over classes, so that for two
    classes they are those of either. AUC is the mean over classes, each against the rest."""
    probabilities, members = predicted.probabilities, truth[:, None] == predicted.classes
    mixed = members.any(axis=0) & ~members.all(axis=0)
    # In each tenth of a class's probability: the gap between that and how often it is the class.
    tenths = np.minimum(10 * probabilities, 9).astype(int) + 10 * np.arange(members.shape[1])
    gaps = np.bincount(tenths.ravel(), (probabilities - members).ravel())
    return {
        **accuracies(truth, predicted.labels),
        "auc": float(
            np.mean(
                [roc_auc_score(members[:, c], probabilities[:, c]) for c in np.flatnonzero(mixed)]
            )
        ),
        "brier": float(((probabilities - members) ** 2).sum() / 2 / len(truth)),
        "calibration_error": float(np.abs(gaps).sum() / 2 / len(truth)),
    }


def _measure_camdot(sites: Sites, target: str, seed: int, device: str) -> Iterator[dict[str, Any]]:
    result, seconds, by_step = ablate(sites, target, seed, device)
    whole = {
        "estimate": result.estimated_accuracy,
        "estimate_low": result.estimate.low,
        "estimate_high": result.estimate.high,
        "seconds": seconds,
        **_measure_refining(result, *sites[target]),
    }
    for step, probabilities in by_step.items():
        figures = measure_predictions(
            Predicted(result.model.classes_, probabilities), sites[target][1]
        )
        yield {"method": step, **figures, **(whole if step == FULL else {})}


def _measure_refining(result: StudyResult, rows: Any, truth: np.ndarray) -> dict[str, float]:
    """With the first rows of to-label.csv labelled, and scored on the others."""
    labelled = result.to_label[:_LABELS]
    refined = result.model.refine(
        rows, {result.predictions.ids[row]: truth[row] for row in labelled}
    )
    return {
        name: float(np.delete(scored.labels == truth, labelled).mean())
        for name, scored in zip(_REFINING, (result, refined), strict=True)
    }


def _measure_peer(name: str, sites: Sites, target: str, seed: int) -> Iterator[dict[str, Any]]:
    if seed and name not in _SEEDED:
        return
    sources = [data for site, data in sites.items() if site != target]
    # A table's columns have units of their own, so its rows have no length.
    is_table = isinstance(sites[target][0], pd.DataFrame) and sites[target][0].shape[1] > 1
    for scaling in (None,) if name == TREES else SCALINGS[:1] if is_table else SCALINGS:
        started = time.perf_counter()
        predicted = PEERS[name](sources, sites[target][0], seed, scaling)
        yield {
            "method": f"{name}, {scaling}" if scaling else name,
            "seconds": time.perf_counter() - started,
            **measure_predictions(predicted, sites[target][1]),
        }


def _draw(summary: pd.DataFrame) -> Figure:
    accuracy = summary["accuracy"].rename(lambda name: name.partition(":")[0], level=1)
    suites = accuracy.index.unique(0)
    figure = Figure(figsize=(9, 1 + 0.55 * len(suites)), layout="constrained")
    axes = figure.subplots()
    colours = {"best peer": "#e69f00", SOURCE_ONLY: "#999", FULL: "#0072b2"}
    for place, (method, colour) in enumerate(colours.items()):
        positions = np.arange(len(suites)) + 0.27 * (place - 1)
        bars = axes.barh(positions, accuracy.xs(method, level=1), 0.27, label=method, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set_yticks(range(len(suites)), suites)
    axes.set_xlabel("Mean accuracy (%)")
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(colours), frameon=False)
    return figure
