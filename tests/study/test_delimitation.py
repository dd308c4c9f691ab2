"""Which sources a study trusts, and what it says when it can trust none."""

import numpy as np
import pytest
from study.blobs import blobs, changed, only_classes, shuffled

import camdot
from camdot.client.results.digest import digest
from camdot.simulations.datasets.suites import load_suite


def noise(rows):
    return np.random.default_rng(1).normal(size=rows.shape)


def selected(result):
    return [source.site for source in result.sources if source.selected]


@pytest.fixture(scope="module")
def graded():
    """Sources that share ever less of the target's columns: the rest are moved about."""
    sites = blobs((200,) * 4, width=60, n_classes=6)
    for name, moved in (("s2", 20), ("s3", 40)):
        order = np.r_[np.roll(np.arange(moved), 1), moved:60]
        sites[name] = sites[name][0][:, order], sites[name][1]
    return sites


def test_sources_takes_the_best_few(graded):
    result = camdot.simulate(graded, "t", sources=2)
    assert [source.site for source in result.sources] == ["s1", "s2", "s3"]
    assert selected(result) == ["s1", "s2"]
    assert "--sources" in result.sources[2].reason
    assert result.sources[0].weight > result.sources[1].weight > result.sources[2].weight == 0


def test_min_relevance_is_a_share_of_the_best_source(graded):
    everyone = camdot.simulate(graded, "t", sources=9)
    best, second, third = (source.mutual_information for source in everyone.sources)
    assert selected(everyone) == ["s1", "s2", "s3"]
    between = (second + third) / 2 / best
    assert selected(camdot.simulate(graded, "t", min_relevance=between)) == ["s1", "s2"]
    assert selected(camdot.simulate(graded, "t", min_relevance=1)) == ["s1"]


def test_a_source_that_swaps_two_classes_is_flagged_and_does_no_harm():
    sites = blobs((150,) * 5, n_classes=4)
    sites["s3"] = sites["s3"][0], np.array([0, 3, 2, 1])[sites["s3"][1]]
    written = camdot.simulate(sites, "t").to_dict()
    flagged = {
        s["site"]: s["swapped_classes"] for s in written["sources"] if "swapped_classes" in s
    }
    assert flagged == {"s3": ["1", "3"]}
    assert any("'s3'" in warning and "swapped" in warning for warning in written["warnings"])
    assert written["accuracy"] > 0.97


@pytest.mark.parametrize(
    "sizes", [(150, 150), (150, 20, 6000), (20, 3000), (3000, 20, 25)], ids=str
)
def test_one_source_or_very_unequal_sizes(sizes):
    result = camdot.simulate(blobs(sizes, n_classes=2), "t")
    assert result.accuracy >= 0.95
    assert len(selected(result)) == len(sizes) - 1


@pytest.mark.parametrize(
    "classes",
    [
        {"s1": [0, 1], "s2": [2, 3]},
        {"s1": [0, 1, 2], "s2": [3]},
        {"s1": [0, 1, 2], "s2": [1, 2, 3], "t": [0, 3]},
        {"t": [2]},
    ],
    ids=str,
)
def test_sites_that_lack_classes(classes):
    sites = blobs((240,) * 3, n_classes=4)
    sites |= {name: only_classes(sites[name], kept) for name, kept in classes.items()}
    result = camdot.simulate(sites, "t")
    assert result.accuracy >= 0.95
    assert not any(source.swapped for source in result.sources)


MISFITS = {
    "all sources shuffled": lambda s: {**s, "s1": shuffled(s["s1"]), "s2": shuffled(s["s2"])},
    "all sources constant": lambda s: changed(s, np.ones_like, ["s1", "s2"]),
    "a target of noise": lambda s: changed(s, noise, ["t"]),
    "a target of other things": lambda s: {**s, "t": blobs(width=64, n_classes=5, seed=9)["t"]},
}


@pytest.mark.parametrize("case", MISFITS)
def test_it_says_plainly_when_no_source_fits(case, tmp_path):
    written = camdot.simulate(MISFITS[case](blobs(width=64, n_classes=5)), "t").to_dict()
    assert not written["any_source_fits"]
    assert "No source fits" in digest(written, tmp_path)
    assert written["estimated_accuracy_interval"][0] < 0.5


def weak_signal(seed, n_rows, strength=0.5, share=0.3):
    random = np.random.default_rng(seed)
    classes = random.permutation(np.arange(n_rows) < share * n_rows).astype(int)
    return random.normal(size=(n_rows, 12)) + strength * classes[:, None] * np.eye(12)[0], classes


def flipped(site):
    return site[0], 1 - site[1]


@pytest.mark.parametrize("width", [12, 300])
def test_a_dropped_source_trains_nothing(width):
    sites = blobs((300, 200, 200, 200, 2500), width, n_classes=2, spread=3 / width**0.5)
    result = camdot.simulate({**sites, "s4": flipped(sites["s4"])}, "t")
    without = camdot.simulate({name: sites[name] for name in ("t", "s1", "s2", "s3")}, "t")
    assert "s4" not in (*selected(result), *result.voters)
    assert result.accuracy > without.accuracy - 0.02 > 0.9
    assert result.source_only_accuracy > without.source_only_accuracy - 0.03


@pytest.mark.parametrize("options", [{}, {"sources": 1}])
def test_a_source_of_one_class_is_never_the_only_one(options):
    sites = blobs((300,) * 4, n_classes=2)
    sites["s1"] = sites["t"][0], np.zeros(300, int)
    result = camdot.simulate({**sites, "s2": shuffled(sites["s2"])}, "t", **options)
    assert selected(result) == ["s3"]
    assert result.accuracy > 0.95


def test_one_class_beside_a_shuffled_source_is_not_vouched_for():
    sites = blobs((300,) * 3, n_classes=2)
    sites |= {"s1": only_classes(sites["s1"], [0]), "s2": shuffled(sites["s2"])}
    result = camdot.simulate(sites, "t")
    assert not result.outcome.any_source_fits and result.estimated_accuracy < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_weak_evidence_for_a_source_is_not_evidence_against_it(seed):
    sizes = {"t": 300, "large": 3000, "larger": 4000, "small": 400}
    sites = {name: weak_signal((seed, n_rows), n_rows) for name, n_rows in sizes.items()}
    sites["two events"] = weak_signal(seed, 22, share=0.09)
    assert sorted(selected(camdot.simulate(sites, "t"))) == ["large", "larger", "small"]


def test_two_sources_among_many_classes_stop_the_study_only_for_a_plain_swap(real_data):
    sites = load_suite("Office-Caltech SURF", real_data)
    del sites["dslr"]
    for seed in range(3):
        assert camdot.simulate(sites, "caltech10", seed=seed).accuracy > 0.4
    sites = blobs((300, 300, 300), 300, n_classes=4)
    rows, labels = sites["s2"]
    first, second = np.unique(labels)[:2]
    swapped = np.where(labels == first, second, np.where(labels == second, first, labels))
    with pytest.raises(camdot.CamdotError, match="contradict each other"):
        camdot.simulate({**sites, "s2": (rows, swapped)}, "t")


@pytest.mark.parametrize("width", [12, 300])
def test_two_sources_with_opposite_codes_stop_the_study(width):
    sites = blobs((150, 150, 400), width, n_classes=2)
    with pytest.raises(camdot.CamdotError, match=r"'s1' and 's2'|'s2' and 's1'"):
        camdot.simulate({**sites, "s2": flipped(sites["s2"])}, "t")
