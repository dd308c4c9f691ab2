"""`camdot experiment open-set`: telling unknown classes from known ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from camdot.common.progress import progress
from camdot.estimators.openmax import CROSR, OpenMax
from camdot.simulations.datasets.mnist import Digits, draw_extremes, load_mnist
from camdot.simulations.experiments.head_studies import measure, open_set_studies
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

_SPLITS = 5
_UNKNOWN = -1
_INTRO = """This page shows how well each method notices rows of a class that it was never \
taught. Higher figures are better.

MNIST 6 + 4: six random digits are known and the other four are not, over five \
splits. Published AUROCs: softmax 97.8, OpenMax 98.1, CROSR 99.1.

Omniglot, noisy MNIST and noise: all ten digits are known, and the test digits are mixed with as \
many outliers (Omniglot has only 2,720). Noise is uniform; noisy MNIST is a digit laid over it. \
Macro F1 is over the ten digits and "unknown". Softmax calls a row unknown when no class reaches \
one half; OpenMax and CROSR use their thresholds, for a false-alarm rate of 1%.

Office-Caltech: a whole study on DINOv2 features, each site the target in turn, whose sources \
hold six of the ten classes. The stated false-alarm rate is 5%.

All figures are in percent. Data: LeCun et al. (1998), Lake et al. (2015), Saenko et al. (2010), \
Griffin et al. (2007), Gong et al. (2012)."""


def _fit(train: Digits, seed: int, options: ExperimentOptions) -> tuple[OpenMax, CROSR]:
    """Softmax and OpenMax share one network: CROSR's, without the reconstruction."""
    settings: dict[str, Any] = {
        "epochs": 3 if options.quick else None,
        "false_alarm_rate": 0.01,
        "device": options.device,
        "random_state": seed,
    }
    return OpenMax(**settings).fit(*train), CROSR(**settings).fit(*train)


def _verdicts(
    openmax: OpenMax, crosr: CROSR, pictures: np.ndarray
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each method's strangeness scores, and its labels, of which some are `_UNKNOWN`."""
    confidence = openmax.predict_proba(pictures).max(1)
    verdicts = {
        "Softmax": (-confidence, np.where(confidence < 0.5, _UNKNOWN, openmax.predict(pictures)))
    }
    for model in (openmax, crosr):
        scores = model.score_samples(pictures)
        labels = np.where(scores < model.offset_, _UNKNOWN, model.predict(pictures))
        verdicts[type(model).__name__] = -scores, labels
    return verdicts


def _results(
    task: str, seed: int, truth: np.ndarray, verdicts: dict[str, tuple[np.ndarray, np.ndarray]]
) -> Iterator[dict[str, Any]]:
    for method, (scores, labels) in verdicts.items():
        figures = measure(truth == _UNKNOWN, scores, labels == _UNKNOWN)
        f1 = 100 * f1_score(truth, labels, average="macro")
        yield {"task": task, "method": method, "seed": seed, **figures, "macro_f1": f1}


def run(options: ExperimentOptions) -> None:
    train, test = load_mnist(options)
    with np.load(options.data_path("one-class/omniglot.npz")) as stored:
        omniglot = stored["X"][: len(test.labels)] / np.float32(255)
    results = list(open_set_studies(options))

    extremes = {}
    for seed in progress(range(1 if options.quick else _SPLITS), "MNIST splits"):
        known = np.sort(np.random.default_rng(seed).permutation(10)[:6])
        verdicts = _verdicts(*_fit(train.only(known), seed, options), test.pictures)
        truth = np.where(np.isin(test.labels, known), test.labels, _UNKNOWN)
        results += _results("MNIST 6 + 4", seed, truth, verdicts)
        extremes[f"known: {' '.join(map(str, known))}"] = test.pictures, -verdicts["CROSR"][0]

    models = _fit(train, 0, options)
    noise = np.random.default_rng(0).random(test.pictures.shape, np.float32)
    outliers = {
        "Omniglot": omniglot,
        "Noisy MNIST": np.maximum(test.pictures, noise),
        "Noise": noise,
    }
    for task, pictures in outliers.items():
        truth = np.concatenate([test.labels, np.full(len(pictures), _UNKNOWN)])
        verdicts = _verdicts(*models, np.concatenate([test.pictures, pictures]))
        results += _results(task, 0, truth, verdicts)

    table = pd.DataFrame(results)
    columns = ["auc", "macro_f1", "false_alarms", "caught"]
    summary = table.groupby(["task", "method"], sort=False)[columns].mean().round(1)
    figure = draw_extremes(extremes, "All test digits, as CROSR ranks them")
    publish(options.out, "Open-set recognition", _INTRO, table, summary, {"extremes": figure})
