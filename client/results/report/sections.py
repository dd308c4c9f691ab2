"""What the report says about a study, without the target's labels."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from camdot.client.results.findings import Findings
from camdot.client.results.reasons import excerpt
from camdot.common.errors import DataError

_ROWS_SHOWN, _WEIGHED_ROWS = 15, 128
_THUMBNAIL, _TEXT_LENGTH = 160, 300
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
    # The row itself: a picture's address, or its text.
    picture: str
    text: str
    reasons: Sequence[str] = ()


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


def doubtful_rows(result: Findings) -> list[Row]:
    own = result.predictions
    rows = _lowest(np.nan_to_num(own.confidence, nan=np.inf))
    rows = rows[(own.is_judged & ~own.is_given)[rows]]
    found = [_row(result, row) for row in rows]
    if not (result.model.can_explain and found):
        return found
    reasons = result.model.explain(result.dataset, own, rows)
    return [
        row._replace(reasons=[r for r in why if r]) for row, why in zip(found, reasons, strict=True)
    ]


def weighty_columns(result: Findings) -> list[tuple[str, float]]:
    """How far each column moves a row's probabilities, on average."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(result.predictions.is_judged))
    if not (result.model.can_explain and len(rows)):
        return []
    return result.model.weigh(result.dataset, np.sort(rows[:_WEIGHED_ROWS])).importances()


def flagged_rows(result: Findings) -> list[Flagged]:
    found, heads = [], result.predictions.heads
    for head, (title, meaning) in _HEADS.items():
        if f"is_{head}" in heads:
            flags, scores = heads[f"is_{head}"], heads[f"{head}_score"]
            rows = [(_row(result, i), float(scores[i])) for i in _lowest(-scores) if flags[i]]
            found.append(Flagged(title, meaning, int(flags.sum()), rows))
    return found


def _lowest(values: np.ndarray) -> np.ndarray:
    few = np.argpartition(values, min(_ROWS_SHOWN, len(values) - 1))[:_ROWS_SHOWN]
    return few[np.lexsort((few, values[few]))]


def _row(result: Findings, row: int) -> Row:
    own, dataset = result.predictions, result.dataset
    odds, classes = own.probabilities[row], own.classes
    best, second = np.argsort(-odds, kind="stable")[:2]
    label = classes[best] if own.is_judged[row] else ""
    picture = "" if dataset.pictures is None else _thumbnail(dataset.pictures[row])
    text = " | ".join(excerpt(texts[row], _TEXT_LENGTH) for texts in dataset.texts.values())
    return Row(str(own.ids[row]), label, odds[best], classes[second], odds[second], picture, text)


def _thumbnail(path: Path) -> str:
    """Drawn anew, so that nothing of the file but its pixels reaches the page."""
    from camdot.client.data.pictures.decoding import decode, ignoring_size_warnings

    try:
        with ignoring_size_warnings():
            picture = decode(path.parent, Path(path.name), _THUMBNAIL)
    except DataError:
        return ""
    picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
    picture.info.clear()
    picture.save(content := io.BytesIO(), "JPEG")
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
