"""A useless result is never praised, and a good one is."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from study.blobs import blobs, changed, setting
from study.recording import Recording

import camdot
from camdot.cli import main


def loans(seed, n_rows=2500, strength=0.5):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 6))).add_prefix("x")
    risk = expit(strength * frame.iloc[:, :3].sum(axis=1) - 3)
    return frame.assign(label=np.where(random.random(n_rows) < risk, "default", "good"))


def banks(labelled=True, **options):
    sites = {name: loans(seed, **options) for seed, name in enumerate("tab")}
    return sites if labelled else {**sites, "t": sites["t"].drop(columns="label")}


def without_labels(sites):
    return {**sites, "t": sites["t"][0]}


@pytest.mark.parametrize("labelled", [True, False])
def test_labels_that_miss_the_rare_class_are_not_to_be_used(labelled):
    result = camdot.simulate(banks(labelled), "t")
    assert result.estimated_accuracy > 0.9
    assert result.verdict == "do-not-use"
    reasons = " ".join(result.verdict_reasons)
    assert "no better than doing nothing" in reasons and "class 'default'" in reasons
    assert "--find" in reasons


@pytest.mark.parametrize("width", [12, 300])
def test_a_good_result_is_to_be_used_and_all_three_places_say_so(width, tmp_path, capsys):
    for name, (rows, classes) in blobs(width=width, spread=2).items():
        np.savez(tmp_path / name, X=rows, **({} if name == "t" else {"y": classes}))
    assert (
        main(["simulate", *map(str, tmp_path.glob("*.npz")), "--target=t", f"--out={tmp_path}"])
        == 0
    )
    written, said = json.loads((tmp_path / "result.json").read_text()), capsys.readouterr().out
    assert written["verdict"] == "use" and "Verdict: use." in said
    assert written["verdict_reasons"][0] in said
    assert "Use these labels" in (tmp_path / "report.html").read_text()


def holes(share):
    return lambda rows: np.where(np.random.default_rng(0).random(rows.shape) < share, np.nan, rows)


GAPS = {
    "nine cells in ten": (holes(0.9), "do-not-use"),
    "half of the cells": (holes(0.5), "check"),
    "every second row": (setting(slice(None, None, 2), np.nan), "do-not-use"),
    "every fifth row": (setting(slice(None, None, 5), np.nan), "check"),
}


@pytest.mark.parametrize("width", [20, 300])
@pytest.mark.parametrize("case", GAPS)
def test_gaps_at_the_target_lower_the_verdict_and_the_estimate(case, width):
    change, verdict = GAPS[case]
    sites = changed(blobs((400,) * 3, width, spread=5 / width**0.5), change, ["t"])
    result = camdot.simulate(without_labels(sites), "t")
    assert result.verdict == verdict
    assert result.estimated_accuracy < np.mean(result.labels == sites["t"][1]) + 0.07


def test_a_target_that_lacks_many_columns_or_has_another_unit_is_to_be_checked():
    sites = {
        s: pd.DataFrame(x + 9).add_prefix("x").assign(label=y)
        for s, (x, y) in blobs(width=12, spread=3).items()
    }
    target = sites["t"].drop(columns="label")
    assert camdot.simulate({**sites, "t": target}, "t").verdict == "use"
    for changed_target in (target.iloc[:, 4:], target.assign(x0=target.x0 * 100)):
        result = camdot.simulate({**sites, "t": changed_target}, "t")
        assert result.verdict == "check" and "'x0'" in result.verdict_reasons[0]


def test_measured_accuracy_comes_first_and_a_missed_estimate_is_said():
    sites = blobs(spread=2)
    rows, classes = sites["t"]
    wrong = camdot.simulate(
        {**sites, "t": (rows, np.where(np.arange(150) < 90, (classes + 1) % 3, classes))}, "t"
    )
    assert wrong.estimated_accuracy > 0.9 and wrong.verdict == "do-not-use"
    assert wrong.verdict_reasons[0].startswith("60 of the 150")
    assert "The estimate missed" in wrong.verdict_reasons[-1]


@pytest.mark.parametrize("recall", [0.5, 0.8])
def test_find_flags_rows_that_hold_the_share_asked_for(recall, tmp_path):
    sites = banks(n_rows=4000, strength=0.8)
    result = camdot.simulate(sites, "t", find="Default", recall=recall, out=tmp_path)
    table, is_true = pd.read_csv(tmp_path / "predictions.csv"), sites["t"].label == "default"
    assert list(table)[3:] == ["probability:default", "probability:good", "note", "flagged"]
    assert table.flagged[is_true].mean() == pytest.approx(recall, abs=0.08)
    found = result.to_dict()["find"]
    assert found["flagged"] == table.flagged.sum() < 2000
    assert found["expected_true"] == pytest.approx((table.flagged & is_true).sum(), rel=0.2)
    assert result.verdict == "check"
    later = camdot.load(tmp_path / "model.camdot").apply(sites["t"][:50])
    assert later.flagged.tolist() == table.flagged[:50].tolist()


def test_the_class_to_find_stays_at_the_target():
    assert b"default" not in Recording(banks(n_rows=600), find="default").received()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"find": "fraud"}, "'fraud' is not a class; the classes are 'default', 'good'"),
        ({"recall": 0.8}, "add `find`"),
        ({"find": "good", "recall": 80}, "such as 0.8"),
    ],
)
def test_a_search_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(camdot.CamdotError, match=message):
        camdot.simulate(banks(n_rows=600), "t", **options)
