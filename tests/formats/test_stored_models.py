"""Models that earlier releases wrote, from made-up rows. Never write these files again."""

from pathlib import Path

import pandas as pd
import pytest

import camdot
from camdot.client.results import model_file

HERE = Path(__file__).parent
DATA = {"table": "table.csv", "counts": "counts.svmlight"}


@pytest.mark.parametrize("version", range(1, model_file.VERSION + 1))
@pytest.mark.parametrize("name", DATA)
def test_a_stored_model_gives_the_answers_that_it_gave(version, name, tmp_path):
    folder, out = HERE / f"version-{version}", tmp_path / "predictions.csv"
    camdot.load(folder / f"{name}.camdot").predict_to_csv(folder / DATA[name], out)
    expected = pd.read_csv(folder / f"{name}.expected.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out)[list(expected)], expected, rtol=1e-3, atol=1e-3)


def test_a_model_of_format_1_can_be_refined(tmp_path):
    folder = HERE / "version-1"
    model, expected = (
        camdot.load(folder / "table.camdot"),
        pd.read_csv(folder / "table.expected.csv"),
    )
    other = next(name for name in model.classes if name != expected.label[0])
    model.refine(folder / "table.csv", {expected.id[0]: other}, out=tmp_path)
    assert camdot.load(tmp_path / "model.camdot").predict(folder / "table.csv")[0] == other
