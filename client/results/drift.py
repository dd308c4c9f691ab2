"""Whether new rows, taken together, are like those that a model was fitted to."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from camdot.client.data.dataset import Dataset, dense
from camdot.client.data.names import in_vector, listed
from camdot.client.features.clipping import clip_extremes
from camdot.client.features.schema import Schema
from camdot.client.features.space import Space
from camdot.client.results.ground import Columns, Ground, has_enough_values, magnitude, split_energy
from camdot.common.protocol.limits import MIN_GROUP, MIN_ROWS

_SAMPLE_VALUES, _SAMPLE_ROWS = 500_000, 5_000
# Fewer values say nothing of a column. Each row still gets its own note.
_FEWEST_VALUES = 5
# A ratio of sizes that no mix of cases explains.
_OTHER_UNIT = 5.0
# Of the values: beyond every site's range on one side, or far out, or new where an old one went.
_MOST_BEYOND, _MOST_FAR, _MOST_NEW = 0.8, 0.25, 0.25
_OFF_AXES = 1.3
# Milder drift: in the column's deviations or as a change of share, and in standard errors.
_MILD_SHIFT, _MILD_CHANGE, _SURE = 0.5, 0.2, 4.0


class Drift(NamedTuple):
    text: str
    # Whether the rows plainly have another unit, coding or kind.
    is_plain: bool


def find_drift(ground: Ground, space: Space, dataset: Dataset) -> list[Drift]:
    schema, scaling = space.encoding.columns, space.encoding.scaling
    size = _SAMPLE_ROWS if ground.columns else max(200, _SAMPLE_VALUES // schema.n_arranged)
    rows = np.sort(np.random.default_rng(0).permutation(dataset.n_rows)[:size])
    arranged = schema.arrange(dataset, rows)
    found: list[Drift] = []
    if (columns := ground.columns) is not None:
        arranged, names = dense(ground.without_codes(arranged)), schema.number_names
        is_measured = ~in_vector(schema.names, schema.width)
        for place in np.intersect1d(scaling.columns, np.flatnonzero(is_measured)):
            drifts = _of_numbers(columns, place, arranged[:, place])
            found += [Drift(f"column {names[place]!r} {text}", p) for text, p in drifts][:1]
        found += _of_categories(columns, schema, arranged, dataset, rows)
    elif scaling.kind != "counts" and len(rows) >= _FEWEST_VALUES:
        ratio = (magnitude(arranged) or ground.magnitude) / (ground.magnitude or 1)
        if not 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
            found.append(Drift(f"all columns {_in_another_unit(ratio)}", True))
    filled = arranged[has_enough_values(space, arranged, ground.filled)]
    if filled.shape[0] >= MIN_ROWS and not any(drift.is_plain for drift in found):
        leading, rest = split_energy(space, scaling.apply(filled))
        aligned = np.median(leading / (leading + rest))
        # Noise lies at the middle of the main axes, or far off them. Ordinary subgroups do neither.
        is_odd = aligned < ground.poor_alignment or np.median(rest) > _OFF_AXES * ground.usual_rest
        by_chance, usual = space.n_leading / len(space.mean), ground.usual_alignment
        if is_odd and aligned < min(usual / 2, (usual * by_chance) ** 0.5):
            text = "the columns no longer go together as they did, as if the rows were noise"
            found.append(Drift(text, True))
    return found


def _of_numbers(columns: Columns, place: int, column: np.ndarray) -> Iterator[tuple[str, bool]]:
    """The gravest first."""
    ranges, values = columns.ranges, column[~np.isnan(column)].astype(float)
    mean, deviation = columns.mean[place], columns.deviation[place]
    if len(values) >= _FEWEST_VALUES:
        change = f"its mean is {values.mean():.3g}, where it was {mean:.3g}"
        sizes = np.abs(values[values != 0])
        if len(sizes) >= _FEWEST_VALUES and (
            np.median(sizes) > _OTHER_UNIT * ranges.largest[place] > 0
            or np.quantile(sizes, 0.9) < ranges.smallest[place] / _OTHER_UNIT
        ):
            yield f"seems to be in another unit: {change}", True
        if codes := ranges.codes.get(place):
            is_new = ~np.isclose(values[:, None], codes).any(axis=1)
            if is_new.any():
                new = listed(f"{value:g}" for value in np.unique(values[is_new]))
                has_lost = len(np.unique(values[~is_new])) < len(codes)
                has_turned = is_new.mean() > _MOST_NEW or abs(values.mean() - mean) > 2 * deviation
                is_plain = has_turned and has_lost and len(values) >= MIN_GROUP
                if is_new.mean() > _MILD_CHANGE or len(codes) == 2:
                    old = listed(f"{code:g}" for code in codes)
                    yield f"has the codes {new}, where it had {old}", bool(is_plain)
        else:
            beyond = max((values < ranges.low[place]).mean(), (values > ranges.high[place]).mean())
            far = ((values < columns.floor[place]) | (values > columns.ceiling[place])).mean()
            # Prices and rates creep out of their range, and are then still near it.
            span, middle = ranges.high[place] - ranges.low[place], np.median(values)
            gap = max(ranges.low[place] - middle, middle - ranges.high[place])
            near = min(span / 4, abs(middle) / 4)
            is_beyond = beyond > _MOST_BEYOND and gap > near and len(values) >= MIN_GROUP
            if is_beyond or (far > _MOST_FAR and far * len(values) >= _FEWEST_VALUES):
                yield f"seems to be in another unit, or to hold a code: {change}", True
        # Clipped as the rows were that gave the mean.
        usual = dense(clip_extremes(values[:, None])[0])
        shift = abs(usual.mean() - mean)
        if shift > deviation * max(_MILD_SHIFT, _SURE / len(values) ** 0.5) > 0:
            yield f"has moved: {change}", False
    yield from _of_gaps(columns.present[place], len(values), len(column))


def _of_gaps(usual: float, n_values: int, n_rows: int) -> Iterator[tuple[str, bool]]:
    if _has_changed(n_values / n_rows, usual, n_rows) and n_values / n_rows < usual:
        yield f"is empty in {1 - n_values / n_rows:.0%} of the rows, up from {1 - usual:.0%}", False


def _of_categories(
    columns: Columns, schema: Schema, arranged: np.ndarray, dataset: Dataset, rows: np.ndarray
) -> Iterator[Drift]:
    starts = schema.category_starts
    for start, (name, values) in zip(starts, schema.categories.items(), strict=True):
        block = arranged[:, start : start + len(values)]
        usual, has_value = columns.mean[start : start + len(values)], ~np.isnan(block[:, 0])
        is_new, count = block.sum(axis=1) == 0, int(has_value.sum())
        drifts = list(_of_gaps(columns.present[start], count, len(block)))
        if count:
            shares, rare = block[has_value].mean(axis=0), max(1 - usual.sum(), 0)
            most = int(np.abs(shares - usual).argmax())
            if _has_changed(shares[most], usual[most], count):
                text = f"is {values[most]!r} in {shares[most]:.0%} of the rows, where it was in "
                drifts.insert(0, (f"{text}{usual[most]:.0%}", False))
            share = is_new.sum() / count
            if share and (rare < 0.05 or _has_changed(share, rare, count)) and share > rare:
                new = Counter(schema.texts(dataset, name, rows)[is_new]).most_common()
                part = f"{share:.0%}" if share >= 0.01 else f"{is_new.sum():,}"
                text = f"has new values in {part} of the rows: {listed(v for v, _ in new)}"
                gone = usual[shares == 0].sum()
                is_plain = min(share - rare, gone) > _MOST_NEW and count >= _FEWEST_VALUES
                drifts.insert(
                    0, (f"{text}. Its common values were {listed(values)}", bool(is_plain))
                )
        yield from [Drift(f"column {name!r} {text}", is_plain) for text, is_plain in drifts][:1]


def _has_changed(share: float, usual: float, count: int) -> bool:
    error = (max(usual * (1 - usual), 0.05) / count) ** 0.5
    return bool(abs(share - usual) > max(_MILD_CHANGE, _SURE * error))


def _in_another_unit(ratio: float) -> str:
    return f"seem to be in another unit: their values are {ratio:.2g} times what they were"
