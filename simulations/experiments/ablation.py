"""What each part of a study adds: the same study, with one more part switched on."""

import time
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from camdot.api import simulate
from camdot.client.results.study_result import StudyResult
from camdot.server.learning import learner
from camdot.simulations.datasets.suites import Sites

SOURCE_ONLY, FULL = "source only", "+ site experts (CAMDOT)"
STEPS = (SOURCE_ONLY, "+ pseudo-labels", "+ CNN", FULL)


class Ablation(NamedTuple):
    result: StudyResult
    seconds: float
    # The target's probabilities after each of `STEPS`.
    probabilities: dict[str, np.ndarray]


def ablate(sites: Sites, target: str, seed: int, device: str) -> Ablation:
    """The target's labels are not given to the studies."""
    rows = sites[target][0]
    study = partial(simulate, {**sites, target: rows}, target, seed=seed, device=device)
    started = time.perf_counter()
    result = study()
    seconds = time.perf_counter() - started
    with patch.object(learner, "train_scnn", partial(learner.train_scnn, convolutional=False)):
        linear = study()
    alone = (
        r.model.model_copy(update={"panel": None}).predict_proba(rows) for r in (linear, result)
    )
    steps = result.source_only.probabilities, *alone, result.predictions.probabilities
    return Ablation(result, seconds, dict(zip(STEPS, steps, strict=True)))
