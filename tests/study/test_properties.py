"""What holds for any input."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from study.blobs import blobs

import camdot
from camdot.client.features.clipping import clip_extremes
from camdot.client.features.pca import principal_axes
from camdot.client.features.statistics import MAX_DENSE_WIDTH, describe_numbers
from camdot.client.results.model import Model
from camdot.client.results.model_file import unpack
from camdot.client.results.predictions import Predictions
from camdot.common.errors import FormatError
from camdot.common.protocol.records import Array, Blob, Record

seeds = st.integers(0, 2**32 - 1)
numbers = st.sampled_from(["?", "u2", "i8", "f2", "f4", "f8"]).flatmap(
    lambda kind: arrays(
        kind,
        array_shapes(min_dims=0, min_side=0),
        elements={"allow_nan": False, "allow_infinity": False},
    )
)


@st.composite
def patchy_rows(draw):
    """Columns that are mostly one value, which may or may not be zero."""
    random, n_rows = np.random.default_rng(draw(seeds)), draw(st.integers(20, 150))
    differs = random.random((n_rows, 12)) < random.random(12) ** 2
    values = (random.standard_cauchy((n_rows, 12)) + random.integers(-3, 4, 12)).round(1)
    return np.where(differs, values, random.choice([0, 0, 2, -1], 12))


class Parcel(Record):
    arrays: dict[str, Array]
    blob: Blob
    number: float


@cache
def model():
    return camdot.simulate(blobs((40, 40), width=4), "t").model


@given(st.dictionaries(st.text(), numbers, max_size=3), st.binary(), st.floats(-1e300, 1e300))
def test_a_record_survives_its_bytes(named, blob, number):
    named = {name: array.T for name, array in named.items()}
    back = Parcel.from_bytes(Parcel(arrays=named, blob=blob, number=number).to_bytes())
    assert (back.arrays.keys(), back.blob, back.number) == (named.keys(), blob, number)
    for name, array in named.items():
        np.testing.assert_array_equal(back.arrays[name], array, strict=True)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_record_refuses_numbers_that_are_not_finite(value):
    content = Parcel.model_construct(arrays={"a": np.array([value])}, blob=b"", number=0).to_bytes()
    with pytest.raises(FormatError):
        Parcel.from_bytes(content)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_any_damage_to_a_model_file_is_noticed(place, flip, cut):
    content = bytearray(model().file_content())
    # Most often near the start, where the header is.
    place = int(place**4 * len(content))
    content[place] ^= flip
    with pytest.raises(FormatError):
        unpack(io.BytesIO(content[:place] if cut else content))


def test_a_model_whose_parts_do_not_fit_is_refused_when_it_is_opened():
    whole = model()
    space, scaling = whole.space, whole.space.encoding.scaling

    def changed(record, **fields):
        return record.model_copy(update=fields)

    def with_encoding(**fields):
        return changed(whole, space=changed(space, encoding=changed(space.encoding, **fields)))

    misfits = [
        changed(whole, space=changed(space, mean=space.mean[1:])),
        changed(whole, space=changed(space, basis=space.basis[:, :0])),
        changed(whole, classifier=changed(whole.classifier, weights={})),
        with_encoding(columns=changed(space.encoding.columns, classes=("only",))),
        with_encoding(scaling=changed(scaling, scale=scaling.scale[1:])),
    ]
    for misfit in misfits:
        with pytest.raises(FormatError):
            Model.from_file(io.BytesIO(misfit.file_content()))
    assert Model.from_file(io.BytesIO(whole.file_content())).classes == whole.classes


@given(patchy_rows())
def test_clipping_is_the_same_dense_or_sparse_and_leaves_no_row_alone(rows):
    dense, _ = clip_extremes(rows)
    shifted, offset = clip_extremes(sparse.csr_array(rows))
    np.testing.assert_allclose(shifted.toarray() + offset, dense, atol=1e-9)
    for before, after in zip(rows.T, dense.T, strict=True):
        assert min(np.sum(after == after.min()), np.sum(after == after.max())) >= 3
        if len(before) - np.unique_counts(before).counts.max() < 10:
            assert np.ptp(after) == 0


@given(patchy_rows())
def test_statistics_are_those_of_the_clipped_columns_dense_or_sparse(rows):
    clipped, _ = clip_extremes(rows)
    wide = sparse.csr_array(rows)
    wide.resize(len(rows), MAX_DENSE_WIDTH + 1)
    for statistics in (describe_numbers(rows), describe_numbers(wide).select(np.arange(12))):
        np.testing.assert_allclose(statistics.mean, clipped.mean(axis=0), atol=1e-9)
        np.testing.assert_allclose(statistics.deviation, clipped.std(axis=0), atol=1e-9)
        np.testing.assert_allclose(statistics.nonzero, (clipped != 0).mean(axis=0), atol=1e-6)
    lowest = np.sort(clipped, axis=0)[: len(rows) // (len(rows) // 10)].mean(axis=0)
    np.testing.assert_allclose(describe_numbers(rows).bins[:, 0], lowest, rtol=1e-3, atol=1e-8)


@given(seeds, st.sampled_from([6, 200]), st.booleans())
def test_principal_axes_are_those_of_the_svd(seed, width, is_sparse):
    random = np.random.default_rng(seed)
    rows = np.float32(random.normal(size=(80, 3)) * [9, 3, 1] @ random.normal(size=(3, width)) + 1)
    mean = rows.mean(axis=0)
    _, lengths, expected = np.linalg.svd(rows - mean, full_matrices=False)
    arguments = (sparse.csr_array(rows), 3, mean) if is_sparse else (rows - mean, 3)
    axes, found = principal_axes(*arguments)
    np.testing.assert_allclose(found, lengths[:3], rtol=1e-2)
    np.testing.assert_allclose(np.abs(expected[:3] @ axes), np.eye(3), atol=1e-2)


@given(st.lists(st.text('a,"\n =@é', min_size=1), min_size=1, max_size=5))
def test_any_text_comes_back_from_the_csv_and_is_no_formula(texts):
    file = io.BytesIO()
    ids, judged = np.array(texts, object), np.ones(len(texts), bool)
    Predictions(ids, tuple(texts), "text", np.eye(len(texts)), judged, ids, ~judged, ids).write_csv(
        file
    )
    table = pd.read_csv(io.BytesIO(file.getvalue()), dtype=str, keep_default_na=False)
    for column in (table.id, table.label, table.note):
        assert [text.removeprefix("'") for text in column] == texts
        assert not any(text.lstrip().startswith(("=", "@")) for text in column)
