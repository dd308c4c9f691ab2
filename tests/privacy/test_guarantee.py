"""One row more changes a private source's release by no more than its noise hides."""

import numpy as np
import pandas as pd
import pytest
from clinics import clinic
from hypothesis import given
from hypothesis import strategies as st
from opendp import combinators
from privacy.private_site import requests, seed_noise, source, space_for
from scipy import sparse
from scipy.stats import beta

from camdot.client.data.reading import read
from camdot.client.privacy import measuring
from camdot.client.privacy.noise import SHARES, Noise, gaussian, thresholded
from camdot.common.errors import CamdotError
from camdot.common.models.moments import Moments
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault

STRANGER = {"id": "p1-0", "body weight": "heavy", "marker": 1e30, "age": -999, "pulse": None}
STRANGER |= {"ward": "Isolation", "smoker": "a pipe", "label": "plague"}


def with_gaps(seed, n_rows=400):
    table = clinic(seed, n_rows)
    table.loc[::4, "pulse"] = np.nan
    return table


@pytest.fixture(scope="module")
def terms():
    return space_for(with_gaps(0))


def leaving(data, terms, monkeypatch):
    """The offer, and all the moments, with the noise held fixed."""
    seed_noise(monkeypatch, 0)
    site = source(data, departures := [])
    for request in requests(*terms):
        site.handle(request)
    described, measured, advised = departures
    assert (
        advised.sealed[0].leading(terms[1].n_components).to_bytes()
        == measured.message.moments.to_bytes()
    )
    return described.sealed[0], advised.sealed[0]


def assert_neighbours(first, second):
    (offer, moments), (other_offer, other) = first, second
    assert abs(offer.profile.n_rows - other_offer.profile.n_rows) <= 1
    uncounted = other_offer.profile.model_copy(update={"n_rows": offer.profile.n_rows})
    assert offer.to_bytes() == other_offer.model_copy(update={"profile": uncounted}).to_bytes()
    counts = np.append(moments.counts - other.counts, moments.unnamed - other.unnamed)
    changes = [counts, moments.sums - other.sums, moments.products - other.products]
    lengths = [np.linalg.norm(change) for change in changes]
    # They travel in single precision.
    assert max(lengths) <= 1.0001
    return lengths


@pytest.mark.parametrize("label", ["plague", "ill"])
def test_an_extreme_row_with_a_new_category_and_class_moves_each_part_by_1_at_most(
    label, terms, tmp_path, monkeypatch
):
    table = with_gaps(1)
    # Codes, and a first column that counts the rows, which one more row could reinterpret.
    table.loc[0, "age"], table["id"] = -999, range(len(table))
    table.to_csv(without := tmp_path / "a.csv", index=False)
    longer = pd.concat([table, pd.DataFrame([STRANGER | {"label": label}])])
    longer.to_csv(including := tmp_path / "b.csv", index=False)
    first, second = (leaving(path, terms, monkeypatch) for path in (without, including))
    lengths = assert_neighbours(first, second)
    assert lengths == pytest.approx([1, 1, 1] if label == "ill" else [1, 0, 0], abs=0.002)
    assert second[0].profile.classes == ("ill", "well")
    for word in (b"Isolation", b"plague", b"wing"):
        assert word not in second[0].to_bytes()


@given(
    gain=st.sampled_from([1e-30, 1, 1e6, 1e300]),
    radius=st.sampled_from([1e-300, 1e-3, 1, 1e9]),
    knee=st.sampled_from([0, -1, 1e-300]),
    kind=st.sampled_from(["counts", "uniform", "mixed"]),
    is_sparse=st.booleans(),
    cell=st.sampled_from(["1e308", "inf", "nan", "1,5", "5%", "2020-01-01", "true", "0x1", " "]),
)
def test_no_space_makes_a_row_count_for_more_or_fail(
    terms, gain, radius, knee, kind, is_sparse, cell
):
    (space, frame), table = terms, with_gaps(1, 200).astype(str)
    old = space.encoding.scaling
    changes = {"scale": old.scale * gain, "knee": old.knee + knee, "kind": kind}
    scaling = old.model_copy(update=changes | {"is_sparse": is_sparse})
    encoding = space.encoding.model_copy(update={"scaling": scaling})
    crafted = (
        space.model_copy(update={"encoding": encoding}),
        frame.model_copy(update={"radius": radius}),
    )
    longer = pd.concat(
        [table, pd.DataFrame([dict.fromkeys(table, cell) | {"label": "ill"}])], ignore_index=True
    )
    with pytest.MonkeyPatch.context() as patch:
        assert_neighbours(leaving(table, crafted, patch), leaving(longer, crafted, patch))


def test_the_width_of_sparse_text_does_not_show_its_longest_row(tmp_path, monkeypatch):
    rows = sparse.random_array((300, 40), density=0.3, rng=0).toarray()
    lines = [
        f"{n % 2} " + " ".join(f"{j + 1}:{x:.2f}" for j, x in enumerate(row) if x)
        for n, row in enumerate(rows)
    ]
    (short := tmp_path / "a.svmlight").write_text("\n".join(lines))
    (long := tmp_path / "b.svmlight").write_text("\n".join([*lines, "1 3:1e20 9000:1"]))
    terms = space_for(short, ("0", "1"))
    assert_neighbours(*(leaving(path, terms, monkeypatch) for path in (short, long)))
    # A target may claim columns of a table with no header, which are matched by their count.
    names, (space, frame) = tuple(map(str, range(1, 42))), terms
    schema = space.encoding.columns.model_copy(update={"names": names, "numbered": names})
    encoding = space.encoding.model_copy(update={"columns": schema})
    terms = space.model_copy(update={"encoding": encoding}), frame
    assert_neighbours(*(leaving(path, terms, monkeypatch) for path in (short, long)))


def test_a_private_source_sends_no_summary_or_rows(terms):
    site, (describe, measure, _) = source(with_gaps(1)), requests(*terms)
    for request in (
        messages.Summarise(signed=describe.signed, encoding=b""),
        messages.Upload(signed=describe.signed, space=measure.space, start=0, stop=9),
    ):
        assert site.handle(request) == messages.Failure(fault=Fault.POLICY)


def test_a_policy_can_keep_the_release_from_the_target(terms):
    site = source(with_gaps(1), experts=False)
    replies = [type(site.handle(request)) for request in requests(*terms)]
    assert replies == [messages.Described, messages.Measured, messages.Failure]


@pytest.mark.parametrize(("epsilon", "delta"), [(0.001, 1e-15), (1, 1e-6), (4, 1e-6), (50, 1e-3)])
def test_the_parts_compose_to_the_budget(epsilon, delta):
    noise = Noise(epsilon, delta)
    rho, by_threshold = thresholded(noise.scale("names"), noise.least_count).map((1, 1, 1))
    rho += sum(gaussian(noise.scale(part) * 4096).map(4096) for part in SHARES.keys() - {"names"})
    whole = combinators.make_zCDP_to_approxDP(gaussian((2 * rho) ** -0.5))
    spent, _ = combinators.make_fix_delta(whole, delta - by_threshold).map(1)
    assert 0.8 * epsilon < spent <= epsilon


def test_opendp_draws_fresh_noise_of_the_stated_scale():
    noise, zeros = Noise(1, 1e-6), np.zeros(5000, int)
    first, second = (noise.add("sums", zeros, 4096) / 4096 for _ in range(2))
    assert first.std() == pytest.approx(noise.scale("sums"), rel=0.07)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    assert list(noise.common({"rare": 1, "common\0": 500})) == ["common\0"]


def audited_epsilon(terms, noise, monkeypatch, factor=1, n_releases=400_000):
    """A lower bound with 99% confidence, from the best test for a row that stands out."""
    space, frame = terms
    table = with_gaps(1, 40)
    longer = pd.concat([table, table[:1].assign(marker=1e4)], ignore_index=True)
    released = []
    for data in (table, longer):
        dataset = read(data, cell_by_cell=True)
        classes = space.encoding.columns.class_numbers(dataset.labels)
        seed_noise(monkeypatch, 0, 0)
        released.append(measuring.measure(dataset, classes, classes >= 0, space, frame, noise))

    def flat(moments: Moments):
        upper = moments.products[np.triu_indices(len(moments.products))]
        return np.concatenate([moments.counts, moments.sums.ravel(), upper])

    # The spread of real releases, and the direction that shows the row best.
    seed_noise(monkeypatch, 1, factor)
    real = np.array(
        [
            flat(measuring.measure(dataset, classes, classes >= 0, space, frame, noise))
            for _ in range(400)
        ]
    )
    change = flat(released[1]) - flat(released[0])
    direction = change / real.var(axis=0)
    shift = change @ direction / (real @ direction).std()
    # Along it, releases are Gaussian, so many more can be drawn quickly.
    absent, present = np.random.default_rng(2).normal([[0], [shift]], 1, (2, n_releases))
    bounds = []
    for cut in (2, 2.5, 3):
        hits, alarms = (present > cut).sum(), (absent > cut).sum()
        least, most = (
            beta.ppf(0.001, hits, n_releases - hits + 1),
            beta.ppf(0.999, alarms + 1, n_releases - alarms),
        )
        bounds.append(np.log((least - noise.delta) / most))
    return max(bounds)


def test_an_audit_finds_leaks_only_with_less_noise_or_no_clipping(terms, monkeypatch):
    noise = Noise(2, 1e-4)
    assert 0.5 < audited_epsilon(terms, noise, monkeypatch) <= noise.epsilon
    assert audited_epsilon(terms, noise, monkeypatch, factor=0.5) > noise.epsilon
    monkeypatch.setattr(measuring, "clip_rows", lambda rows: rows)
    assert audited_epsilon(terms, noise, monkeypatch) > noise.epsilon


def test_cells_are_read_by_the_files_decimal_mark_and_slips_are_told_to_the_site(tmp_path):
    (path := tmp_path / "a.csv").write_text("a;b;label\n13.700;1,5;x\n2;high;y\n3;2,25;y\n")
    dataset = read(path, cell_by_cell=True)
    np.testing.assert_array_equal(dataset.numbers, [[13700, 1.5], [2, np.nan], [3, 2.25]])
    assert "'b' mixes numbers with 'high'" in dataset.warnings[0]
    path.write_text("a;b;label\n13.700;1;x\n2;3;y\n")
    with pytest.raises(CamdotError, match="could be a decimal"):
        read(path, cell_by_cell=True)
