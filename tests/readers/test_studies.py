"""Whole studies on data as sites keep it."""

import numpy as np
import pandas as pd
import pytest
from clinics import clinic
from PIL import Image
from tiny_model import save_tiny_model

import camdot
from camdot.cli import main
from camdot.client.data.reading import read


def test_ordinary_variants_give_the_clean_files_predictions(tmp_path):
    frames = {name: clinic(seed) for seed, name in enumerate("tab")}
    frames["t"].loc[3, "age"] = np.nan
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    clean = camdot.simulate(tmp_path.glob("*.csv"), "t")

    target = frames["t"].drop(columns="label").iloc[:, ::-1].rename(columns=str.upper)
    text = target.to_csv(sep=";", decimal=",", na_rep="?", index=False)
    (tmp_path / "t.txt").write_text(f"Clinic export\n\n{text};;\n", encoding="utf-16")
    frames["a"].to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    frames["b"].assign(label=frames["b"].label.str.upper()).to_parquet(tmp_path / "b.parquet")
    varied = camdot.simulate([tmp_path / n for n in ("t.txt", "a.xlsx", "b.parquet")], "t")

    assert clean.accuracy > 0.95
    assert list(varied.predictions.ids) == list(frames["t"].id)
    np.testing.assert_array_equal(varied.labels, clean.labels)
    np.testing.assert_array_equal(varied.confidence, clean.confidence)
    np.testing.assert_array_equal(clean.model.predict(tmp_path / "t.txt"), clean.labels)
    # A row by itself, in which a column is empty, is read as it was among the others.
    np.testing.assert_allclose(
        clean.model.predict_proba(frames["t"][3:4]), clean.predictions.probabilities[3:4], atol=1e-5
    )


def test_heart_disease_files_run_as_they_are(real_data, tmp_path):
    files = sorted((real_data / "heart-disease").glob("*.data"))
    as_coded = camdot.simulate(files, "processed.cleveland", label=14)
    warnings = "\n".join(as_coded.warnings)
    assert "'2', '3' not at site 'processed.hungarian'" in warnings
    assert "site 'processed.switzerland', column '5': constant" in warnings

    (tmp_path / "classes.csv").write_text("2,1\n3,1\n4,1\n")
    mapped = camdot.simulate(
        files, "processed.cleveland", label=14, classes=tmp_path / "classes.csv"
    )
    assert mapped.model.classes == ("0", "1")
    assert "'2', '3'" not in "\n".join(mapped.warnings)
    assert mapped.accuracy > 0.7
    np.testing.assert_array_equal(mapped.model.predict(files[0]), mapped.labels)


def test_a_study_of_pictures(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for number in range(120):
        colour = ("red", "blue")[number % 2]
        folder = tmp_path / (f"source/{colour}" if number < 80 else "target")
        folder.mkdir(parents=True, exist_ok=True)
        noise = Image.fromarray(random.integers(0, 256, (20, 20, 3), np.uint8))
        picture = Image.blend(Image.new("RGB", (20, 20), colour), noise, 0.3)
        picture.save(folder / f"{colour}-{number}.jpg")
    save_tiny_model(tmp_path / "model")

    study = "simulate source target --target target --embedder model --out out"
    assert main(study.split()) == 0
    predictions = pd.read_csv("out/predictions.csv")
    assert list(predictions.label) == [name.split("-")[0] for name in predictions.id]

    (tmp_path / "model").rename("moved")
    predict = "predict out/model.camdot target --embedder moved --out again.csv"
    assert main(predict.split()) == 0
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), predictions)

    other = save_tiny_model(tmp_path / "other", seed=1)
    sites = {"source": read("source", embedder=other), "target": read("target", embedder="moved")}
    with pytest.raises(
        camdot.CamdotError, match=r"site 'source': its picture model \('other'\) differs"
    ):
        camdot.simulate(sites, "target")
    with pytest.raises(camdot.CamdotError, match="another model's embeddings"):
        camdot.load("out/model.camdot").apply("target", embedder=other)


def test_codes_that_mostly_look_like_numbers_are_categories():
    def site(seed):
        random = np.random.default_rng(seed)
        codes = ["250.01", "414", "428", "786", "410", "38", "V57"][: 6 + seed % 2]
        diagnosis = random.choice(codes, 400)
        label = np.isin(diagnosis, ["414", "786", "38"])
        frame = pd.DataFrame({"diagnosis": diagnosis, "age": random.normal(60, 9, 400)})
        return frame.assign(label=label)

    result = camdot.simulate({name: site(seed) for seed, name in enumerate("atb", 1)}, "a")
    assert "V57" in result.model.space.encoding.columns.categories["diagnosis"]
    assert result.accuracy > 0.95
