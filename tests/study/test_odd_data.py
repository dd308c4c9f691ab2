"""Odd but plausible data, on which a study must still tell well-separated classes apart."""

import numpy as np
import pytest
from scipy import sparse
from study.blobs import blobs, changed, setting, single_rows, word_counts

import camdot

TABLE, EMBEDDINGS = blobs(width=12, spread=3), blobs(width=64)


def with_holes(rows):
    return np.where(np.random.default_rng(0).random(rows.shape) < 0.1, np.nan, rows)


def with_a_class_of_one_row(sites):
    return {**sites, "s1": (sites["s1"][0], np.append(7, sites["s1"][1][1:]))}


EVERY_ROW = slice(None)
ODD = {
    "20-row sites": lambda: blobs((20, 20, 20), n_classes=2),
    "one 20-row source of one column": lambda: blobs((20, 20), width=1, n_classes=2),
    "one column": lambda: blobs(width=1),
    "two columns": lambda: blobs(width=2),
    "one column many times": lambda: changed(blobs(width=1), lambda x: np.tile(x, 40)),
    "a constant column": lambda: changed(TABLE, setting((EVERY_ROW, 0), 5)),
    "an empty column": lambda: changed(TABLE, setting((EVERY_ROW, 0), np.nan)),
    "a column empty at the target": lambda: changed(TABLE, setting((EVERY_ROW, 0), np.nan), ["t"]),
    "empty rows": lambda: changed(TABLE, setting(slice(3), np.nan)),
    "missing values in sparse rows": lambda: changed(
        EMBEDDINGS, lambda x: sparse.csr_array(with_holes(x))
    ),
    "a source with no values": lambda: changed(TABLE, lambda x: x * np.nan, ["s1"]),
    "a source of one repeated row": lambda: changed(TABLE, np.ones_like, ["s1"]),
    "each row 15 times": lambda: {
        name: (np.repeat(x[:10], 15, axis=0), np.repeat(y[:10], 15))
        for name, (x, y) in EMBEDDINGS.items()
    },
    "identical sites": lambda: dict.fromkeys(TABLE, TABLE["t"]),
    "an offset of 1e12": lambda: changed(EMBEDDINGS, lambda x: x + 1e12),
    "a table with an offset of 1e9": lambda: changed(TABLE, lambda x: x + 1e9),
    "single precision near its top": lambda: changed(TABLE, lambda x: np.float32(x * 1e37)),
    "single precision near zero": lambda: changed(EMBEDDINGS, lambda x: np.float32(x * 1e-30)),
    "columns from 1e-9 to 1e9": lambda: changed(EMBEDDINGS, lambda x: x * np.logspace(-9, 9, 64)),
    "a row of 9999s at each site": lambda: changed(EMBEDDINGS, setting(0, 9999)),
    "a row of 1e30s at each site": lambda: changed(EMBEDDINGS, setting(0, 1e30)),
    "a source in a far smaller unit": lambda: changed(EMBEDDINGS, lambda x: x * 1e6, ["s1"]),
    "a target in a smaller unit": lambda: changed(EMBEDDINGS, lambda x: x * 255, ["t"]),
    "a target in a larger unit": lambda: changed(EMBEDDINGS, lambda x: x / 255, ["t"]),
    "bytes": lambda: changed(EMBEDDINGS, lambda x: (16 * x + 128).astype(np.uint8)),
    "booleans": lambda: changed(EMBEDDINGS, lambda x: x > 0),
    "half precision": lambda: changed(TABLE, np.float16),
    "200 classes": lambda: blobs((1000, 2000, 2000), n_classes=200, spread=3),
    "a class of one row": lambda: with_a_class_of_one_row(TABLE),
    "200,000 sparse columns": lambda: word_counts(200_000),
    "20-row sources of sparse counts": lambda: {
        name: (x, y) if name == "t" else (x[:20], y[:20])
        for name, (x, y) in word_counts(3000).items()
    },
    "far more columns than rows": lambda: blobs((40, 40, 40), width=25_000),
    "one sparse site among dense ones": lambda: changed(TABLE, sparse.csr_array, ["s1"]),
    "50 sites": lambda: blobs((30,) * 50),
}


@pytest.mark.parametrize("case", ODD)
def test_a_study_copes_with(case, tmp_path):
    sites = ODD[case]()
    result = camdot.simulate(sites, "t", out=tmp_path)
    assert result.accuracy >= 0.9
    assert result.outcome.any_source_fits
    assert (camdot.load(tmp_path / "model.camdot").predict(sites["t"][0]) == result.labels).all()


def test_classes_too_small_for_groups_need_a_policy_that_lets_single_rows_leave(tmp_path):
    sites = blobs((1000, 1000, 1000), n_classes=200, spread=3)
    with pytest.raises(camdot.CamdotError, match="too small for groups"):
        camdot.simulate(sites, "t")
    assert camdot.simulate(sites, "t", policy=single_rows(tmp_path)).accuracy > 0.9
