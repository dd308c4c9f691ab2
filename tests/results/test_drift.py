"""What `predict` does with rows that are not what the model was fitted to."""

import numpy as np
import pandas as pd
import pytest
from study.blobs import blobs, word_counts

import camdot
from camdot.cli import main


def patients(seed, n_rows=500):
    random = np.random.default_rng(seed)
    severity = random.normal(size=n_rows)

    def lab(weight=1):
        return weight * severity + random.normal(0, 0.5, n_rows)

    columns = {
        "creatinine": np.exp(0.5 * lab()),
        "weight": 75 - 8 * lab(),
        "temperature": 37.5 + 0.6 * lab(),
        "pulse": 85 + 12 * lab(),
        "pressure": 120 - 15 * lab(),
        "urea": np.exp(2 + 0.4 * lab()),
        "stay": random.poisson(3, n_rows)
        * (random.random(n_rows) < 0.4)
        * random.lognormal(size=n_rows),
        "diabetic": (random.random(n_rows) < 0.15).astype(int),
        "sex": random.choice(["F", "M"], n_rows),
    }
    return pd.DataFrame(columns).assign(label=np.where(lab() > 0.5, "died", "lived"))


@pytest.fixture(scope="module")
def model():
    return camdot.simulate({name: patients(seed) for seed, name in enumerate("tab")}, "t").model


NEW = patients(9).drop(columns="label")
PLAIN = {
    "creatinine": [
        lambda x: x * 88.4,
        lambda x: x / 88.4,
        lambda x: x.where(x.index < 300, x * 88.4),
    ],
    "weight": [lambda x: x * 2.2, lambda x: x / 6.35, lambda x: np.where(x > 75, "heavy", "light")],
    "temperature": [lambda x: x * 1.8 + 32, lambda x: x + 273],
    "stay": [lambda x: x * 24],
    "diabetic": [lambda x: x + 1],
    "sex": [lambda x: x.map({"F": "female", "M": "male"}), lambda x: (x == "F") + 1],
}


@pytest.mark.parametrize(("column", "change"), [(c, f) for c in PLAIN for f in PLAIN[c]])
def test_another_unit_coding_or_kind_is_refused_by_name(model, column, change):
    rows = NEW.assign(**{column: change(NEW[column])})
    with pytest.raises(camdot.CamdotError, match=f"column '{column}' .*`accept_drift`"):
        model.predict(rows)
    assert f"'{column}'" in model.apply(rows, accept_drift=True).drift[0]


@pytest.mark.parametrize("n_rows", [1, 5, 12, 30, 500])
def test_later_rows_of_the_same_site_raise_no_alarm(model, n_rows):
    batches = [model.apply(patients(seed, n_rows)) for seed in range(10, 40)]
    assert sum(len(batch.drift) for batch in batches) <= 1
    assert all(batch.is_judged.all() for batch in batches)


def test_milder_drift_and_new_categories_are_reported(model):
    sicker = NEW.assign(pulse=NEW.pulse + 12, sex=NEW.sex.mask(NEW.index < 20, "X"), urea=np.nan)
    drift = "\n".join(model.apply(sicker).drift)
    assert "'pulse' has moved" in drift and "'urea' is empty in 100%" in drift
    assert "'sex' has new values in 4% of the rows: 'X'" in drift


def test_the_command_writes_nothing_until_drift_is_accepted(model, tmp_path, capsys):
    model.save(tmp_path / "model")
    NEW.assign(creatinine=NEW.creatinine * 88.4).to_csv(tmp_path / "new.csv", index=False)
    words = [
        "predict",
        *(str(tmp_path / n) for n in ("model", "new.csv")),
        f"--out={tmp_path}/out.csv",
    ]
    assert main(words) == 1 and not (tmp_path / "out.csv").exists()
    assert "'creatinine'" in capsys.readouterr().err
    assert main([*words, "--accept-drift"]) == 0
    assert "Drift: column 'creatinine'" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "out.csv").note.str.contains("creatinine").mean() > 0.9


def test_a_row_with_too_little_gets_no_label_alone_or_among_others(model, tmp_path):
    rows = NEW[:30].copy()
    rows.loc[:9, rows.columns != "weight"] = np.nan
    model.predict_to_csv(rows, tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.loc[:9, ["label", "confidence", "probability:died"]].isna().all(axis=None)
    assert set(table.note[:10]) == {"too few values to go on"}
    assert table.label[10:].tolist() == model.predict(NEW[10:30]).tolist()
    assert model.predict(rows[:1]).tolist() == [None]


def test_columns_that_no_longer_go_together_are_refused(model):
    noise = NEW.apply(
        lambda column: np.random.default_rng(list(column.name.encode())).permutation(column)
    )
    with pytest.raises(camdot.CamdotError, match="noise"):
        model.predict(noise)


@pytest.mark.parametrize("width", [40, 300])
def test_noise_and_another_unit_are_refused_in_a_bare_matrix(width):
    sites = blobs(width=width, n_classes=5)
    model, rows = camdot.simulate(sites, "t").model, sites["t"][0]
    random = np.random.default_rng(0)
    for strange in (
        random.normal(size=rows.shape),
        random.permuted(rows, axis=0),
        rows * 255,
        rows / 255,
    ):
        with pytest.raises(camdot.CamdotError, match="accept_drift"):
            model.predict(strange)
    assert model.apply(rows[sites["t"][1] == 0]).is_judged.all()


def test_an_empty_document_gets_no_label():
    sites = word_counts(3000)
    rows = sites["t"][0][:2].multiply(np.array([[0], [1]])).tocsr()
    assert camdot.simulate(sites, "t").model.predict(rows).tolist() == [None, 1]
