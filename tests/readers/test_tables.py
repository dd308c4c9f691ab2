import csv
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from camdot.client.data.reading import read
from camdot.common.errors import CamdotError, DataError

CLEAN = """id,age,income,city,label
a1,34,1234.5,Zürich,yes
a2,51,,Bern,no
a3,47,-300.75,São Paulo,yes
a4,29,52000,,no
"""
HEADER, BODY = CLEAN.split("\n", 1)
NUMBERS = [[34, 1234.5], [51, np.nan], [47, -300.75], [29, 52000]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        (tmp_path / "site.csv").write_bytes(text.encode(encoding))
        return read(tmp_path / "site.csv", **options)

    return read_text


def assert_clean(dataset):
    np.testing.assert_array_equal(dataset.numbers, NUMBERS)
    assert dataset.names == ("age", "income")
    assert {name: list(values) for name, values in dataset.categories.items()} == {
        "city": ["Zürich", "Bern", "São Paulo", ""]
    }
    assert list(dataset.labels) == ["yes", "no", "yes", "no"]
    assert list(dataset.ids) == ["a1", "a2", "a3", "a4"]


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal comma": SEMICOLONS,
    "grouping points": SEMICOLONS.replace("1234,5", "1.234,5").replace("52000", "52.000"),
    "grouping commas": CLEAN.replace("1234.5", '"1,234.5"').replace("52000", '"52,000"'),
    "money": CLEAN.replace("1234.5", "$1234.5").replace("-300.75", "($300.75)"),
    "minus behind": CLEAN.replace("-300.75", "300.75-"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("Bern", '"Bern"'),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "mac lines": CLEAN.replace("\n", "\r"),
    "title": 'Patients, 2024\nExported by "Ward 3"\n\n' + CLEAN,
    "padded title": "Patients,,,,\nRows,4,,,\n,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "units": f"{HEADER}\n,years,EUR,,\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-,,\n{BODY}",
    "groups": f"who,measured,measured,place,\n{CLEAN}",
    "empty rows": CLEAN.replace("a3", "\n,,,,\n  \na3") + ",,,,\n\n",
    "joined exports": CLEAN.replace("a3", f"\ufeff{HEADER}\na3"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "missing marks": CLEAN.replace("51,", "51,?").replace("52000,", "52000,NA"),
    "line break in a value": CLEAN.replace("São Paulo", '"São\nPaulo"'),
    "row names from R": CLEAN.removeprefix("id,"),
    "index from pandas": CLEAN.removeprefix("id"),
    "database shell": f"{HEADER}\n----+----\n{BODY}(4 rows)\n".replace(",", " | "),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_reads_the_same_however_it_was_saved(read_text, variant):
    assert_clean(read_text(VARIANTS[variant], labelled=True))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read_text, encoding):
    assert_clean(read_text(CLEAN, encoding))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        (CLEAN.replace("51,", "51,about 5"), "row 3, column 'income': 'about 5' is not a number"),
        ("Title\n\n" + CLEAN.replace("51,", "51,inf"), "row 5, column 'income': 'inf' is infinite"),
        (CLEAN.replace("1234.5", "1234,5"), "row 2 has 6 values"),
        (CLEAN.replace(",Bern", ""), "row 3 has 4 values"),
        (CLEAN.replace("Bern,no", 'Bern,"no'), "row 3 has a quotation mark"),
        (CLEAN + "Total,161,52933.75,,\n", "row 6 looks like a row of totals"),
        (CLEAN.replace("income", "Age"), "'age', 'Age' share a name"),
        (CLEAN.replace("city", "class"), "'class', 'label' could each be the label"),
        (CLEAN.replace("label", "ill"), "no column is named as a label"),
        (f"{HEADER}\nID,Alter,Lohn,Ort,Art\n{BODY}", "rows 1 and 2 both look like headers"),
        ("n;label\n1.234;a\n12.500;b\n950;a\n", "column 'n': '1.234' could be a decimal"),
        ('"a,label"\n"1,x"\n"2,y"\n', "each row is one quoted value"),
        ("id,label\n1,a\n2,b\n", "no columns to learn from"),
    ],
)
def test_faults_are_named_with_their_place(read_text, text, message):
    with pytest.raises(DataError, match=f"site.csv: .*{message}"):
        read_text(text, labelled=True)


def test_a_note_under_the_ids_is_pointed_out(read_text):
    assert read_text(CLEAN).warnings == ()
    (warning,) = read_text(CLEAN + "Exported on Monday,,,,\n").warnings
    assert "row 6 holds nothing but 'Exported on Monday'" in warning


@pytest.mark.parametrize("separator", [",", "   "])
def test_without_a_header_columns_go_by_number(read_text, separator):
    dataset = read_text("?,?,1.0\n2,.5,0\n3,7,1\n".replace(",", separator), label=3)
    np.testing.assert_array_equal(dataset.numbers, [[np.nan, np.nan], [2, 0.5], [3, 7]])
    assert (dataset.names, list(dataset.labels)) == (("1", "2"), ["1", "0", "1"])


def test_only_a_source_must_have_the_label_column(read_text):
    assert read_text("1,2\n3,4\n", label=3).labels is None
    with pytest.raises(DataError, match=r"no column 3 .* from 1 to 2"):
        read_text("1,2\n3,4\n", label=3, labelled=True)
    with pytest.raises(CamdotError, match="counts columns from 1"):
        read_text("1,2\n3,4\n", label=0)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0,1,2,3\n5,1,8,2\n7,7,1,0\n", ("0", "1", "2", "3")),
        ("400,402,label\n.5,.1,1\n.7,.2,0\n", ("400", "402")),
        ("id,2023,2024\n1,5,1\n2,7,2\n", ("2023", "2024")),
        ("cap,odour\nflat,none\nbell,foul\nflat,foul\n", ("cap", "odour")),
        ("flat,none\nbell,none\nflat,foul\n", ("1", "2")),
        ("x,y,class\n1,2,0\n3,1,1\n", ("x", "y")),
    ],
)
def test_headers_are_told_from_data(read_text, text, names):
    dataset = read_text(text)
    assert (*dataset.names, *dataset.categories) == names


def test_ids_and_dates_are_never_features(read_text):
    rows = "".join(f"{n},P{n:03},{n % 3},2024-01-{n + 1:02},{n % 7}\n" for n in range(25))
    dataset = read_text("line,PatientID,ward_id,seen,lipid\n" + rows)
    assert (dataset.names, dataset.categories) == (("lipid",), {})
    assert list(dataset.ids[:2]) == ["P000", "P001"]


def test_a_models_columns_are_not_taken_for_the_label(read_text):
    assert read_text("class,age\n1,30\n3,41\n", features=["Class", "age"]).names == ("class", "age")


def test_codes_with_a_letter_are_categories(read_text):
    dataset = read_text("stage,age\n1,30\n2.0,41\n3a,52\n2,63\n")
    assert list(dataset.categories["stage"]) == ["1", "2", "3a", "2"]
    assert "'stage' mixes numbers with '3a'" in dataset.warnings[0]


@given(
    st.lists(
        st.tuples(st.floats(-1e30, 1e30), st.text('ab ,;"\t=<é', max_size=8)),
        min_size=2,
        max_size=8,
    ),
    st.sampled_from(",\t|"),
)
def test_what_python_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("table") / "site.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("value", "id"), *rows])
    dataset = read(path)
    assert dataset.numbers[:, 0].tolist() == [value for value, _ in rows]
    if any(text.strip() for _, text in rows):
        assert list(dataset.ids) == [text.strip() for _, text in rows]


@given(st.text('01.,;\t\n"a -', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "site.csv"
    path.write_text(text)
    try:
        assert read(path).n_rows <= text.count("\n") + 1
    except DataError as error:
        assert str(error).startswith(str(path))


def test_frames_parquet_and_excel_agree_with_csv(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame.astype({"city": "category"}).to_parquet(tmp_path / "site.parquet")
    frame.to_excel(tmp_path / "site.XLSX", index=False, startrow=2, startcol=1, engine="openpyxl")
    assert_clean(read(frame))
    assert_clean(read(frame.set_index("id").astype(object)))
    assert_clean(read((frame.drop(columns="label"), frame["label"])))
    assert_clean(read(tmp_path / "site.parquet"))
    assert_clean(read(tmp_path / "site.XLSX", label=5))


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Old")):
        for row in (["a", "b"], [1.234, "2,5"], [3.456, "4,5"]):
            sheet.append(row)
    book.save(tmp_path / "site.xlsx")
    with pytest.raises(DataError, match="'Sheet', 'Old' could each be the data"):
        read(tmp_path / "site.xlsx")
    book["Old"].sheet_state = "hidden"
    book.save(tmp_path / "site.xlsx")
    assert read(tmp_path / "site.xlsx").numbers.tolist() == [[1.234, 2.5], [3.456, 4.5]]


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".parquet", ".npz", ".npy", ".mat", ".csv"])
def test_damaged_files_are_named(tmp_path, suffix):
    path = tmp_path / f"site{suffix}"
    path.write_bytes(np.random.default_rng(0).bytes(2000))
    with pytest.raises(DataError, match=f"site{suffix}: this is not"):
        read(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("readme.txt", "nothing")
    with pytest.raises(DataError, match=f"site{suffix}: "):
        read(path)


@pytest.mark.parametrize(
    "content",
    ["own,common\n2,1\n3.0,1\n9,\n", "2;1\n3;1\n9;?", "2 -> 1\n3: 1\n9=", '{"2":1,"3":1,"9":null}'],
)
def test_classes_file_maps_some_labels_and_keeps_the_rest(read_text, tmp_path, content):
    (tmp_path / "classes.txt").write_text(content)
    dataset = read_text("a,label\n5,0\n6,2.0\n4,3\n1,9\n", classes=tmp_path / "classes.txt")
    assert list(dataset.labels) == ["0", "1", "1", ""]


def test_a_class_mapped_twice_is_refused(read_text):
    with pytest.raises(DataError, match="' yes' is mapped to both"):
        read_text(CLEAN, classes={"yes": "1", " yes": "0"})
