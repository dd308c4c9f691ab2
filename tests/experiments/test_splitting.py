import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import camdot
from camdot.cli import main
from camdot.client.data.reading import read
from camdot.simulations.datasets.synthetic import make_site
from camdot.simulations.runtime.splitting import site_names, split_dataset


def split(data, n_sites, skew=0, seed=0):
    return list(split_dataset(read(data), site_names(n_sites, skew), skew, seed).values())


@given(
    class_sizes=st.lists(st.integers(1, 300), max_size=6),
    n_sites=st.integers(2, 10),
    skew=st.sampled_from([0, 1e-12, 0.5, 100]),
    as_matrix=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_each_row_goes_to_one_site_with_its_label(class_sizes, n_sites, skew, as_matrix):
    labels = np.repeat(range(len(class_sizes) + 1), [200, *class_sizes])
    numbers = np.arange(1.0, len(labels) + 1)
    sites = split((as_matrix(np.column_stack([numbers, labels])), labels), n_sites, skew)
    assert sorted(np.concatenate([site.ids for site in sites])) == list(numbers)
    assert np.ptp([site.n_rows for site in sites]) <= 1
    for site in sites:
        rows = sparse.csr_array(site.numbers).toarray()
        assert list(rows[:, 0]) == list(site.ids) == sorted(site.ids)
        assert list(rows[:, 1]) == list(site.labels.astype(int))


def test_skew_makes_class_shares_differ():
    def commonest_share(skew):
        sites = split(make_site(0, 10_000, 2), 10, skew)
        return np.mean([pd.Series(s.labels).value_counts(normalize=True).max() for s in sites])

    assert commonest_share(0) < 0.13
    assert 0.2 < commonest_share(1) < 0.4
    assert commonest_share(10) > 0.5


def test_the_seed_decides_the_split():
    first, again, other = (split(make_site(0, 400, 2), 4, 1, seed)[0].ids for seed in (0, 0, 1))
    assert list(first) == list(again) != list(other)


def test_a_split_file_gives_predictions_by_its_own_row_numbers(tmp_path):
    kinds = np.random.default_rng(0).integers(2, size=400)
    rows = np.random.default_rng(1).normal(size=(400, 3)) + 8 * kinds[:, None]
    table = pd.DataFrame(rows, columns=list("abc")).assign(label=np.array(["no", "yes"])[kinds])
    table.to_csv(tmp_path / "all.csv", index=False)
    assert not main(["simulate", str(tmp_path / "all.csv"), "--split", "4", "--out", str(tmp_path)])
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert len(predictions) == 100
    assert list(predictions.label) == list(table.label[predictions.id - 1])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (make_site(0, 100, 4), {"split": 6}, "100 rows are too few .* 5 at most"),
        (make_site(0, 100, 4), {"split": 1}, "`split` must be"),
        (make_site(0, 100, 4), {"split": 2.5}, "`split` must be"),
        (make_site(0, 100, 4), {"split": 2, "skew": float("nan")}, "`skew` must be"),
        (make_site(0, 100, 4), {"split": 2, "target": "site3"}, "the sites are 'site1'"),
        (make_site(0, 100, 4)[0], {"split": 2}, "label"),
        (["a.csv", "b.csv"], {"split": 2}, "one data set, and 2 were given"),
        (["a.csv", "b.csv"], {"skew": 1, "target": "a"}, "add `split`"),
        (["a.csv", "b.csv"], {}, "`target`"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(data, options, message):
    with pytest.raises(camdot.CamdotError, match=message):
        camdot.simulate(data, **options)
