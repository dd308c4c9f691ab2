"""The two heads in whole studies on Office-Caltech's DINOv2 features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from camdot.api import simulate
from camdot.common.progress import progress
from camdot.simulations.datasets.suites import SUITES, load_suite
from camdot.simulations.options import ExperimentOptions

_SUITE = "Office-Caltech DINOv2"
_KNOWN_CLASSES = 6
_ODD_SHARE = 0.05
_Site = tuple[np.ndarray, np.ndarray]


def measure(strange: np.ndarray, scores: np.ndarray, flags: np.ndarray | None = None) -> dict:
    """In percent. A higher score is stranger."""
    figures = {"auc": 100 * roc_auc_score(strange, scores)}
    if flags is not None:
        figures["false_alarms"] = 100 * flags[~strange].mean()
        figures["caught"] = 100 * flags[strange].mean()
    return figures


def _studies(
    options: ExperimentOptions,
) -> Iterator[tuple[int, str, dict[str, _Site], np.ndarray, np.ndarray]]:
    """The seed, the target, its sources with 6 classes, its rows, and which are of the other 4."""
    options.data_path(SUITES[_SUITE][0])
    assert options.data is not None
    sites = load_suite(_SUITE, options.data)
    classes = np.unique(np.concatenate([labels for _, labels in sites.values()]))
    tasks = [(seed, target) for seed in range(options.seeds) for target in sites]
    for seed, target in progress(tasks[:1] if options.quick else tasks, "Studies"):
        known = np.random.default_rng(seed).permutation(classes)[:_KNOWN_CLASSES]
        sources = {
            site: (np.asarray(rows)[np.isin(labels, known)], labels[np.isin(labels, known)])
            for site, (rows, labels) in sites.items()
            if site != target
        }
        rows, labels = sites[target]
        yield seed, target, sources, np.asarray(rows), ~np.isin(labels, known)


def open_set_studies(options: ExperimentOptions) -> Iterator[dict[str, Any]]:
    for seed, target, sources, rows, unknown in _studies(options):
        task = {"task": "Office-Caltech study", "target": target, "seed": seed}
        pooled = [np.concatenate(parts) for parts in zip(*sources.values(), strict=True)]
        softmax = make_pipeline(Normalizer(), LogisticRegression(C=10)).fit(*pooled)
        yield {**task, "method": "Softmax", **measure(unknown, -softmax.predict_proba(rows).max(1))}
        heads = simulate(
            {**sources, target: rows}, target, head="open-set", seed=seed, device=options.device
        ).predictions.heads
        figures = measure(unknown, heads["unknown_score"], heads["is_unknown"])
        yield {**task, "method": "--head open-set", **figures}


def anomaly_studies(options: ExperimentOptions) -> Iterator[dict[str, Any]]:
    for seed, target, sources, all_rows, other in _studies(options):
        random = np.random.default_rng(seed)
        usual, odd = (random.permutation(all_rows[mask]) for mask in (~other, other))
        clean, rest = np.array_split(usual, 2)
        for task, normal, ordinary in (("own rows", None, usual), ("--normal", clean, rest)):
            n_odd = round(len(ordinary) * _ODD_SHARE / (1 - _ODD_SHARE))
            rows = np.concatenate([ordinary, odd[:n_odd]])
            strange = np.arange(len(rows)) >= len(ordinary)
            heads = simulate(
                {**sources, target: rows},
                target,
                head="anomaly",
                normal=normal,
                seed=seed,
                device=options.device,
            ).predictions.heads
            forest = IsolationForest(random_state=seed).fit(rows if normal is None else normal)
            for method, figures in {
                "--head anomaly": measure(strange, heads["anomaly_score"], heads["is_anomaly"]),
                "Isolation forest": measure(strange, -forest.score_samples(rows)),
            }.items():
                names = {"task": f"Office-Caltech study, {task}", "method": method}
                yield {**names, "target": target, "seed": seed, **figures}
