"""Training the target's classifier from the selected sources."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from camdot.common.classifier import Classifier
from camdot.common.heads.stored import OpenSetHead
from camdot.common.outcome import Choice, Estimate
from camdot.common.settings import StudySettings
from camdot.server.open_set import fit_open_set_head
from camdot.server.rows import Labelled, pool


class Trained(NamedTuple):
    classifier: Classifier
    source_only: Classifier
    open_set: OpenSetHead | None
    choices: tuple[Choice, ...]
    estimate: Estimate


def train(
    sources: Mapping[str, Labelled],
    weights: Mapping[str, float],
    target: np.ndarray,
    n_classes: int,
    settings: StudySettings,
    device: torch.device,
) -> Trained:
    selected = [sources[site] for site in weights]
    open_set = None
    if "open-set" in settings.head:
        open_set = fit_open_set_head(
            selected,
            target,
            n_classes,
            false_alarm_rate=settings.false_alarm_rate,
            seed=settings.seed,
            device=device,
        )
    classifier = _fit(pool(selected), n_classes)
    confidence = float(classifier.probabilities(target).max(axis=1).mean())
    estimate = Estimate(accuracy=confidence, low=0, high=1)
    return Trained(classifier, _fit(pool(sources.values()), n_classes), open_set, (), estimate)


def _fit(source: Labelled, n_classes: int) -> Classifier:
    model = LogisticRegression(C=10, max_iter=500).fit(*source)
    weights, bias = np.zeros((source.rows.shape[1], n_classes)), np.full(n_classes, -50.0)
    bias[model.classes_] = 0
    fitted = model.classes_[-len(model.coef_) :]
    weights[:, fitted], bias[fitted] = model.coef_.T, model.intercept_
    return Classifier(weights=weights, bias=bias)
