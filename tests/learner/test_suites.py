import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from camdot.cli import main
from camdot.simulations import demo
from camdot.simulations.baselines.peers import PEERS, Predicted
from camdot.simulations.datasets.suites import load_suite
from camdot.simulations.experiments.ablation import FULL, SOURCE_ONLY, STEPS, ablate
from camdot.simulations.experiments.suites import measure_predictions, summarise


def test_the_ablation_shows_what_each_part_adds_on_the_demo():
    sites = demo.sites()
    result, _, by_step = ablate(sites, demo.TARGET, seed=0, device="cpu")
    labels = (result.model.classes_[by_step[step].argmax(axis=1)] for step in STEPS)
    source_only, linear, _, whole = (np.mean(part == sites[demo.TARGET][1]) for part in labels)
    assert source_only < linear
    assert whole > source_only + 0.15


@pytest.mark.parametrize("name", PEERS)
def test_a_peer_learns_an_easy_task_with_missing_values(name):
    random = np.random.default_rng(0)
    labels = np.array(["no", "yes"] * 70)
    rows = random.normal(size=(140, 4)) + 4 * (labels == "yes")[:, None]
    rows[3, 1] = np.nan
    predicted = PEERS[name]([(rows[:70], labels[:70])], rows[70:], 0)
    assert (predicted.labels == labels[70:]).mean() > 0.95
    np.testing.assert_allclose(predicted.probabilities.sum(axis=1), 1, atol=1e-4)


def test_the_summary_counts_harm_by_target_and_picks_the_best_peer():
    accuracies = dict.fromkeys(STEPS, (0.8, 0.8)) | {FULL: (0.9, 0.7)}
    accuracies |= {"weak": (0.5, 0.9), "strong": (0.8, 0.7)}
    results = pd.DataFrame(
        {"suite": "s", "method": method, "target": target, "accuracy": accuracy}
        for method, pair in accuracies.items()
        for target, accuracy in enumerate(pair)
    ).assign(
        balanced_accuracy=lambda table: table["accuracy"],
        estimate=0.85,
        calibration_error=0,
        auc=1,
        brier=0,
        **{"before refining": 0.8, "refined": 0.9},
    )
    rows = summarise(results).loc["s"]
    assert rows.accuracy[["best peer: strong", SOURCE_ONLY]].tolist() == [75, 80]
    assert rows.loc[FULL, ["targets harmed", "estimate error"]].tolist() == ["1 of 2", 10]


def test_the_figures_of_two_classes_are_scikit_learns_and_errors_do_not_cancel():
    risks, truth = np.repeat([0.55, 0.95], 4), np.array([1, 1, 1, 1, 1, 1, 0, 0])
    figures = measure_predictions(Predicted(np.arange(2), np.c_[1 - risks, risks]), truth)
    assert figures["calibration_error"] == pytest.approx(0.45)
    assert figures["brier"] == pytest.approx(brier_score_loss(truth, risks))
    assert figures["auc"] == pytest.approx(roc_auc_score(truth, risks))


def test_heart_disease_has_two_classes_and_keeps_its_gaps(real_data):
    sites = load_suite("Heart disease", real_data)
    assert sum(len(labels) for _, labels in sites.values()) == 920
    assert all(set(labels) == {0, 1} for _, labels in sites.values())
    assert np.isnan(sites["hungarian"][0]).any()


def test_a_folder_without_the_suites_is_named(tmp_path, capsys):
    assert main(["experiment", "suites", "--data", str(tmp_path), "--out", str(tmp_path)]) == 1
    assert "office-caltech/surf" in capsys.readouterr().err
