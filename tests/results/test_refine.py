"""Labels that the target gives, and the reasons for a row's label."""

import json

import numpy as np
import pandas as pd
import pytest
from study.blobs import blobs

import camdot
from camdot.cli import main

NAMES = np.array(["adenoma", "carcinoma", "lipoma", "sarcoma"], object)


def wards(seed=0, n_rows=600):
    """At the target, one class lies where no source has seen it."""
    sites = {}
    for name, (rows, classes) in blobs((n_rows, 400, 400), 12, 4, spread=2, seed=seed).items():
        if name == "t":
            rows[classes == 3] += (
                0.8 * (rows[classes == 0].mean(axis=0) - rows[classes == 3].mean(axis=0))
                + 5 * np.eye(12)[0]
            )
        frame = pd.DataFrame(rows).add_prefix("x").assign(label=NAMES[classes])
        sites[name] = frame.assign(id=[f"{n:05}" for n in range(len(rows))])
    return sites


SITES = wards()
TRUTH = SITES["t"].set_index("id").label
ROWS = SITES["t"].drop(columns="label")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    ROWS.to_csv(out / "rows.csv", index=False)
    return camdot.simulate({**SITES, "t": out / "rows.csv"}, "t", out=out), out


def wanted(folder, count=50):
    return pd.read_csv(folder / "to-label.csv", dtype=str).id[:count].tolist()


def run(model, labels, out, data):
    return main(["refine", str(model), str(data), f"--labels={labels}", f"--out={out}"])


def test_every_row_is_listed_once_with_an_empty_label(study):
    table = pd.read_csv(study[1] / "to-label.csv", dtype=str)
    assert list(table) == ["id", "label"] and table.label.isna().all()
    assert sorted(table.id) == sorted(TRUTH.index)


def test_fifty_labels_mend_the_model_and_measure_it(study):
    result, out = study
    refined = result.model.refine(ROWS, TRUTH[wanted(out)].to_dict())
    accuracy = np.mean(refined.labels == TRUTH)
    assert np.mean(result.labels == TRUTH) < 0.85 < 0.97 < accuracy
    assert refined.estimate.low <= accuracy <= refined.estimate.high
    assert 16 <= refined.progress.random <= 20 and refined.progress.changed > 80
    fresh = wards(n_rows=600)["t"].assign(x1=lambda t: t.x1 + 0.01)
    assert np.mean(refined.model.predict(fresh) == fresh.label) > 0.97


def test_a_given_label_is_kept_even_if_it_is_wrong_and_then_does_little_harm(study):
    labels = TRUTH[wanted(study[1])].copy()
    labels.iloc[::10] = labels.iloc[::10].map(dict(zip(NAMES, np.roll(NAMES, 1), strict=True)))
    refined = study[0].model.refine(ROWS, labels)
    for found in (refined.labels, refined.model.predict(ROWS[::-1])[::-1]):
        assert pd.Series(found, TRUTH.index)[labels.index].tolist() == labels.tolist()
    assert np.mean(refined.labels == TRUTH) > 0.9


def test_labels_that_are_only_learnt_by_heart_do_not_count_as_hits(study):
    ids, draws = wanted(study[1], 90), np.random.default_rng(0).choice(NAMES, (6, 90))
    results = [study[0].model.refine(ROWS, dict(zip(ids, own, strict=True))) for own in draws]
    # Chance gets a quarter right. One draw of 30 tested labels can be far off that.
    assert np.mean([r.progress.right_after / r.progress.random for r in results]) < 0.36
    assert np.mean([r.estimate.high for r in results]) < 0.65
    assert all(r.verdict != "use" for r in results)


def test_labels_of_the_users_own_choice_measure_nothing(study):
    refined = study[0].model.refine(ROWS, TRUTH[wanted(study[1], 2)].to_dict())
    assert refined.progress.random == 0
    assert "measure nothing" in refined.verdict_reasons[-1]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_file_may_come_back_from_a_spreadsheet(study, suffix, tmp_path):
    result, out = study
    table = pd.read_csv(out / "to-label.csv", dtype=str)
    table["label"] = (" " + table.id.map(TRUTH).str.upper()).where(table.index < 50)
    table = table.assign(
        id=table.id.astype(int), remark="ask the surgeon about row " + table.id
    ).sort_values("id")
    path = tmp_path / f"labels.{suffix}"
    table.to_csv(path, index=False, sep=";") if suffix == "csv" else table.to_excel(
        path, index=False
    )
    assert run(out / "model.camdot", path, tmp_path, out / "rows.csv") == 0
    clean = result.model.refine(out / "rows.csv", TRUTH[wanted(out)].to_dict())
    assert pd.read_csv(tmp_path / "predictions.csv").label.tolist() == clean.labels.tolist()
    written = json.loads((tmp_path / "result.json").read_text())
    assert written["estimated_accuracy"] == pytest.approx(clean.estimated_accuracy, abs=0.002)
    assert "What your labels changed" in (tmp_path / "report.html").read_text()


def test_rounds_add_up_and_no_filled_in_file_is_lost(study, tmp_path):
    study[0].save(tmp_path)
    given = []
    for _ in range(2):
        given += (ids := wanted(tmp_path, 24))
        TRUTH[ids].to_csv(tmp_path / "to-label.csv")
        assert (
            run(
                tmp_path / "model.camdot",
                tmp_path / "to-label.csv",
                tmp_path,
                study[1] / "rows.csv",
            )
            == 0
        )
    assert (
        json.loads((tmp_path / "result.json").read_text())["refinement"]["given"]
        == len({*given})
        == 48
    )
    assert not {*wanted(tmp_path, 600)} & {*given}
    kept = pd.concat(pd.read_csv(tmp_path / f"labelled-{n}.csv", dtype=str) for n in (1, 2))
    assert kept.id.tolist() == given

    later = wards(n_rows=600)["t"].assign(x1=lambda t: t.x1 + 0.01)
    again = camdot.load(tmp_path / "model.camdot").refine(
        later, later.label.where(later.index < 3).tolist()
    )
    assert again.accuracy > 0.95 and len(again.model.correction.given.keys) == 51


def test_a_class_that_no_source_had_becomes_a_class(study, tmp_path):
    truth = TRUTH.replace("sarcoma", "cyst")
    refined = study[0].model.refine(ROWS, truth[wanted(study[1])], out=tmp_path, find="cyst")
    assert "no source had 'cyst'" in refined.warnings[-1]
    assert np.mean(camdot.load(tmp_path / "model.camdot").predict(ROWS) == truth) > 0.95
    assert (
        pd.read_csv(tmp_path / "predictions.csv").flagged[truth.to_numpy() == "cyst"].mean() > 0.7
    )


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            {"00001": "lipoma", "00002": "carcinmoa"},
            "'carcinmoa' is no class, and looks like 'carcinoma'",
        ),
        ({"00001": "lipoma", "00002": "aden"}, "looks like 'adenoma'"),
        ({"00001": 0, "00002": 1}, "none of the labels"),
        ({"77777": "lipoma"}, "ids that no row of the data has: '77777'"),
        ({"00001": "lipoma", "1": "sarcoma"}, "has two labels"),
        ({"00001": None}, "no row has a label yet"),
        (pd.DataFrame({"row": [1], "label": ["lipoma"]}), "columns 'id' and 'label'"),
    ],
)
def test_a_slip_in_the_labels_is_named(study, labels, message):
    with pytest.raises(camdot.CamdotError, match=message):
        study[0].model.refine(ROWS, labels)


def test_rows_that_share_an_id_or_their_values_keep_their_own_labels(study):
    rows = pd.concat([ROWS[:40], ROWS[:1].assign(id="twin"), ROWS[50:51].assign(id="00001")])
    refined = study[0].model.refine(rows, {"00000": "lipoma", "00001 (row 42)": "sarcoma"})
    assert refined.predictions.is_given.nonzero()[0].tolist() == [0, 41]


def planted(seed, n_rows=1500):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(50, 10, (n_rows, 10)).round()).add_prefix("lab ")
    frame["ward"] = random.choice(list("abcd"), n_rows)
    return frame.assign(label=np.where((frame["lab 4"] > 62) | (frame.ward == "c"), "ill", "well"))


def test_the_reasons_name_a_planted_cause(tmp_path):
    sites = {name: planted(seed) for seed, name in enumerate("tab")}
    result, rows = camdot.simulate(sites, "t", out=tmp_path), sites["t"]
    assert {n for n, _ in result.model.weigh(result.dataset, np.arange(200)).importances()[:2]} == {
        "lab 4",
        "ward",
    }
    assert "lab 4 = 6" in (tmp_path / "report.html").read_text()
    rows.to_csv(tmp_path / "t.csv", index=False)
    assert (
        main(
            [
                "predict",
                f"{tmp_path}/model.camdot",
                f"{tmp_path}/t.csv",
                "--explain",
                f"--out={tmp_path}/p.csv",
            ]
        )
        == 0
    )
    first = pd.read_csv(tmp_path / "p.csv").reason_1
    by_lab, by_ward = (
        (rows["lab 4"] > 64) & (rows.ward != "c"),
        (rows["lab 4"] < 60) & (rows.ward == "c"),
    )
    assert (
        first[by_lab] == rows["lab 4"][by_lab].map("lab 4 = {:g}: for ill".format)
    ).mean() > 0.95
    assert (first[by_ward] == "ward = c: for ill").mean() > 0.95
    assert result.model.apply(rows[7:8], explain=True).reasons[0, 0] == first[7]


def test_after_refine_the_reasons_are_the_refined_models(study):
    refined = study[0].model.refine(ROWS, TRUTH[wanted(study[1])].to_dict())
    reasons, is_given = (
        refined.model.apply(ROWS, explain=True).reasons,
        refined.predictions.is_given,
    )
    moved = (TRUTH == "sarcoma").to_numpy() & ~is_given
    assert (
        np.mean(
            [
                text.startswith("x0 = ") and text.endswith("for sarcoma")
                for text in reasons[moved, 0]
            ]
        )
        > 0.8
    )
    assert not reasons[is_given].any()
