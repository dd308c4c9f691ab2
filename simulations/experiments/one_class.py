"""`camdot experiment one-class`: each MNIST digit in turn is normal, and the rest are not."""

import contextlib
import importlib.util
import io
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM

from camdot.common.progress import progress
from camdot.estimators.autoencoder import AutoencoderDetector
from camdot.estimators.deep_svdd import DeepSVDD
from camdot.simulations.datasets.mnist import draw_extremes, load_mnist
from camdot.simulations.experiments.head_studies import anomaly_studies, measure
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

_DEFAULT = "DeepSVDD()"
# PyOD is slow, and runs on an easy digit and two hard ones.
_PYOD_DIGITS = (0, 5, 8)
_INTRO = """This page shows how well each detector tells odd pictures from the normal ones \
that it learnt from. An AUC of 100 is perfect, and 50 is chance.

Each method learns from the training pictures of one digit, and ranks all the test \
pictures. AUC is in percent. "Rows" are the pictures flattened to 784 columns. False alarms are \
the percentage of normal test pictures that are flagged, at a stated rate of 5. Fit times are \
CPU seconds.

Ruff et al. (2018) report 94.8 for the one-class objective and 93.5 for the soft boundary. \
PyOD runs with its defaults, if it is installed, on digits 0, 5 and 8.

Office-Caltech: a whole study on DINOv2 features, each site the target in turn, with 5% of its \
rows from four classes that it otherwise lacks. For --normal, half of its usual rows are the clean \
ones.

Data: LeCun et al. (1998), Saenko et al. (2010), Griffin et al. (2007), Gong et al. (2012)."""


class _NearestNeighbour:
    def fit(self, rows: np.ndarray) -> None:
        self.rows = rows

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        return -pairwise_distances_argmin_min(rows, self.rows)[1]


class _KernelDensity:
    """Gaussian, with the bandwidth that held-out rows find likeliest.

    scikit-learn's searches a tree, which in this many dimensions takes minutes.
    """

    def fit(self, rows: np.ndarray) -> None:
        self.pca = PCA(0.95).fit(rows)
        self.rows = self.pca.transform(rows)
        held_out, rest = np.split(self.rows, [len(rows) // 10])
        self.bandwidth = max(
            2 ** np.arange(-3, 3, 0.5), key=lambda h: self._log_density(held_out, rest, h).mean()
        )

    @staticmethod
    def _log_density(rows: np.ndarray, centres: np.ndarray, bandwidth: float) -> np.ndarray:
        exponents = euclidean_distances(rows, centres, squared=True) / np.float32(-2 * bandwidth**2)
        return logsumexp(exponents, axis=1) - rows.shape[1] * np.log(bandwidth)

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        return self._log_density(self.pca.transform(rows), self.rows, self.bandwidth)


class _PyodDeepSVDD:
    def __init__(self, seed: int, quick: bool) -> None:
        from pyod.models.deep_svdd import DeepSVDD as Peer

        self.peer = Peer(n_features=784, random_state=seed, **({"epochs": 5} if quick else {}))

    def fit(self, rows: np.ndarray) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self.peer.fit(rows)

    def score_samples(self, rows: np.ndarray) -> np.ndarray:
        return -self.peer.decision_function(rows)


def _methods(digit: int, seed: int, options: ExperimentOptions) -> Iterator[tuple[str, Any, bool]]:
    """Each method's name, an unfitted model, and whether it takes pictures."""
    ours: dict[str, Any] = {"random_state": seed, "device": options.device}
    short: dict[str, Any] = {"epochs": 10} if options.quick else {}
    yield _DEFAULT, DeepSVDD(**ours), True
    yield f"{_DEFAULT}, rows", DeepSVDD(**ours), False
    for objective in ("one-class", "soft-boundary"):
        paper = DeepSVDD(network="paper", objective=objective, **ours, **short)
        paper.set_params(pretrain_epochs=short.get("epochs"))
        yield f"DeepSVDD, paper's network, {objective}", paper, True
    yield "AutoencoderDetector()", AutoencoderDetector(**ours, **short), True
    yield "Nearest neighbour", _NearestNeighbour(), False
    yield "PCA, one-class SVM", make_pipeline(PCA(0.95), OneClassSVM(nu=0.1)), False
    yield "PCA, kernel density", _KernelDensity(), False
    forest = IsolationForest(random_state=seed)
    yield "PCA, isolation forest", make_pipeline(PCA(0.95), forest), False
    if digit in _PYOD_DIGITS and importlib.util.find_spec("pyod"):
        yield "PyOD DeepSVDD, rows", _PyodDeepSVDD(seed, options.quick), False


def run(options: ExperimentOptions) -> None:
    train, test = load_mnist(options)
    digits, seeds = ((0, 5), 1) if options.quick else (range(10), options.seeds)
    results, extremes = list(anomaly_studies(options)), {}
    tasks = [(digit, seed) for digit in digits for seed in range(seeds)]
    for digit, seed in progress(tasks, "One-class tasks"):
        normal = test.labels == digit
        for name, model, takes_pictures in _methods(digit, seed, options):
            shape = (-1, 28, 28) if takes_pictures else (-1, 784)
            started = time.process_time()
            model.fit(train.only(digit).pictures.reshape(shape))
            seconds = time.process_time() - started
            scores = model.score_samples(test.pictures.reshape(shape))
            flags = scores < model.offset_ if hasattr(model, "false_alarm_rate") else None
            names = {"task": "MNIST", "method": name, "target": str(digit), "seed": seed}
            results.append({**names, **measure(~normal, -scores, flags), "fit_seconds": seconds})
            if name == _DEFAULT:
                extremes[str(digit)] = test.pictures[normal], scores[normal]

    table = pd.DataFrame(results)
    figure = draw_extremes(extremes, f"Test pictures of the normal digit, as {_DEFAULT} ranks them")
    publish(
        options.out, "Anomaly detection", _INTRO, table, _summarise(table), {"extremes": figure}
    )


def _summarise(table: pd.DataFrame) -> pd.DataFrame:
    names = ["task", "method"]
    means = table.groupby(names, sort=False)[
        ["auc", "false_alarms", "caught", "fit_seconds"]
    ].mean()
    by_digit = table[table.task == "MNIST"].pivot_table("auc", names, "target")
    return means.join(by_digit).round(1)
