import numpy as np
import pytest
import scipy.io
from scipy import sparse

from camdot.client.data.reading import read
from camdot.common.errors import DataError

X = np.array([[1, 0, 2], [0, 3, np.nan]], np.float32)


def test_an_array_is_not_copied_and_labels_become_text():
    dataset = read((X, [1.0, np.nan]))
    assert dataset.numbers is X
    assert list(dataset.labels) == ["1", ""]


def test_a_label_column_leaves_the_matrix():
    dataset = read(X, label=1)
    np.testing.assert_array_equal(dataset.numbers, X[:, 1:])
    assert list(dataset.labels) == ["1", "0"]


@pytest.mark.parametrize("values", [X, np.asfortranarray(X), X.reshape(2, 1, 3)])
def test_npz(tmp_path, values):
    np.savez_compressed(tmp_path / "site.npz", X=values, y=["cat ", "dog"], ids=[7, 9])
    dataset = read(tmp_path / "site.npz")
    np.testing.assert_array_equal(dataset.numbers, X)
    assert (list(dataset.labels), list(dataset.ids)) == (["cat", "dog"], ["7", "9"])


@pytest.mark.parametrize("values", [X, X.T, sparse.csc_array(X)])
def test_mat(tmp_path, values):
    labels = np.array(["cat", "horse"], dtype=object)
    scipy.io.savemat(tmp_path / "site.mat", {"fts": values, "labels": labels})
    dataset = read(tmp_path / "site.mat")
    assert sparse.issparse(dataset.numbers) == sparse.issparse(values)
    np.testing.assert_array_equal(sparse.csr_array(dataset.numbers).toarray(), X)
    assert list(dataset.labels) == ["cat", "horse"]


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.savez(tmp_path / "site.npz", X=X, y=np.array(["a", None], dtype=object))
    with pytest.raises(DataError, match="'y' holds pickled objects"):
        read(tmp_path / "site.npz")


def test_wide_sparse_data_stays_sparse(tmp_path):
    matrix = sparse.csr_array(([1.0, 2.0], ([0, 1], [0, 4_999_999])))
    sparse.save_npz(tmp_path / "site.npz", matrix)
    (tmp_path / "site.dat").write_text("# words\n1 0:1\n-1 4999999:2 # last\n")
    for data in (matrix.tocoo(), tmp_path / "site.npz", tmp_path / "site.dat"):
        assert (read(data).numbers != matrix).nnz == 0


def test_an_svmlight_index_is_the_same_column_at_every_site(tmp_path):
    (tmp_path / "a.dat").write_text("+1 0:9 2:5\n")
    (tmp_path / "b.dat").write_text("2:5\n")
    with_zero, without = read(tmp_path / "a.dat"), read(tmp_path / "b.dat")
    assert with_zero.numbers[0, 2] == without.numbers[0, 2] == 5
    assert (list(with_zero.labels), without.labels) == (["1"], None)


@pytest.mark.parametrize("line", ["1 2:x", "1 3:1 2:1", "1 2:inf", "1 99999999999:1"])
def test_a_bad_svmlight_line_is_named(tmp_path, line):
    (tmp_path / "site.dat").write_text(f"1 1:1\n\n1 1:1\n{line}\n1 1:1\n")
    with pytest.raises(DataError, match=r"site\.dat: line 4: "):
        read(tmp_path / "site.dat")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("nowhere.csv", "nowhere.csv: there is no such file"),
        ((np.array([[1, 2], [3, -np.inf]]), [0, 1]), "row 2, column 2 is infinite"),
        ((sparse.csr_array([[0, np.inf]]), [0]), "row 1, column 2 is infinite"),
        ((X, [0, 1, 2]), "2 rows, but the labels are shaped"),
        (X, "no row has a label"),
        (X[:0], "no rows"),
        (X[0], "expected rows and columns"),
        ([["a", "b"]], "not a matrix of numbers"),
    ],
)
def test_faults(data, message):
    with pytest.raises(DataError, match=message):
        read(data, labelled=True)


@pytest.mark.parametrize(
    ("name", "label", "shape", "n_classes"),
    [
        ("office-caltech/surf/dslr.mat", None, (157, 800), 10),
        ("office-caltech/dinov2-small/dslr.npz", None, (157, 384), 10),
        ("gas-drift/batch4.dat", None, (161, 129), 5),
        ("heart-disease/processed.switzerland.data", 14, (123, 13), 5),
    ],
)
def test_real_files(real_data, name, label, shape, n_classes):
    dataset = read(real_data / name, label=label, labelled=True)
    assert (dataset.numbers.shape, len(set(dataset.labels))) == (shape, n_classes)
