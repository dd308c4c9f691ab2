"""No value that leaves a table's site rests on fewer than ten rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from study.blobs import blobs
from study.recording import Recording

from camdot.client.data.reading import read
from camdot.client.privacy.contribution import contribute
from camdot.client.privacy.groups import partition
from camdot.client.privacy.policy import Policy
from camdot.common.protocol import messages
from camdot.common.protocol.records import Record


def test_similar_rows_share_a_group():
    rng = np.random.default_rng(0)
    centres = np.array([[0.0, 0], [10, 1], [20, -1], [30, 0]])
    rows = rng.permutation(np.repeat(centres, 5, axis=0) + rng.normal(0, 0.1, (20, 2)))
    means = np.array([rows[group].mean(axis=0) for group in partition(rows, np.zeros(20), 5)])
    np.testing.assert_allclose(means[means[:, 0].argsort()], centres, atol=0.2)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=80), st.integers(1, 7))
def test_every_group_has_enough_rows_of_one_class(classes, size):
    classes = np.array(classes)
    groups = partition(np.random.default_rng(0).normal(size=(len(classes), 3)), classes, size)
    assert all(size <= len(group) < 2 * size and len({*classes[group]}) == 1 for group in groups)
    members = sorted(row for group in groups for row in group)
    assert members == np.flatnonzero(np.bincount(classes)[classes] >= size).tolist()


def ward(seed, n_rows=240, shift=0.0, unit=1.0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(unit * random.normal(shift, size=(n_rows, 5))).add_prefix("lab ")
    frame["smoker"] = random.integers(2, size=n_rows)
    frame["ward"] = random.choice(["east", "west", "north"], n_rows)
    is_ill = frame["lab 0"] / unit - shift + random.normal(size=n_rows) > 0.5
    return frame.assign(label=np.where(is_ill, "ill", "well"))


def all_that_left(source):
    """Each array and value, by its path, whether the server or the target can read it."""

    def leaves(path, value):
        if isinstance(value, Record | dict):
            for name, part in dict(value).items():
                yield from leaves(f"{path}.{name}", part)
        else:
            yield path, value

    recording = Recording({"t": ward(0), "other": ward(1), "s": source})
    records = {
        "offer": recording.offer("s"),
        "summary": recording.summary("s"),
        "shard": recording.shards("s")[0],
        "experts": recording.experts("s"),
    }
    replies = {type(e.reply) for e in recording.grid.exchanges if e.site == "s"}
    assert len(replies - {messages.Pending}) == len(records)
    return dict(leaves("", records)), recording


def with_odd_rows(odd):
    frame = ward(2)
    frame.loc[:3, "label"] = "rare disease"
    frame.loc[4:6, "label"] = None
    frame.loc[:6, "lab 1"] = odd
    frame.loc[7, "lab 2"] = 100 * abs(odd)
    frame.loc[8, "ward"] = f"ward {odd}"
    return frame


def test_rows_that_are_held_back_unlabelled_or_clipped_show_in_no_value():
    (first, _), (second, _) = all_that_left(with_odd_rows(0.5)), all_that_left(with_odd_rows(-2))
    np.testing.assert_equal(first, second)
    assert "rare disease" not in str(first)
    ordinary = with_odd_rows(0.5)
    ordinary.loc[20, "lab 1"] += 0.5
    with pytest.raises(AssertionError):
        np.testing.assert_equal(first, all_that_left(ordinary)[0])


def test_every_count_is_of_ten_rows_or_more_and_totals_leave_nothing_to_subtract():
    sent, recording = all_that_left(with_odd_rows(0.5))
    sizes, n_rows = sent[".shard.sizes"], sent[".offer.profile.n_rows"]
    assert n_rows == sent[".summary.n_rows"] == sizes.sum() == sent[".experts.counts"].sum() == 233
    assert np.array_equal(np.bincount(sent[".shard.classes"], sizes), sent[".experts.counts"])
    shares = [share for path, share in sent.items() if ".categories." in path or ".codes." in path]
    assert min(sizes.min(), n_rows * min(shares)) >= 10
    assert sent[".offer.form.held_back"] == sent[".offer.form.unlabelled"] == 10
    assert len(sent[".summary.components"]) <= n_rows / 10 >= len(sent[".shard.spread"])
    space = recording.result.model.space
    mean = space.project(sent[".summary.mean"][None])[0]
    np.testing.assert_allclose(sizes @ sent[".shard.rows"] / n_rows, mean, atol=1e-3)

    own = contribute(read(with_odd_rows(0.5)), Policy(), as_source=True).dataset
    inputs = recording.expert_inputs(own)
    trees = recording.experts("s").trees
    for columns, thresholds, values in zip(
        trees.columns, trees.thresholds, trees.values, strict=True
    ):
        leaves = values[(inputs[:, columns] > thresholds) @ [1, 2, 4]]
        assert np.unique_counts(leaves).counts.min() >= 50
        assert not np.isin(thresholds, inputs[:, columns]).any()


def test_twenty_studies_show_one_set_of_groups():
    """In each, the upload is the same means, taken through that study's encoding."""
    source = ward(2)
    groups = contribute(read(source), Policy(), as_source=True).groups
    seen = set()
    for seed in range(20):
        others = {f"{n}{seed}": ward((seed, 7), 60, seed / 5, 1 + seed) for n in "tuv"}
        reordered = source.iloc[:, np.random.default_rng(seed).permutation(source.shape[1])]
        recording = Recording({**others, "s": reordered}, f"t{seed}", seed=seed)
        space, shard = recording.result.model.space, recording.shards("s")[0]
        expected = space.project(groups.encode(space.encoding).means)
        gaps = np.linalg.norm(shard.rows[:, None] - expected, axis=2)
        assert sorted(gaps.argmin(axis=1)) == list(range(len(groups.sizes)))
        assert gaps.min(axis=1).max() < 5e-3
        seen.add(space.encoding.scaling.to_bytes())
    assert len(seen) == 20


@pytest.mark.parametrize(
    ("width", "named", "means_of"), [(255, False, 10), (256, False, 1), (300, True, 10)]
)
def test_only_wide_data_without_names_leaves_row_by_row(width, named, means_of):
    sites = blobs(width=width)
    if named:
        sites = {s: (pd.DataFrame(x).add_prefix("gene "), y) for s, (x, y) in sites.items()}
    recording = Recording(sites)
    for site in sites:
        count, components = recording.shards(site)[0].rows.shape
        assert count == 150 // means_of
        assert means_of > 1 or components <= width / 2


@pytest.mark.parametrize(("n_rare", "n_offered"), [(20_000, 30_000), (500, 60_000)])
def test_a_very_large_site_offers_a_sample_unless_a_class_is_rare(n_rare, n_offered):
    rows = np.random.default_rng(0).normal(size=(60_000, 3))
    own = contribute(read((rows, np.arange(60_000) < n_rare)), Policy(), as_source=True)
    assert (own.dataset.n_rows, own.form.held_back) == (n_offered, 0)
    assert (own.dataset.labels == "True").mean() == pytest.approx(n_rare / 60_000, rel=0.03)
