"""What the report says about a study, without the target's labels."""

from typing import NamedTuple

import numpy as np

from camdot.client.results.findings import Findings
from camdot.client.results.predictions import Predictions

_ROWS_SHOWN = 15
_HEADS = {
    "anomaly": ("Unusual rows", "unlike this site's usual rows"),
    "unknown": ("Unknown classes", "likely to belong to none of the known classes"),
}


class Row(NamedTuple):
    id: str
    label: str
    confidence: float
    runner_up: str
    runner_up_confidence: float


class Flagged(NamedTuple):
    title: str
    meaning: str
    n_rows: int
    strangest: list[tuple[Row, float]]


class ClassLine(NamedTuple):
    name: str
    n_rows: int
    share: float
    recall: float
    precision: float


def class_lines(result: Findings) -> list[ClassLine]:
    """Largest first, with the estimated recall and precision."""
    names, numbers = result.model.classes, result.predictions.class_numbers
    counts, figures = (
        np.bincount(numbers + 1, minlength=len(names) + 1)[1:],
        result.estimated.classes,
    )
    return [
        ClassLine(
            names[c], counts[c], counts[c] / len(numbers), figures.recall[c], figures.precision[c]
        )
        for c in np.argsort(-counts, kind="stable")
    ]


def doubtful_rows(predictions: Predictions) -> list[Row]:
    rows = _lowest(np.nan_to_num(predictions.confidence, nan=np.inf))
    return [_row(predictions, row) for row in rows if predictions.is_judged[row]]


def flagged_rows(predictions: Predictions) -> list[Flagged]:
    found = []
    for head, (title, meaning) in _HEADS.items():
        if f"is_{head}" in predictions.heads:
            flags, scores = predictions.heads[f"is_{head}"], predictions.heads[f"{head}_score"]
            rows = [(_row(predictions, i), float(scores[i])) for i in _lowest(-scores) if flags[i]]
            found.append(Flagged(title, meaning, int(flags.sum()), rows))
    return found


def _lowest(values: np.ndarray) -> np.ndarray:
    few = np.argpartition(values, min(_ROWS_SHOWN, len(values) - 1))[:_ROWS_SHOWN]
    return few[np.lexsort((few, values[few]))]


def _row(predictions: Predictions, row: int) -> Row:
    odds, classes = predictions.probabilities[row], predictions.classes
    best, second = np.argsort(-odds, kind="stable")[:2]
    return Row(
        str(predictions.ids[row]),
        classes[best] if predictions.is_judged[row] else "",
        odds[best],
        classes[second],
        odds[second],
    )
