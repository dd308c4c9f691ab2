"""Why a table's row got its label: what the model says if a column is given ordinary values."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from camdot.client.data.dataset import Dataset, dense
from camdot.client.data.names import find_vectors, in_vector
from camdot.client.features.schema import Schema
from camdot.client.results.ground import Columns

REASONS_A_ROW = 3
# Of a wider table, only this many columns are tried.
MOST_TRIED = 200
_EXCERPT = 60


class Column(NamedTuple):
    name: str
    # Its arranged columns, and ordinary values for them, each with its share of the rows.
    places: np.ndarray
    ordinary: list[tuple[np.ndarray, float]]


class Weights(NamedTuple):
    """Each array is shaped (rows, columns)."""

    columns: list[Column]
    # How far the column raises the log odds of the row's label, and moves its probabilities.
    for_label: np.ndarray
    movement: np.ndarray

    def importances(self) -> list[tuple[str, float]]:
        means = self.movement.mean(axis=0)
        return [(self.columns[j].name, float(means[j])) for j in np.argsort(-means, kind="stable")]


def ordinary_columns(schema: Schema, usual: Columns, merit: np.ndarray) -> list[Column]:
    """`merit` ranks the arranged columns, for a table too wide to try them all."""
    columns = [
        Column(name, np.array(places), [(usual.mean[places], 1.0)])
        for name, places in find_vectors(schema.names).items()
    ]
    names, measured = schema.number_names, np.flatnonzero(~in_vector(schema.names, schema.width))
    for place in np.sort(measured[np.argsort(-merit[measured], kind="stable")[:MOST_TRIED]]):
        mean, ranges = usual.mean[place], usual.ranges
        # Two values that have the column's mean and about its spread, and that rows could have.
        low, high = mean - usual.deviation[place], mean + usual.deviation[place]
        low, high = max(low, min(ranges.low[place], mean)), min(high, max(ranges.high[place], mean))
        if len(codes := ranges.codes.get(place, ())) == 2:
            low, high = codes
        share = float(np.clip((mean - low) / (high - low), 0, 1)) if high > low else 0
        ordinary = [(np.array([low]), 1 - share), (np.array([high]), share)]
        columns.append(Column(names[place], np.array([place]), ordinary))
    for start, (name, values) in zip(
        schema.category_starts, schema.categories.items(), strict=True
    ):
        places = start + np.arange(len(values))
        shares = usual.mean[places] + 1e-9
        common = np.argsort(-shares, kind="stable")[:3]
        ordinary = [(np.eye(len(values))[v], shares[v] / shares[common].sum()) for v in common]
        columns.append(Column(name, places, ordinary))
    return columns


def weigh(
    columns: list[Column], arranged: np.ndarray, probabilities: Callable[[np.ndarray], np.ndarray]
) -> Weights:
    real = probabilities(arranged)
    labels = np.arange(len(real)), real.argmax(axis=1)
    for_label, movement = np.zeros((2, len(real), len(columns)))
    for number, column in enumerate(columns):
        changed = np.tile(arranged, (len(column.ordinary), 1, 1))
        changed[:, :, column.places] = np.array([v for v, _ in column.ordinary])[:, None]
        tried = probabilities(changed.reshape(-1, arranged.shape[1])).reshape(-1, *real.shape)
        mean = np.tensordot([share for _, share in column.ordinary], tried, 1)
        for_label[:, number] = _log_odds(real[labels]) - _log_odds(mean[labels])
        movement[:, number] = np.abs(real - mean).sum(axis=1) / 2
    return Weights(columns, for_label, movement)


def word_reasons(
    weights: Weights, schema: Schema, dataset: Dataset, rows: np.ndarray, labels: list[str]
) -> np.ndarray:
    """(rows, REASONS_A_ROW), as in "age = 81: for died". Fewer columns leave some empty."""
    reasons = np.full((len(rows), REASONS_A_ROW), "", object)
    heaviest = np.argsort(-np.abs(weights.for_label), axis=1, kind="stable")[:, :REASONS_A_ROW]
    arranged = dense(schema.arrange(dataset, rows))
    for number in np.unique(heaviest):
        column = weights.columns[number]
        values = list(_values(column, schema, dataset, rows, arranged))
        for row, place in np.argwhere(heaviest == number):
            if weight := weights.for_label[row, number]:
                side = "for" if weight > 0 else "against"
                reasons[row, place] = f"{column.name}{values[row]}: {side} {labels[row]}"
    return reasons


def excerpt(text: str, most: int = _EXCERPT) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _values(
    column: Column, schema: Schema, dataset: Dataset, rows: np.ndarray, arranged: np.ndarray
) -> Iterator[str]:
    if column.name in schema.categories:
        texts = schema.texts(dataset, column.name, rows).tolist()
    elif len(column.places) == 1:
        texts = ["" if np.isnan(v) else f"{v:.6g}" for v in arranged[:, column.places[0]]]
    else:
        texts = dataset.texts.get(column.name, np.full(dataset.n_rows, "its embedding"))[
            rows
        ].tolist()
    return (f" = {excerpt(text)}" if text else " is missing" for text in texts)


def _log_odds(probability: np.ndarray) -> np.ndarray:
    return np.log(probability + 1e-9) - np.log(1 - probability + 1e-9)
