"""What the report says about a study, without the target's labels."""

from typing import NamedTuple

import numpy as np

from camdot.client.results.findings import Findings
from camdot.client.results.predictions import Predictions
from camdot.client.results.report.evaluation import Evaluation

_ROWS_SHOWN = 15
_GOOD, _FAIR = 0.9, 0.7
_HEADS = {
    "anomaly": ("Unusual rows", "unlike this site's usual rows"),
    "unknown": ("Unknown classes", "likely to belong to none of the known classes"),
}
# What a site sends in each stage. In any other stage it sends only an acknowledgement.
_STATISTICS, _SUMMARY, _ROWS = ("describe",), ("reduce", "agree"), ("upload", "upload the rest")


class Verdict(NamedTuple):
    tone: str
    headline: str
    advice: str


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


def verdict(result: Findings, evaluation: Evaluation | None) -> Verdict:
    if not result.outcome.any_source_fits:
        return Verdict(
            "poor",
            "Do not rely on these labels: no source fits this site's data.",
            "Check that the sites measure the same things in the same way, or find other sources.",
        )
    if evaluation is None or result.accuracy is None:
        odds = min(round(100 * result.estimated_accuracy), 99)
        headline = f"By CAMDOT's estimate, about {odds} in 100 of these labels are right."
        return _advise(headline, result.estimate.low)
    accuracy, n_rows = result.accuracy, evaluation.n_rows
    headline = (
        f"{round(accuracy * n_rows):,} of the {n_rows:,} labels that could be checked are right."
    )
    if len(evaluation.recalls) > 1 and accuracy <= evaluation.commonest_share:
        advice = "Giving every row the commonest class would do as well. See each class's recall."
        return Verdict("poor", headline, advice)
    # Agresti and Coull's 95% bound, so that a few checked rows cannot earn a good verdict.
    share = (accuracy * n_rows + 2) / (n_rows + 4)
    return _advise(headline, share - 2 * np.sqrt(share * (1 - share) / (n_rows + 4)))


def _advise(headline: str, floor: float) -> Verdict:
    """Judge by the lowest accuracy that is plausible."""
    if floor >= _GOOD:
        return Verdict("good", headline, "Check the least certain rows, listed below.")
    if floor >= _FAIR:
        return Verdict("fair", headline, "They are a useful first pass. Check those that matter.")
    return Verdict("poor", headline, "Take them as a rough guide, and check each before acting.")


def class_shares(predictions: Predictions) -> list[tuple[str, int, float]]:
    counts = np.bincount(predictions.class_numbers, minlength=len(predictions.classes))
    order = np.argsort(-counts, kind="stable")
    return [(predictions.classes[c], int(counts[c]), counts[c] / counts.sum()) for c in order]


def doubtful_rows(predictions: Predictions) -> list[Row]:
    return [_row(predictions, row) for row in _lowest(predictions.confidence)]


def flagged_rows(predictions: Predictions) -> list[Flagged]:
    found = []
    for head, (title, meaning) in _HEADS.items():
        if f"is_{head}" in predictions.heads:
            flags, scores = predictions.heads[f"is_{head}"], predictions.heads[f"{head}_score"]
            rows = [(_row(predictions, i), float(scores[i])) for i in _lowest(-scores) if flags[i]]
            found.append(Flagged(title, meaning, int(flags.sum()), rows))
    return found


def departures(result: Findings) -> list[tuple[str, list[int]]]:
    """Each site's bytes of statistics, of summary, of reduced rows, and in all. Target first."""
    traffic = result.outcome.traffic
    lines = []
    for site in sorted(traffic, key=lambda site: (site != result.study.target, site)):
        sent = traffic[site]
        parts = [sum(sent.get(s, 0) for s in stages) for stages in (_STATISTICS, _SUMMARY, _ROWS)]
        lines.append((site, [*parts, sum(sent.values())]))
    return lines


def _lowest(values: np.ndarray) -> np.ndarray:
    few = np.argpartition(values, min(_ROWS_SHOWN, len(values) - 1))[:_ROWS_SHOWN]
    return few[np.lexsort((few, values[few]))]


def _row(predictions: Predictions, row: int) -> Row:
    odds, classes = predictions.probabilities[row], predictions.classes
    best, second = np.argsort(-odds, kind="stable")[:2]
    return Row(str(predictions.ids[row]), classes[best], odds[best], classes[second], odds[second])
