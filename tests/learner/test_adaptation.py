"""Tasks with a known answer, on which one simple recipe or another fails."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import camdot


def sites_from(draw, names="abt", n_rows=500):
    random = np.random.default_rng(0)
    return {name: draw(random, n_rows) for name in names}


def half_space(random, n_rows):
    rows = random.normal(size=(n_rows, 12))
    return rows, rows[:, :5].sum(axis=1) > 0


def table(random, n_rows):
    measured, answers = random.normal(size=(n_rows, 6)), random.random((n_rows, 4)) < 0.4
    return np.hstack([measured, answers]), measured[:, :2].sum(axis=1) + 2 * answers[:, 0] > 0.8


def survey(random, n_rows):
    measured, answers = random.normal(size=(n_rows, 3)), random.random((n_rows, 20)) < 0.4
    return np.hstack([measured, answers]), answers[:, :6].sum(axis=1) + measured[:, 0] / 2 > 2.4


@pytest.mark.parametrize("names", ["abt", "at"])
def test_a_shift_that_only_the_target_has_is_mended(names):
    sites = sites_from(half_space, names)
    sites["t"] = sites["t"][0] + 1, sites["t"][1]
    result = camdot.simulate(sites, "t")
    assert result.source_only_accuracy < 0.6 < 0.85 < result.accuracy


def test_other_class_shares_are_not_mistaken_for_a_shift():
    sites = sites_from(half_space, n_rows=1000)
    rows, classes = sites["t"]
    kept = classes | (np.arange(len(classes)) % 10 == 0)
    result = camdot.simulate({**sites, "t": (rows[kept], classes[kept])}, "t")
    assert result.accuracy > 0.92


def test_curved_classes_are_learnt():
    def quadrants(random, n_rows):
        rows = random.normal(size=(n_rows, 4))
        return rows, rows[:, 0] * rows[:, 1] > 0

    result = camdot.simulate(sites_from(quadrants), "t")
    assert result.source_only_accuracy < 0.65 < 0.88 < result.accuracy


def test_adapting_costs_little_where_it_cannot_help():
    def wide_half_space(random, n_rows):
        rows = random.normal(size=(n_rows, 100))
        return rows, rows[:, :5].sum(axis=1) > 0

    assert camdot.simulate(sites_from(wide_half_space, "abct", 1500), "t").accuracy > 0.96


@pytest.mark.parametrize("draw", [table, survey])
def test_yes_or_no_columns_count_in_full(draw):
    assert camdot.simulate(sites_from(draw), "t").accuracy > 0.93


def test_a_threshold_a_rare_category_and_a_gap_are_all_found():
    def records(random, n_rows):
        frame = pd.DataFrame(random.normal(size=(n_rows, 20))).add_prefix("x")
        frame["ward"] = random.choice(list("abcdefghijkl"), n_rows)
        frame.loc[random.random(n_rows) < 0.1, "x1"] = np.nan
        return frame, (frame.x0.abs() > 1.5) | (frame.ward == "k") | frame.x1.isna()

    result = camdot.simulate(sites_from(records, n_rows=1500), "t")
    assert result.source_only_accuracy < 0.85 < 0.96 < result.accuracy
    assert result.voters and set(result.voters) == {"a", "b"}


def test_probabilities_are_each_classes_risk():
    def cohort(random, n_rows):
        rows = random.normal(size=(n_rows, 8))
        risks.append(expit(rows[:, :3].sum(axis=1) * 0.6 - 2.5))
        return rows, random.random(n_rows) < risks[-1]

    risks = []
    found = camdot.simulate(sites_from(cohort, n_rows=3000), "t").predictions.probabilities[:, 1]
    assert np.abs(found - risks[-1]).mean() < 0.025
