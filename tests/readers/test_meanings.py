"""What a cell, a column or a label means, and the options that settle it."""

import numpy as np
import pandas as pd
import pytest
from clinics import clinic

import camdot
from camdot.cli import main
from camdot.client.data.reading import read
from camdot.common.errors import DataError

SITES = {name: clinic(seed, 150) for seed, name in enumerate("tab")}
TABLE = SITES["t"]


def with_gaps(value, columns=("marker", "age")):
    return TABLE.assign(
        **{c: TABLE[c].mask(TABLE.index % 7 == n, value) for n, c in enumerate(columns)}
    )


@pytest.mark.parametrize("code", [-999, -99, -9, 999, 9999, -9999.9, 99999])
def test_a_conventional_code_is_missing_and_the_study_says_so(code):
    result = camdot.simulate({**SITES, "t": with_gaps(code)}, "t")
    blank = camdot.simulate({**SITES, "t": with_gaps(np.nan)}, "t")
    np.testing.assert_array_equal(result.confidence, blank.confidence)
    assert f"{code:g} stands 44 times in 'marker', 'age'" in result.warnings[0]
    assert result.model.predict_proba(with_gaps(code)[:1]) == pytest.approx(
        blank.predictions.probabilities[:1]
    )


def test_a_code_that_only_later_rows_have_is_missing_too():
    model = camdot.simulate(SITES, "t").model
    np.testing.assert_array_equal(*(model.predict_proba(with_gaps(v)) for v in (-999, np.nan)))


def test_a_value_among_the_others_is_no_code_and_none_keeps_every_number():
    assert read(with_gaps(99, ["pulse"])).numbers[:, 3].tolist().count(99) >= 22
    assert read(with_gaps(-999), missing="none").numbers.min() == -999


def test_another_far_value_is_named_until_missing_settles_it():
    with pytest.raises(DataError, match=r"-200 recurs in 'marker', 'age'.*--missing -200"):
        read(with_gaps(-200))
    assert "-200 recurs in 'age'" in read(with_gaps(-200, ["age"])).warnings[0]
    for code in (-200, "n.d."):
        found = read(with_gaps(np.nan).astype(object).fillna(code), missing=code)
        np.testing.assert_array_equal(found.numbers, read(with_gaps(np.nan)).numbers)


def test_options_say_what_a_column_is_and_the_model_remembers_them(tmp_path):
    for name, table in SITES.items():
        table = table.drop(columns="id").assign(
            bed=table.index % 4, leak=table.label, token=table.age * 7
        )
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            table.assign(age=table.age.mask(table.index % 9 == 0, -1)).to_excel(
                book, sheet_name="Visits", index=False
            )
            table.to_excel(book, sheet_name="Old", index=False)
    options = ["--category=bed", "--ignore=leak", "--id=token", "--sheet=visits", "--missing", "-1"]
    assert (
        main(
            [
                "simulate",
                *map(str, tmp_path.glob("*.xlsx")),
                "--target=t",
                f"--out={tmp_path}",
                *options,
            ]
        )
        == 0
    )
    columns = camdot.load(tmp_path / "model.camdot").space.encoding.columns
    assert set(columns.categories) == {"bed", "ward"} and "token" not in columns.names
    assert (
        main(
            ["predict", f"{tmp_path}/model.camdot", f"{tmp_path}/t.xlsx", f"--out={tmp_path}/p.csv"]
        )
        == 0
    )
    assert (tmp_path / "p.csv").read_text() == (tmp_path / "predictions.csv").read_text()
    assert pd.read_csv(tmp_path / "p.csv").id.tolist() == (TABLE.age * 7).tolist()


def test_an_option_that_names_no_column_of_any_site_stops_the_study():
    assert camdot.simulate({**SITES, "a": SITES["a"].assign(x=1)}, "t", ignore="x").accuracy > 0.9
    with pytest.raises(camdot.CamdotError, match="`ignore` 'wrad' names no column"):
        camdot.simulate(SITES, "t", ignore="wrad")


@pytest.mark.parametrize(
    ("name", "place", "digits"), [("lab_code", 3, 4), ("AccessionNo", 2, 5), ("pnr", 0, 8)]
)
def test_whole_numbers_that_all_differ_are_ids_where_name_or_place_says_so(name, place, digits):
    table, numbers = TABLE.drop(columns="id"), np.random.default_rng(0).permutation(5000)[:150]
    table.insert(place, name, 10 ** (digits - 1) + numbers)
    table["income"] = 31 * numbers
    assert read(table).id_columns == (name,)


def test_true_yes_and_one_are_one_class():
    codes = {"t": ("yes", "no"), "a": (True, False), "b": (1.0, 0.0)}
    sites = {n: t.assign(label=np.where(t.label == "ill", *codes[n])) for n, t in SITES.items()}
    result = camdot.simulate(sites, "t")
    assert len(result.model.classes) == 2 and result.accuracy > 0.95


def test_classes_that_a_site_tells_apart_are_not_merged_or_dropped_in_silence():
    def labelled(*names):
        return TABLE.assign(label=np.resize(names, 150))

    with pytest.raises(DataError, match="'A', 'a' differ only in case"):
        read(labelled("A", "a", "B"))
    assert set(read(labelled("A", "a", "B"), classes={"A": "big", "a": "small"}).labels) == {
        "big",
        "small",
        "B",
    }
    with pytest.raises(DataError, match="50 rows have the label 'NA'"):
        read(labelled("EU", "NA", "AS"))
    assert "America" in read(labelled("EU", "NA", "AS"), classes={"NA": "America"}).labels
    assert "read as no label" in read(labelled("ill", "NA", "well")).warnings[0]
    assert "read as one class" in read(labelled("ill", "Ill", "well")).warnings[0]


@pytest.mark.parametrize(
    "outcome", [lambda t: t.marker, lambda t: t.marker.round(1), lambda t: t.age]
)
def test_a_numeric_outcome_is_not_regressed(outcome):
    sites = {name: clinic(seed, 2000) for seed, name in enumerate("ta")}
    with pytest.raises(camdot.CamdotError, match="does not regress"):
        camdot.simulate({n: t.assign(label=outcome(t)) for n, t in sites.items()}, "t")


def expression(seed):
    random = np.random.default_rng(seed)
    classes = np.arange(60) % 2
    means = np.exp(
        np.linspace(2, 7, 40)
        + 0.8 * classes[:, None] * (np.arange(40) % 2)
        + random.normal(0, 0.5, (60, 40))
    )
    return pd.DataFrame(random.poisson(means)).add_prefix("gene"), classes


def test_samples_in_columns_and_a_log_scale_are_named(tmp_path):
    (rows, classes), sources = expression(0), {"a": expression(1), "b": expression(2)}
    rows.T.add_prefix("s").to_csv(tmp_path / "target.csv")
    rows.assign(label=classes).T.add_prefix("s").to_csv(tmp_path / "source.csv")
    for target in (
        tmp_path / "target.csv",
        tmp_path / "source.csv",
        rows.to_numpy().T,
        (rows.to_numpy().T, classes),
    ):
        with pytest.raises(camdot.CamdotError, match="transpose"):
            camdot.simulate({"t": target, **sources}, "t")
    with pytest.raises(camdot.CamdotError, match="the target seems to be on a log scale"):
        camdot.simulate({"t": np.log2(rows + 1), **sources}, "t")
