import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import roc_auc_score

from camdot.client.results.anomaly_head import fit_anomaly_head
from camdot.common.errors import DataError, FormatError, StudyError
from camdot.common.heads.stored import MAX_COLUMNS, fold
from camdot.common.models.rows import Labelled
from camdot.server.learning.open_set import fit_open_set_head

SETTINGS = {"false_alarm_rate": 0.05, "seed": 0, "device": torch.device("cpu")}


def open_set_head(sources, target, n_classes, false_alarm_rate, **settings):
    draft = fit_open_set_head([Labelled(*source) for source in sources], n_classes, **settings)
    return draft.for_target(target, false_alarm_rate)


def flagged(head, rows):
    return np.mean(head.score(rows) > head.threshold)


@pytest.fixture(scope="module")
def sources(blobs):
    return [blobs(range(4), 400, seed) for seed in (1, 2)]


@pytest.fixture(scope="module", params=["anomaly", "open-set"])
def head(request, blobs, sources):
    if request.param == "anomaly":
        return fit_anomaly_head(sources[0][0], clean=True, **SETTINGS)
    return open_set_head(sources, blobs(range(4), 200)[0], 4, **SETTINGS)


def test_a_head_scores_alike_after_storage_and_in_any_batch(head, blobs):
    rows = blobs(range(6), 5000)[0]
    scores = head.score(rows)
    restored = type(head).from_bytes(head.to_bytes())
    assert np.array_equal(restored.score(rows[::-1])[::-1], scores)
    assert restored.score(rows[4321:4322]) == scores[4321]
    assert restored.score(rows[:0]).shape == (0,)


def test_an_enormous_row_is_flagged(head):
    assert flagged(head, np.full((1, 12), 3e38, np.float32)) == 1


def test_rows_of_another_width_are_refused(head):
    with pytest.raises(DataError, match="12 columns, not 11"):
        head.score(np.zeros((3, 11), np.float32))


def test_damaged_weights_are_a_format_error(head):
    damaged = [{"n_columns": 2**31 - 1}, {"weights": {}}, {"version": 2}]
    for name, values in head.weights.items():
        others = {key: array for key, array in head.weights.items() if key != name}
        damaged += [{"weights": others}, {"weights": {**others, name: np.stack([values] * 2)}}]
    for update in damaged:
        with pytest.raises(FormatError):
            type(head).from_bytes(head.model_copy(update=update).to_bytes())


def test_no_stored_vector_points_along_a_training_row():
    random = np.random.default_rng(0)
    rows = random.normal(size=(120, 200)).astype(np.float32)
    # The second class has one row, and the third has three.
    labels = np.array([0] * 58 + [3] * 58 + [1] + [2] * 3)
    open_set = open_set_head([(rows, labels)], rows[:30], 4, **SETTINGS)
    assert len(open_set.weights["class_means"]) == 2
    anomaly = fit_anomaly_head(rows, clean=True, **SETTINGS)
    assert len(anomaly.weights["output.axes"]) <= len(rows) / 10

    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    weights = [*open_set.weights.values(), *anomaly.weights.values()]
    wide = [np.atleast_2d(w) for w in weights if w.size and w.shape[-1:] >= (200,)]
    for vectors in [w[:, part] for w in wide for part in (slice(200), slice(-201, -1))]:
        if vectors.shape[1] == 200:
            assert (np.abs(units @ vectors.T) <= 0.6 * np.linalg.norm(vectors, axis=1)).all()


def test_a_value_that_one_row_alone_has_leaves_no_trace(blobs):
    rows = np.column_stack([blobs([0], 200)[0], np.zeros(200, np.float32)])
    marked = rows.copy()
    marked[7, -1] = 9
    plain, other = (fit_anomaly_head(r, clean=True, **SETTINGS) for r in (rows, marked))
    assert np.array_equal(plain.weights["output.axes"], other.weights["output.axes"])
    assert flagged(other, marked[7:8]) == 1


@pytest.mark.parametrize("clean", [True, False])
@pytest.mark.parametrize("kind", ["continuous", "yes/no", "sparse"])
def test_fresh_rows_are_flagged_at_about_the_stated_rate(kind, clean, blobs):
    random = np.random.default_rng(0)
    rows = {
        "continuous": lambda: blobs(range(3), 2400)[0],
        "yes/no": lambda: random.integers(2, size=(2400, 30)).astype(np.float32),
        "sparse": lambda: sparse.random_array((2400, 30_000), density=0.003, rng=random).tocsr(),
    }[kind]()
    head = fit_anomaly_head(rows[:400], clean=clean, **SETTINGS)
    assert 0.02 < flagged(head, rows[400:]) < 0.08


@pytest.mark.parametrize("n_columns", [1, 2])
def test_rows_with_few_distinct_values_raise_no_alarm(n_columns):
    rows = np.random.default_rng(0).integers(2, size=(200, n_columns)).astype(np.float32)
    assert flagged(fit_anomaly_head(rows, clean=False, **SETTINGS), rows) == 0


def test_an_odd_group_among_the_training_rows_is_not_learnt_as_usual(blobs):
    rows, labels = blobs([0, 1, 2] * 7 + [5], 660)
    head = fit_anomaly_head(rows, clean=False, **SETTINGS)
    assert flagged(head, rows[labels == 5]) > 0.9
    assert flagged(head, rows[labels != 5]) < 0.05


def test_blatant_rows_are_all_flagged_even_when_they_outnumber_the_rate(blobs):
    rows = blobs([0], 500)[0]
    rows[:45] += np.random.default_rng(1).normal(0, 10, (45, 12))
    head = fit_anomaly_head(rows, clean=False, **{**SETTINGS, "false_alarm_rate": 0.01})
    assert flagged(head, rows[:45]) == 1
    assert flagged(head, rows[45:]) < 0.03


def test_too_few_rows_are_refused(blobs):
    rows, labels = blobs([0, 1], 19)
    with pytest.raises(DataError, match="20 rows or more to learn from, not 19"):
        fit_anomaly_head(rows, clean=True, **SETTINGS)
    with pytest.raises(StudyError, match="a class with 13 source rows"):
        open_set_head([(rows, labels)], rows, 2, **SETTINGS)


def test_folding_keeps_distances_and_ignores_the_storage():
    rows = np.random.default_rng(0).random((5, 3 * MAX_COLUMNS + 7), np.float32)
    folded = fold(rows)
    assert folded.shape == (5, MAX_COLUMNS)
    assert np.linalg.norm(folded, axis=1) == pytest.approx(np.linalg.norm(rows, axis=1), rel=0.1)
    assert fold(sparse.csr_array(rows)) == pytest.approx(folded, abs=1e-5)


@pytest.mark.parametrize("n_sources", [1, 2])
@pytest.mark.parametrize(("shift", "most"), [(0, 0.1), (0.5, 0.15), (1, 0.25)])
def test_shift_between_sites_does_not_make_known_rows_unknown(
    shift, most, n_sources, sources, blobs
):
    target, labels = blobs(range(6), 600, seed=3, shift=shift)
    head = open_set_head(sources[:n_sources], target, 4, **SETTINGS)
    assert roc_auc_score(labels > 3, head.score(target)) > 0.97
    assert flagged(head, target[labels <= 3]) < most
    assert flagged(head, target[labels > 3]) > 0.9


def test_a_target_of_mostly_unknown_rows_does_not_hide_them(sources, blobs):
    target, labels = blobs([0, 1, 4, 5, 6], 500, seed=3)
    head = open_set_head(sources, target, 4, **SETTINGS)
    assert flagged(head, target[labels > 3]) > 0.9


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_heads_trained_on_a_gpu_score_on_the_cpu(sources, blobs):
    settings = {**SETTINGS, "device": torch.device("cuda")}
    target, labels = blobs(range(6), 600, seed=3)
    for head in (
        fit_anomaly_head(sources[0][0], clean=False, **settings),
        open_set_head(sources, target, 4, **settings),
    ):
        assert roc_auc_score(labels > 3, head.score(target)) > 0.97
