"""One table, saved in the ways that people keep them."""

import csv
import gzip
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from clinics import clinic

from camdot.client.data import limits
from camdot.client.data.reading import read, read_chunks
from camdot.common.errors import DataError

TABLE = (
    clinic(0)
    .rename(columns={"body weight": "weight"})
    .drop(columns="id")
    .replace("East wing", "Süd")
)


def arff(table, path):
    kinds = {"ward": "{Süd,'West wing'}", "label": "{ill,well}"}
    lines = [
        "% A comment",
        "@RELATION visits",
        *(f"@attribute {n} {kinds.get(n, 'numeric')}" for n in table),
    ]
    rows = table.to_csv(header=False, index=False).replace("West wing", "'West wing'")
    path.write_text("\n".join([*lines, "@data", rows]), "utf-8")


def zstd(table, path):
    with pa.output_stream(path, compression="zstd") as file:
        file.write(table.to_csv(index=False).encode())


def coded_stata(table, path):
    table.astype({"ward": "category", "label": "category"}).to_stata(
        path, write_index=False, version=118
    )


SAVERS = {
    **dict.fromkeys(
        ("csv.gz", "csv.bz2", "csv.xz", "csv.zip"), lambda t, p: t.to_csv(p, index=False)
    ),
    **dict.fromkeys(
        ("jsonl", "ndjson.gz", "json"), lambda t, p: t.to_json(p, orient="records", lines=True)
    ),
    "csv.zst": zstd,
    "arff": arff,
    "dta": coded_stata,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "feather": lambda t, p: t.to_feather(p),
    "quoted.csv": lambda t, p: t.to_csv(p, index=False, quotechar="'", quoting=csv.QUOTE_ALL),
    "words.csv": lambda t, p: t.to_csv(p, index=False, quotechar="'", quoting=csv.QUOTE_NONNUMERIC),
    "commented.csv": lambda t, p: p.write_text("# " + t.to_csv(index=False), "utf-8"),
    "unnamed.csv": lambda t, p: t.rename(columns={"label": ""}).to_csv(p, index=False),
    "short.csv": lambda t, p: p.write_text(t.to_csv(index=False).replace(",label", ""), "utf-8"),
}


@pytest.mark.parametrize("suffix", SAVERS)
def test_a_format_reads_as_the_table_does(suffix, tmp_path):
    SAVERS[suffix](TABLE, path := tmp_path / f"site.{suffix}")
    found, expected = read(path), read(TABLE)
    assert found.names == expected.names
    np.testing.assert_allclose(found.numbers, expected.numbers)
    np.testing.assert_equal(
        (dict(found.categories), found.labels), (dict(expected.categories), expected.labels)
    )
    assert sum(chunk.n_rows for chunk in read_chunks(path)) == len(TABLE)


@pytest.mark.parametrize(
    "suffix", [s for s in SAVERS if not s.endswith(("csv", "json", "jsonl", "arff"))]
)
def test_a_file_that_is_cut_short_is_an_error(suffix, tmp_path):
    SAVERS[suffix](TABLE, path := tmp_path / f"site.{suffix}")
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(DataError, match="damaged"):
        read(path)


def test_partitioned_parquet_keeps_its_partitions_as_columns(tmp_path):
    TABLE.to_parquet(tmp_path / "site", partition_cols=["ward", "label"], index=False)
    found = read(tmp_path / "site")
    assert sorted(
        zip(found.numbers[:, 1], found.categories["ward"], found.labels, strict=True)
    ) == sorted(zip(TABLE.marker, TABLE.ward, TABLE.label, strict=True))


def test_a_list_column_is_an_embedding(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(90, 32)).astype(np.float32)
    TABLE[["label"]].assign(vector=[None, *vectors[1:]]).to_parquet(path := tmp_path / "a.parquet")
    vectors[0] = np.nan
    np.testing.assert_array_equal(read(path).numbers, vectors)
    TABLE.assign(tags=[[1] * (n % 3) for n in range(90)]).to_parquet(path)
    with pytest.raises(DataError, match=r"'tags' holds lists.*--ignore"):
        read(path)
    assert read(path, ignore="tags").names == read(TABLE).names


def test_periods_and_durations_are_not_features(tmp_path):
    months = pd.period_range("2020-01", periods=90, freq="M")
    TABLE.assign(month=months).to_parquet(tmp_path / "a.parquet")
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append([*TABLE, "stay"])
    for n, row in enumerate(TABLE.values.tolist()):
        book.active.append([*row, pd.Timedelta(hours=5 * n).to_pytimedelta()])
    book.save(tmp_path / "a.xlsx")
    for name in ("a.parquet", "a.xlsx"):
        found = read(tmp_path / name)
        assert (found.names, list(found.categories)) == (read(TABLE).names, ["ward"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[{"a": 1, "b": 2},\n{"a": 2, "b": 3}]', "JSON files are not read"),
        ("a.csv", '<?xml version="1.0"?>\n<a>1,2</a>', "XML or HTML files are not read"),
        ("a.rds", "1,2\n3,4", r"\.rds files are not read"),
        ("a.parquet.gz", "1,2", "unpack this .parquet"),
        ("a.jsonl", '{"a": 1}\n[2]\n', "line 2 is not one JSON object"),
        ("a.jsonl", '{"a": {"b": 1}}\n', "'a' holds struct"),
        ("a.arff", "@relation r\n@attribute a string\n@data\nx\n", "string"),
    ],
)
def test_what_is_not_read_is_refused_by_name(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=message):
        read(tmp_path / name)


def test_a_small_file_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(
        gzip.compress(b"a,b\n") + gzip.compress((b"1," + b" " * 9997 + b"\n") * 1000) * 3000
    )
    with pytest.raises(DataError, match="limit of 200 bytes for each packed byte"):
        read(tmp_path / "a.csv.gz")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", "1"), archive.writestr("b.csv", "2")
    with pytest.raises(DataError, match="must hold one table"):
        read(tmp_path / "two.zip")


@pytest.mark.parametrize("suffix", ["jsonl", "dta", "sav", "feather", "arff", "xpt"])
def test_the_limit_on_rows_holds(suffix, tmp_path, monkeypatch):
    SAVERS[suffix](TABLE, path := tmp_path / f"site.{suffix}")
    monkeypatch.setattr(limits, "ROWS", limits.Limit(50, "rows"))
    with pytest.raises(DataError, match="limit of 50 rows"):
        read(path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    "name", ["Größe", "âge", "año", "µg", "°C", "coût €", "Højde", "pressão", "é"]
)
def test_an_accent_in_the_header_alone_is_read_right(name, encoding, tmp_path):
    text = TABLE.drop(columns="ward").rename(columns={"weight": name}).to_csv(index=False)
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read(tmp_path / "a.csv").names[0] == name


@pytest.mark.parametrize(("name", "encoding"), [("вес", "cp1251"), ("体重", "gbk")])
def test_encoding_names_any_other(name, encoding, tmp_path):
    text = TABLE.drop(columns="ward").rename(columns={"weight": name}).to_csv(index=False)
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read(tmp_path / "a.csv", encoding=encoding).names[0] == name


def test_an_accent_is_printed_under_an_ascii_locale(tmp_path):
    TABLE.replace("ill", "gueri é").to_csv(tmp_path / "a.csv", index=False)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "camdot", "inspect", tmp_path / "a.csv"]
    assert (
        b"gueri \\xe9"
        in subprocess.run(command, env=ascii_only, capture_output=True, check=True).stdout
    )
