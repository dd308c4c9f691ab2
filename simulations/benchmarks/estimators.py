"""The estimators beside other libraries', and the GPU beside the CPU."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from torch.overrides import TorchFunctionMode

import camdot
from camdot.simulations.baselines.peers import mcc
from camdot.simulations.benchmarks.measure import Comparison, Cost, timed
from camdot.simulations.datasets.synthetic import TARGET, Sample, make_site, make_sites
from camdot.simulations.options import ExperimentOptions

_WIDTH = 64
_KNOWN_CLASSES = 6


def estimators(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    if not (find_spec("pyod") and find_spec("skada")):
        yield Comparison("The estimators", note='their peers need the "peers" extra')
        return
    from pyod.models.auto_encoder import AutoEncoder
    from pyod.models.deep_svdd import DeepSVDD

    settings: dict[str, Any] = {"device": options.device, "random_state": 0}
    network = MLPClassifier(256, max_iter=50, random_state=0)
    for n_rows in (200, 1000) if options.quick else (200, 1000, 10_000):
        pairs = {
            "DeepSVDD": ("PyOD DeepSVDD", DeepSVDD(_WIDTH, random_state=0)),
            "AutoencoderDetector": ("PyOD AutoEncoder", AutoEncoder(verbose=0)),
            "OpenMax": ("MLPClassifier's confidence", network),
            "CROSR": ("MLPClassifier's confidence", network),
        }
        comparisons = [
            _detectors(name, getattr(camdot, name)(**settings), *pair, n_rows)
            for name, pair in pairs.items()
        ]
        comparisons.append(_classifiers(camdot.SCNNClassifier(**settings), n_rows))
        # The smallest size only warms both sides up.
        if n_rows > 200:
            yield from comparisons


def _detectors(name: str, ours: Any, peer: str, theirs: Any, n_rows: int) -> Comparison:
    rows, labels = make_site(0, 2 * n_rows, _WIDTH)
    known = labels < _KNOWN_CLASSES
    training = np.flatnonzero(known)[:n_rows]
    test = np.setdiff1d(np.arange(training[-1], len(rows)), training)

    def fit_and_score(model: Any) -> float:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            model.fit(rows[training], *([] if "PyOD" in peer else [labels[training]]))
        if model is ours:
            normality = model.score_samples(rows[test])
        elif "PyOD" in peer:
            normality = -model.decision_function(rows[test])
        else:
            normality = model.predict_proba(rows[test]).max(axis=1)
        return float(roc_auc_score(known[test], normality))

    our, their = timed(fit_and_score, ours), timed(fit_and_score, theirs)
    note = f"AUC {our.value:.1%} against {their.value:.1%}"
    return Comparison(f"{name}, {n_rows:,} rows", "s", our.seconds, peer, their.seconds, note=note)


def _classifiers(ours: Any, n_rows: int) -> Comparison:
    source, (target, truth) = (make_site(number, n_rows, _WIDTH) for number in (1, 0))
    our = timed(_adapt, ours, source, target)
    their = timed(mcc, [source], target, 0)
    right = [np.mean(labels == truth) for labels in (our.value, their.value.labels)]
    note = "accuracy {:.1%} against {:.1%}".format(*right)
    work = f"SCNNClassifier, {n_rows:,} rows"
    return Comparison(work, "s", our.seconds, "skada MCC", their.seconds, note=note)


def _adapt(model: Any, source: Sample, target: np.ndarray) -> np.ndarray:
    return model.fit(*source, X_target=target).predict(target)


def gpu(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    sites = make_sites(4, 2000, 128) if options.quick else make_sites(10, 50_000, 512)
    yield _outside_torch(sites)
    work = "S-CNN and both heads on a GPU"
    if not torch.cuda.is_available():
        yield Comparison(work, note="this machine has no GPU")
        return
    ours, theirs = (train_and_predict(sites, device) for device in ("cuda", "cpu"))
    note = f"accuracy {ours.value:.1%} against {theirs.value:.1%}"
    yield Comparison(work, "s", ours.seconds, "the CPU", theirs.seconds, 1 / 10, note=note)


class _TorchClock(TorchFunctionMode):
    """Adds up the time that this thread spends inside torch's operations."""

    seconds = 0.0

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        cost = timed(function, *arguments, **keywords or {})
        self.seconds += cost.seconds
        return cost.value


def _outside_torch(sites: dict[str, Sample]) -> Comparison:
    camdot.simulate(make_sites(3, 300, 8), TARGET, device="cpu")
    with _TorchClock() as clock:
        result = camdot.simulate(sites, TARGET, device="cpu")
    whole = result.to_dict()["stages"]["train"]["seconds"]
    work = "A large study's training that cannot run on a GPU"
    return Comparison(work, "s", whole - clock.seconds, "all its training", whole, 0.1, 0.05)


def train_and_predict(sites: dict[str, Sample], device: str) -> Cost:
    """The time of the two stages that can use a GPU, after a warm-up, and the accuracy."""
    study = partial(camdot.simulate, target=TARGET, head=["anomaly", "open-set"], device=device)
    study(make_sites(3, 300, 8))
    result = study(sites).to_dict()
    seconds = sum(result["stages"][stage]["seconds"] for stage in ("train", "predict"))
    return Cost(seconds, value=result["accuracy"])
