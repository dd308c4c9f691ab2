"""Large files come in chunks, and files past a limit are refused before they are unpacked."""

import io
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from camdot.client.data.dataset import concatenate
from camdot.client.data.reading import read, read_chunks
from camdot.common.errors import DataError

N_ROWS = 220_000


@pytest.fixture(scope="module")
def numbers():
    return np.random.default_rng(0).integers(1, 1000, (N_ROWS, 10)).astype(float)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npz", ".svmlight"])
def test_chunks_add_up_to_the_file(tmp_path, numbers, suffix):
    path = tmp_path / f"site{suffix}"
    frame = pd.DataFrame(numbers.astype(int)).add_prefix("c")
    late = [""] * (N_ROWS - 1) + ["late"]
    if suffix == ".csv":
        frame.assign(remark=late).to_csv(path, index=False)
    elif suffix == ".parquet":
        frame.assign(remark=late).to_parquet(path)
    elif suffix == ".npz":
        np.savez(path, X=numbers)
    else:
        numbers = numbers[:80_000]
        dump_svmlight_file(numbers, np.zeros(len(numbers)), str(path))
    chunks = list(read_chunks(path))
    assert len(chunks) > 1
    for dataset in (concatenate(chunks), read(path)):
        assert not (dataset.numbers - numbers).any()
        if dataset.names:
            assert list(dataset.categories["remark"]) == late


def test_a_fault_in_a_late_chunk_has_its_own_row_number(tmp_path):
    rows = '0.5,"' + "long " * 200 + '\ntext"\n'
    (tmp_path / "site.csv").write_text("a,b\n" + rows * 9000 + "\noops,x\n")
    with pytest.raises(DataError, match="row 9,003, column 'a': 'oops' is not a number"):
        read(tmp_path / "site.csv")


@pytest.mark.parametrize(
    ("shape", "limit"),
    [((10**8, 2), "rows"), ((2, 10**6), "columns"), ((10**7, 10**4), "values")],
)
def test_an_array_past_a_limit_is_refused_by_its_header(tmp_path, shape, limit):
    with (tmp_path / "site.npy").open("wb") as file:
        header = {"shape": shape, "fortran_order": False, "descr": "<f4"}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(DataError, match=f"more than the limit of [0-9,]+ {limit}"):
        read(tmp_path / "site.npy")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (("1," * 150_000 + "1\n") * 2, "columns"),
        ("1 30000000:1\n", "sparse columns"),
        ("a" * 18_000_000, "characters in a line"),
    ],
    ids=lambda value: value[:20],
)
def test_text_past_a_limit(tmp_path, text, limit):
    (tmp_path / "site.txt").write_text(text)
    with pytest.raises(DataError, match=f"more than the limit of [0-9,]+ {limit}"):
        read(tmp_path / "site.txt")


@pytest.mark.parametrize("suffix", [".npz", ".xlsx"])
def test_an_archive_is_refused_by_its_unpacked_size(tmp_path, suffix):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for part in range(5):
            archive.writestr(f"{part}.npy", b"x" * 77)
    claimed = content.getvalue().replace(
        struct.pack("<2I", 77, 77), struct.pack("<2I", 77, 4 * 10**9)
    )
    (tmp_path / f"site{suffix}").write_bytes(claimed)
    with pytest.raises(DataError, match=r"more than the limit of .* unpacked"):
        read(tmp_path / f"site{suffix}")


def test_a_value_in_a_sheets_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD10000"] = 1
    book.save(tmp_path / "site.xlsx")
    with pytest.raises(DataError, match="a sheet has more than the limit"):
        read(tmp_path / "site.xlsx")
