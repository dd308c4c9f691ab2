"""What each part of a study adds: the same reduced rows, with one more part switched on."""

import time
from typing import NamedTuple

import numpy as np

from camdot.api import simulate
from camdot.client.data.reading import read
from camdot.common.devices import resolve_device
from camdot.common.models.classifier import Classifier
from camdot.common.seeds import random_stream
from camdot.common.threads import one_blas_thread
from camdot.server.delimitation.selection import trusted_rows
from camdot.server.learning.learner import learn
from camdot.server.learning.softmax import fit_source_only
from camdot.server.learning.state import Learning
from camdot.server.rows import Labelled
from camdot.simulations.datasets.suites import Sites, reduce_site

SOURCE_ONLY, FULL = "source only", "+ CNN (CAMDOT)"
STEPS = (SOURCE_ONLY, "+ delimitation", "+ pseudo-labels", FULL)


class Ablation(NamedTuple):
    # The target's predicted labels after each of `STEPS`.
    labels: dict[str, np.ndarray]
    confidence: np.ndarray
    estimate: float
    seconds: float


@one_blas_thread()
def ablate(sites: Sites, target: str, seed: int, device: str) -> Ablation:
    """The first and last steps are a real study's. The target's labels are not given to it."""
    started = time.perf_counter()
    result = simulate({**sites, target: sites[target][0]}, target, seed=seed, device=device)
    seconds = time.perf_counter() - started
    space, n_classes = result.model.space, len(result.model.classes)

    def reduced(site: str) -> Labelled:
        whole = reduce_site(space, sites[site])
        return whole.take(random_stream(seed, site).permutation(len(whole.rows)))

    kept = [source for source in result.outcome.sources if source.selected]
    selected = [trusted_rows(reduced(source.site), source) for source in kept]
    delimited, weights = fit_source_only(selected, n_classes), [source.weight for source in kept]
    given = selected, weights, reduced(target).rows, n_classes, delimited
    linear = learn(Learning(*given, seed, resolve_device(device), convolutional=False))
    between: list[Classifier] = [delimited.classifier, linear.classifier]
    steps = [result.source_only, *result.model.predict_with(between, read(sites[target][0]))]
    labels = [predictions.labels for predictions in (*steps, result.predictions)]
    by_step = dict(zip(STEPS, labels, strict=True))
    return Ablation(by_step, result.confidence, result.estimated_accuracy, seconds)
