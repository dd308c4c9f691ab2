"""What someone who knows scikit-learn expects."""

import inspect
import pydoc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss
from study.blobs import blobs

import camdot
from camdot.common.settings import StudySettings

LABELS = {
    "integers": np.array([10, -2, 9]),
    "floats": np.array([0.5, 0.25, 2.0]),
    "booleans": np.array([True, False, False]),
    "digits as text": np.array(["10", "2", "9"], object),
    "text": np.array(["b", "C", "a10"], object),
}


def frames(labels):
    return {
        name: pd.DataFrame(rows).add_prefix("x").assign(label=labels[classes])
        for name, (rows, classes) in blobs(width=12, spread=3).items()
    }


@pytest.mark.parametrize("form", ["pair", "frame", "categorical", "parquet"])
@pytest.mark.parametrize("kind", LABELS)
def test_labels_keep_their_type_and_scikit_learns_order(kind, form, tmp_path):
    sites = frames(LABELS[kind])
    truth, rows = sites["t"].pop("label").to_numpy(), sites["t"]
    for name in ("s1", "s2"):
        if form == "pair":
            sites[name] = sites[name].drop(columns="label"), sites[name].label.to_numpy()
        elif form == "categorical":
            sites[name] = sites[name].astype({"label": "category"})
        elif form == "parquet":
            sites[name].to_parquet(path := tmp_path / f"{name}.parquet")
            sites[name] = path
    result = camdot.simulate(sites, "t", out=tmp_path)
    model = camdot.load(tmp_path / "model.camdot")
    np.testing.assert_array_equal(model.classes_, np.unique(truth), strict=True)
    assert (result.labels == truth).all() and (model.predict(rows) == truth).all()
    numbers = np.searchsorted(model.classes_, truth)
    assert log_loss(numbers, model.predict_proba(rows)) < 0.2


@pytest.mark.parametrize("kind", ["integers", "booleans", "text"])
def test_a_text_files_labels_have_the_type_that_pandas_gives_them(kind, tmp_path):
    for name, frame in frames(LABELS[kind]).items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    result = camdot.simulate(tmp_path.glob("*.csv"), "t")
    assert accuracy_score(pd.read_csv(tmp_path / "t.csv").label, result.labels) == 1


def test_mapped_labels_have_the_type_of_the_mapping():
    result = camdot.simulate(frames(LABELS["text"]), "t", classes={"b": 1, "C": 0, "a10": 0})
    assert result.model.classes_.tolist() == [0, 1]


def test_the_frame_is_the_file_and_reprs_are_short(tmp_path):
    result = camdot.simulate(blobs(), "t", out=tmp_path, head="anomaly")
    written = pd.read_csv(tmp_path / "predictions.csv", dtype={"note": object})
    pd.testing.assert_frame_equal(
        result.to_frame(), written.fillna({"note": ""}), check_dtype=False, atol=1e-4
    )
    assert (
        repr(result.model) == "Model(n_classes=3, n_columns=40, n_components=40, heads=['anomaly'])"
    )
    assert all(
        len(f(o)) < 100 for f in (repr, str) for o in (result, result.model, result.predictions)
    )


def test_every_parameter_is_named_and_documented():
    parameters = inspect.signature(camdot.simulate).parameters
    assert parameters.keys() >= StudySettings.model_fields.keys()
    assert [name for name in parameters if f"{name} : " not in camdot.simulate.__doc__] == []


def test_dir_and_help_show_the_public_names():
    assert [name for name in dir(camdot) if not name.startswith("_")] == sorted(camdot.__all__)
    page = pydoc.render_doc(camdot, renderer=pydoc.plaintext)
    assert "simulate(sites" in page and "class DeepSVDD" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_relevance": 2}, "`min_relevance` 2 is not allowed"),
        ({"label": "--odd"}, "no column '--odd' .* give `label` a column"),
        ({"normal": np.eye(3)}, "`normal` is data for the anomaly head; give `head`"),
    ],
)
def test_an_error_names_the_keyword(options, message):
    with pytest.raises(camdot.CamdotError, match=message):
        camdot.simulate(frames(LABELS["text"]), "t", **options)
