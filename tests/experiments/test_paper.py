import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat

import camdot
from camdot.cli import main
from camdot.simulations.datasets.office_caltech import SITES
from camdot.simulations.experiments import office_caltech as experiment
from camdot.simulations.experiments.office_caltech_tasks import METHODS, Task, score_methods

CLASSES = np.tile([1, 2, 3], 20)


def blobs(seed):
    return np.random.default_rng(seed).normal(size=(60, 4)) + 9 * np.eye(4)[CLASSES]


def test_nine_sources_learn_the_spirals(tmp_path):
    assert not main(["experiment", "spirals", "--seeds", "2", "--out", str(tmp_path)])
    results = pd.read_csv(tmp_path / "results.csv").groupby("sources").mean()
    assert list(results.index) == [3, 6, 9]
    assert results.accuracy[9] >= 97
    assert (tmp_path / "decision-regions.png").read_bytes().startswith(b"\x89PNG")


def test_office_caltech_runs_every_method_on_every_task(tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "_QUICK_ITERATIONS", 1)
    (folder := tmp_path / "office-caltech/surf").mkdir(parents=True)
    for seed, name in enumerate(SITES.values()):
        savemat(folder / f"{name}.mat", {"fts": blobs(seed), "labels": CLASSES[:, None]})
    out = tmp_path / "out"
    assert not main(f"experiment office-caltech --quick --data {tmp_path} --out {out}".split())
    results = pd.read_csv(out / "results.csv")
    compared = results.pivot(index="task", columns="method", values="accuracy").dropna()
    assert set(compared.columns) == set(METHODS)
    assert set(compared.index) == {
        *("CWD→A", "CW→A", "C→A", "D→A", "AWD→C", "AW→C", "A→C", "D→C", "ACW→D", "ACD→W")
    }
    assert (results[results.method != "S-CNN"][["accuracy", "auc"]] > 95).all(axis=None)
    assert set(results[results.target_labels > 0].method) == {"A-SVM"}
    assert results.dropna().task.nunique() == 12
    assert "mutual-information.png" in (out / "index.html").read_text()


def test_only_a_svm_follows_the_targets_labels():
    sites = {"A": (blobs(0), np.roll(CLASSES, 1).astype(str)), "C": (blobs(1), CLASSES.astype(str))}
    methods = [method for method in METHODS if method != "S-CNN"]
    study = camdot.simulate(sites, "A")
    scored = score_methods(Task("C", "A"), sites, study, methods, 0, torch.device("cpu"))
    assert [one["method"] for one in scored if one["accuracy"] > 5] == ["A-SVM"]


def test_claims_count_what_goes_against_the_paper_too():
    means = pd.DataFrame(
        [("C", 60, 0.5), ("W", 40, 0.9), ("D", 30, 0.1), ("CW", 65, None), ("CWD", 55, None)],
        columns=["sources", "accuracy", "mutual_information"],
    )
    counts, order = experiment.claims(means.assign(target="A"))
    assert "accuracy in 4 of 6 cases. Of two" in counts
    assert counts.endswith("in 2 of 3 cases.")
    assert "for A, W > C > D (the paper: C > W > D)" in order


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("office-caltech --data {}", "amazon.mat does not exist"),
        ("office-caltech --data {}/absent", "must be a folder"),
        ("office-caltech --data {} --only SVM", "--only takes CAMDOT"),
        ("spirals --seeds 0", "1 or more"),
    ],
)
def test_bad_options_are_named(words, message, tmp_path, capsys):
    assert main(["experiment", *words.format(tmp_path).split(), "--out", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err
