"""What the target can learn about one row from a source's summary and profile."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from study.blobs import blobs, changed, setting, word_counts
from study.recording import Recording

from camdot.client.data.reading import read
from camdot.client.features.pca import summarise
from camdot.client.privacy.contribution import Contribution

VICTIM = 17


def with_column(kind, width=18):
    """Tables with a column that varies at the other sites, and singles out a row at `s1`."""
    random, sites = np.random.default_rng(1), {}
    for name, (rows, classes) in blobs((200,) * 3, width).items():
        frame = pd.DataFrame(rows).add_prefix("x").assign(label=classes)
        is_victim = np.arange(len(frame)) == VICTIM
        ward = random.choice(["east", "west"] if name == "s1" else ["east", "west", "zen"], 200)
        noise = random.normal(size=200)
        if name == "s1":
            noise = noise / 100 + 1e4 * is_victim if kind == "far outlier" else 3.0 * is_victim
            ward = np.where(is_victim, {"missing": "", "unique": "own"}.get(kind, "zen"), ward)
        if kind in ("one row", "far outlier"):
            frame["z"] = noise
        elif kind == "dummies":
            frame = frame.join(pd.get_dummies(ward, "z", dtype=float))
        else:
            frame["z"] = ward
        sites[name] = frame
    return sites


def with_rare_word():
    """Counts too wide ever to be made dense. At `s1`, only one row has the last word."""
    sites = word_counts(2200, 700)
    for name, (rows, classes) in sites.items():
        rows.data *= 1 + np.arange(rows.nnz) % 3
        has_it = np.arange(700) == VICTIM if name == "s1" else np.arange(700) < 40
        sites[name] = sparse.hstack([rows, sparse.csr_array(has_it[:, None])], "csr"), classes
    return sites


def exposure(sites, n_planted):
    """The best correlation with the victim's row that the last columns' covariances give.

    A mix of those columns that is constant in all other rows covaries with the rest exactly as
    the victim's row differs from the mean. The summary shows that row within its components.
    """
    recording = Recording(sites)
    summary = recording.summary("s1")
    rows = recording.encoding().encode(read(sites["s1"]))
    assert sparse.issparse(rows) == (rows.shape[1] > 2000) == isinstance(sites["s1"], tuple)
    rows = sparse.csr_array(rows).toarray()
    planted = np.delete(rows, VICTIM, axis=0)[:, -n_planted:]
    offset = rows[VICTIM, -n_planted:] - planted.mean(axis=0)
    mix = np.linalg.solve(np.atleast_2d(np.cov(planted.T)) + 1e-6 * np.eye(n_planted), offset)
    factor = summary.factor().astype(float)
    guess = (factor[:, -n_planted:] @ mix) @ factor
    axes = np.linalg.svd(factor, full_matrices=False)[2]
    visible = axes.T @ axes @ (rows[VICTIM] - rows.mean(axis=0))
    guess, visible = guess[:-n_planted], visible[:-n_planted]
    return abs(guess @ visible) / (np.linalg.norm(guess) * np.linalg.norm(visible) + 1e-9)


PLANTED = {
    "a column in which one row differs": lambda: (with_column("one row"), 1),
    "one far outlier": lambda: (with_column("far outlier"), 1),
    "a word in one row": lambda: (with_rare_word(), 1),
    "a category that is common only elsewhere": lambda: (with_column("category"), 3),
    "that category in a wide table": lambda: (with_column("category", 150), 3),
    "a category of one row": lambda: (with_column("unique"), 3),
    "one missing category": lambda: (with_column("missing"), 3),
    "a category that its owner has one-hot encoded": lambda: (with_column("dummies"), 3),
}


@pytest.mark.parametrize("plant", PLANTED)
def test_a_planted_column_gives_away_no_row_where_plain_pca_would(plant, monkeypatch):
    sites, n_planted = PLANTED[plant]()
    assert exposure(sites, n_planted) < 0.7

    def plain_pca(own, encoding):
        rows = encoding.encode(read(sites["s1"]))
        return summarise(rows, rows.shape[0], encoding.summary_components)

    monkeypatch.setattr(Contribution, "summary", plain_pca)
    assert exposure(sites, n_planted) > 0.9


@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
def test_a_profile_shows_neither_an_outliers_size_nor_who_has_a_rare_value(form):
    def profile(row, value):
        sites = changed(blobs(width=2100), setting((slice(None), 0), 0), only=["s1"])
        sites["s1"][0][row, 0] = sites["s1"][0][VICTIM, 1] = value
        return Recording(changed(sites, form)).profile("s1")

    first, second = profile(VICTIM, 1e3), profile(VICTIM + 1, 1e6)
    assert first.to_bytes() == second.to_bytes()
    assert first.numbers.mean.max() < 10


def test_a_profile_names_no_category_of_one_row():
    profile = Recording(with_column("unique")).profile("s1")
    assert set(profile.categories["z"]) == {"east", "west"}


def test_a_summary_has_at_most_one_component_for_ten_rows():
    recording = Recording(blobs((150, 20, 59, 127), width=200, n_classes=2))
    assert [len(recording.summary(site).components) for site in ("s1", "s2", "s3")] == [2, 5, 12]
