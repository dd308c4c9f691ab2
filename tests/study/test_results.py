"""A study's files, and the model that it leaves."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from study.blobs import blobs, save

import camdot
from camdot.cli import main

SITES = blobs((300, 150, 150), spread=0.3)
TARGET_ROWS = SITES["t"][0]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    words = ["simulate", *save(SITES, folder), "--target", "t", "--device", "cpu"]
    assert main([*words, "--out", str(folder / "out")]) == 0
    return folder


@pytest.fixture(scope="module")
def result():
    return camdot.simulate(SITES, "t", device="cpu")


def test_the_command_writes_what_python_returns(folder, result):
    predictions = pd.read_csv(folder / "out/predictions.csv")
    assert list(predictions) == [
        "id",
        "label",
        "confidence",
        *(f"probability:{c}" for c in range(3)),
        "note",
    ]
    assert predictions.id.tolist() == list(range(1, 301))
    assert predictions.label.tolist() == result.labels.tolist()
    np.testing.assert_allclose(predictions.confidence, result.confidence, atol=1e-4)
    assert (folder / "out/model.camdot").read_bytes() == result.model.file_content()


def test_result_json_scores_the_predictions_and_explains_itself(folder, result):
    written = json.loads((folder / "out/result.json").read_text())
    assert written["accuracy"] == np.mean(result.labels == SITES["t"][1])
    assert 0.7 < written["source_only_accuracy"] < 1
    low, high = written["estimated_accuracy_interval"]
    assert 0 <= low < written["estimated_accuracy"] < high <= 1
    assert low - 0.05 < written["accuracy"] < high

    information = [source["mutual_information"] for source in written["sources"]]
    assert information == sorted(information, reverse=True)
    assert {source["site"] for source in written["sources"]} == {"s1", "s2"}
    assert all(source["selected"] and source["reason"] for source in written["sources"])
    choices = {c["name"] for c in written["choices"] if c["value"] and c["reason"]}
    assert choices >= {"scaling", "classifier", "alignment", "site experts"}

    assert written["seed"] == 0 and written["settings"]["device"] == written["device"] == "cpu"
    assert written["versions"]["torch"].startswith(torch.__version__.split("+")[0])
    assert written["stages"]["upload"]["bytes_from_sites"] > 120 * written["uploaded_components"]
    assert all(stage["seconds"] >= 0 for stage in written["stages"].values())


def test_confidence_is_calibrated(result):
    right = result.labels == SITES["t"][1]
    sure = result.confidence > np.median(result.confidence)
    assert abs(result.confidence.mean() - right.mean()) < 0.12
    assert right[sure].mean() > right[~sure].mean()


def test_predict_on_the_targets_file_repeats_the_study(folder):
    words = [folder / "out/model.camdot", folder / "t.npz", "--out", folder / "again.csv"]
    assert main(["predict", *map(str, words)]) == 0
    assert (folder / "again.csv").read_bytes() == (folder / "out/predictions.csv").read_bytes()


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_a_prediction_depends_on_neither_batch_size_nor_row_order(folder, result, batch):
    model = camdot.load(folder / "out/model.camdot")
    order = np.random.default_rng(batch).permutation(300)[: 40 * batch]
    parts = [model.apply(TARGET_ROWS[order[i : i + batch]]) for i in range(0, len(order), batch)]
    assert np.concatenate([part.labels for part in parts]).tolist() == list(result.labels[order])
    confidence = np.concatenate([part.confidence for part in parts])
    np.testing.assert_allclose(confidence, result.confidence[order], atol=1e-6)


def test_strange_neighbours_change_no_prediction(result):
    strange = np.repeat([[0], [np.nan], [1e30], [-1e30]], 40, axis=1)
    rows = np.vstack([np.tile(strange, (1000, 1)), TARGET_ROWS])
    assert result.model.predict(rows, accept_drift=True)[-300:].tolist() == result.labels.tolist()
    np.testing.assert_allclose(result.model.predict_proba(strange).sum(axis=1), 1)


def test_the_seed_decides_the_result_and_nothing_else_does(result):
    torch.manual_seed(123)
    again = camdot.simulate(dict(reversed(SITES.items())), "t", device="cpu")
    other = camdot.simulate(SITES, "t", device="cpu", seed=1)
    assert again.model.file_content() == result.model.file_content()
    assert other.model.file_content() != result.model.file_content()


def test_a_study_changes_neither_its_input_nor_torchs_generator():
    sites, state = blobs(), torch.get_rng_state()
    camdot.simulate(sites, "t")
    np.testing.assert_equal(sites, blobs())
    assert torch.equal(state, torch.get_rng_state())


def test_in_the_demo_adaptation_visibly_helps(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    written, printed = json.loads((tmp_path / "result.json").read_text()), capsys.readouterr().out
    assert written["accuracy"] > max(0.8, written["source_only_accuracy"] + 0.15)
    assert [s["site"] for s in written["sources"] if not s["selected"]] == ["mislabelled"]
    assert f"{written['accuracy']:.1%}" in printed and str(tmp_path) in printed


@needs_gpu
def test_the_gpu_is_the_default_and_agrees_with_the_cpu(result, tmp_path):
    on_gpu = camdot.simulate(SITES, "t", out=tmp_path)
    assert on_gpu.to_dict()["device"].startswith("cuda")
    assert np.mean(on_gpu.labels == result.labels) > 0.95
    assert (camdot.load(tmp_path / "model.camdot").predict(TARGET_ROWS) == on_gpu.labels).all()


@needs_gpu
def test_asking_for_the_cpu_leaves_the_gpu_alone():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    camdot.simulate(SITES, "t", device="cpu")
    assert torch.cuda.max_memory_allocated() == before
