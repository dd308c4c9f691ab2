"""One Office-Caltech task: CAMDOT's study, and the comparators on the rows of its space."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from camdot.client.results.study_result import StudyResult
from camdot.simulations.baselines.kernel_methods import adaptive_svm, mtl_bdi, multi_kmm
from camdot.simulations.baselines.paper_scnn import paper_scnn
from camdot.simulations.datasets.suites import Sites, reduce_site

CAMDOT, SOURCE_ONLY, PAPER_SCNN = "CAMDOT", "source-only", "S-CNN"
METHODS = (CAMDOT, SOURCE_ONLY, PAPER_SCNN, "A-SVM", "Multi-KMM", "MTL-BDI")
LABELS_PER_CLASS = 3


class Task(NamedTuple):
    # A letter for each site.
    sources: str
    target: str

    def __str__(self) -> str:
        return f"{self.sources}→{self.target}"


PAPER_TASKS = (
    *(Task(sources, "A") for sources in ("CWD", "CW", "C", "D")),
    *(Task(sources, "C") for sources in ("AWD", "AW", "A", "D")),
)
LEAVE_ONE_OUT = (Task("CWD", "A"), Task("AWD", "C"), Task("ACW", "D"), Task("ACD", "W"))
PAIRS = tuple(Task(source, task.target) for task in LEAVE_ONE_OUT for source in task.sources)


def score_methods(
    task: Task,
    sites: Sites,
    study: StudyResult,
    methods: Collection[str],
    iterations: int,
    device: torch.device,
) -> Iterator[dict[str, Any]]:
    """Each method's accuracy and mean one-against-the-rest ROC AUC, in percent."""
    space, seed = study.model.space, study.study.settings.seed
    reduced = (reduce_site(space, sites[letter]) for letter in task.sources + task.target)
    *sources, (target, truth) = ((rows.astype(np.float64), classes) for rows, classes, _ in reduced)
    given = _some_of_each_class(truth, seed)
    scorers = {
        CAMDOT: lambda: study.predictions.probabilities,
        SOURCE_ONLY: lambda: study.source_only.probabilities,
        PAPER_SCNN: lambda: paper_scnn(sources, target, iterations, seed, device),
        "A-SVM": lambda: adaptive_svm(sources, target, given, truth[given]),
        "Multi-KMM": lambda: multi_kmm(sources, target),
        "MTL-BDI": lambda: mtl_bdi(sources, target),
    }
    for method in methods:
        told = given if method == "A-SVM" else given[:0]
        scores, classes = (np.delete(values, told, 0) for values in (scorers[method](), truth))
        yield {
            "method": method,
            "target_labels": len(told),
            "accuracy": 100 * np.mean(scores.argmax(axis=1) == classes),
            "auc": 100 * roc_auc_score(np.eye(scores.shape[1])[classes], scores),
        }


def _some_of_each_class(classes: np.ndarray, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(classes))
    return np.concatenate(
        [order[classes[order] == number][:LABELS_PER_CLASS] for number in np.unique(classes)]
    )
