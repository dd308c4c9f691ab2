"""A private source's one release: sums over its clipped rows, with noise.

Whatever the space and the frame are, a row becomes a point of length 1 at most, by a rule that
looks at no other row and cannot fail. So adding a row moves each part by 1 at most.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset, Matrix, dense
from camdot.client.data.missing_codes import has_codes, is_conventional
from camdot.client.features.frame import Frame
from camdot.client.features.schema import with_width
from camdot.client.features.space import Space
from camdot.client.privacy.noise import Noise
from camdot.common.models.moments import Moments, clip_rows

# Points lie on a grid of this many steps to the unit, so that their sums are exact.
_STEPS = 2**12
_BLOCK_ROWS = 8192
# On the study's scale, where a standard deviation is about 1.
_FAR_CODE = 3.5


def measure(
    dataset: Dataset,
    classes: np.ndarray,
    is_offered: np.ndarray,
    space: Space,
    frame: Frame,
    noise: Noise,
) -> Moments:
    """`classes` are the rows' numbers in the study. -1 is a class that it does not name."""
    schema, width = space.encoding.columns, len(frame.centre)
    if dataset.open_width:
        # Its own width is that of its longest row, which no error may show.
        dataset = replace(dataset, numbers=with_width(dataset.numbers, schema.width))
    n_classes, dataset = len(schema.classes), schema.without_words(dataset)[0]
    sums, products = np.zeros((n_classes, width), np.int64), np.zeros((width, width), np.int64)
    for start in range(0, dataset.n_rows, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        with np.errstate(all="ignore"):
            arranged = schema.arrange(dataset, block)
            if has_codes(dataset.reading.missing):
                arranged = _without_codes(arranged, space)
            is_named = is_offered[block] & (classes[block] >= 0)
            points = _on_grid(frame.place(space, arranged))[is_named]
        members = np.ones(len(points)), (classes[block][is_named], np.arange(len(points)))
        sums += (sparse.csr_array(members, (n_classes, len(points))) @ points).astype(np.int64)
        products += (points.T @ points).astype(np.int64)
    counts = np.bincount(classes[is_offered] % (n_classes + 1), minlength=n_classes + 1) * _STEPS
    counts = noise.add("counts", counts, _STEPS) / _STEPS
    noisy = noise.add("products", products, _STEPS**2) / _STEPS**2
    return Moments(
        counts=counts[:-1],
        unnamed=counts[-1],
        sums=(noise.add("sums", sums, _STEPS) / _STEPS).astype(np.float32),
        products=((noisy + noisy.T) / 2).astype(np.float32),
        count_noise=noise.scale("counts"),
        sum_noise=noise.scale("sums"),
        product_noise=noise.scale("products") / 2**0.5,
    )


def _on_grid(rows: np.ndarray) -> np.ndarray:
    # Rounding towards zero, from just inside the ball, cannot leave it.
    return np.trunc(clip_rows(rows) * (_STEPS - 0.01))


def _without_codes(arranged: Matrix, space: Space) -> Matrix:
    """The site may not compare its rows, so a code such as -999 is known by the study's scale."""
    scaling = space.encoding.scaling
    if scaling.kind != "mixed" or scaling.is_sparse:
        return arranged
    is_code, arranged = np.zeros(arranged.shape, bool), dense(arranged)
    is_code[:, scaling.columns] = np.abs(scaling.by_column(arranged)) > _FAR_CODE
    is_code[is_code] = is_conventional(arranged[is_code])
    return np.where(is_code, np.nan, arranged)
