import numpy as np
import pandas as pd
import pytest

import camdot
from camdot.cli import main
from camdot.server.learning.learner import learn
from camdot.simulations.experiments.head_studies import anomaly_studies, open_set_studies
from camdot.simulations.options import ExperimentOptions

HEAD_COLUMNS = ["anomaly_score", "is_anomaly", "unknown_score", "is_unknown"]


def camdot_command(*words):
    assert not main([str(word) for word in words])


def test_both_heads_travel_in_the_model_and_predict_applies_them(blobs, tmp_path):
    target, labels = blobs([0, 1, 2, 3] * 2 + [5], 270, seed=3, shift=0.2)
    for seed, name in enumerate("ab"):
        rows, classes = blobs(range(4), 300, seed)
        np.savez(tmp_path / f"{name}.npz", X=rows, y=classes)
    np.save(tmp_path / "target.npy", target)
    np.save(tmp_path / "normal.npy", blobs(range(4), 300, seed=4, shift=0.2)[0])
    np.save(tmp_path / "few.npy", target[5:12])
    sites = [tmp_path / name for name in ("a.npz", "b.npz", "target.npy")]
    heads = ["--head", "anomaly", "--head", "open-set", "--normal", tmp_path / "normal.npy"]

    camdot_command("simulate", *sites, "--target", "target", *heads, "--out", tmp_path / "out")
    study = pd.read_csv(tmp_path / "out" / "predictions.csv")
    for flag in ("is_anomaly", "is_unknown"):
        assert study[flag][labels == 5].mean() > 0.9
        assert study[flag][labels != 5].mean() < 0.12

    model = tmp_path / "out" / "model.camdot"
    camdot_command("predict", model, tmp_path / "few.npy", "--out", tmp_path / "few.csv")
    few = pd.read_csv(tmp_path / "few.csv")
    assert few[HEAD_COLUMNS].equals(study[HEAD_COLUMNS][5:12].reset_index(drop=True))


def test_self_training_sees_only_the_known_rows(blobs, monkeypatch):
    seen = []

    def watched(state):
        seen.append(len(state.target))
        return learn(state)

    monkeypatch.setattr("camdot.server.learning.training.learn", watched)
    target, labels = blobs([0, 1, 2, 5, 6], 500, seed=3, shift=0.3)
    sites = {"a": blobs(range(3), 300, 1), "b": blobs(range(3), 300, 2), "target": target}
    result = camdot.simulate(sites, "target", head="open-set")

    known, flags = labels < 3, result.predictions.heads["is_unknown"]
    assert flags[~known].mean() > 0.95
    assert flags[known].mean() < 0.12
    assert seen == [pytest.approx(np.sum(known), rel=0.2)]
    assert np.mean(result.labels[known] == labels[known]) > 0.98


def test_the_heads_beat_their_baselines_on_office_caltech(real_data, tmp_path):
    options = ExperimentOptions(tmp_path, real_data, quick=True, device="cpu")
    table = pd.DataFrame([*open_set_studies(options), *anomaly_studies(options)])
    ours = table.method.str.startswith("--head")
    assert (table.auc[ours].to_numpy() > table.auc[~ours].to_numpy()).all()
    assert table.auc[table.method == "--head open-set"].item() > 98
    assert (table.false_alarms[ours] < 12).all()


@pytest.mark.parametrize(
    ("name", "task", "method"),
    [("one-class", "MNIST", "DeepSVDD()"), ("open-set", "MNIST 6 + 4", "CROSR")],
)
def test_the_quick_experiments_write_their_results(name, task, method, real_data, tmp_path):
    camdot_command("experiment", name, "--quick", "--data", real_data, "--out", tmp_path)
    results = pd.read_csv(tmp_path / "results.csv")
    assert results.auc[(results.task == task) & (results.method == method)].mean() > 90
    assert "extremes.png" in (tmp_path / "index.html").read_text()
    assert (tmp_path / "extremes.png").read_bytes().startswith(b"\x89PNG")
