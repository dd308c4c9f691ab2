"""Tasks with a known answer, on which one simple recipe or another fails."""

import numpy as np
import pytest
from study.recording import Recording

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


def model_of(result):
    return next(choice.value for choice in result.choices if choice.name == "model")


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


def test_the_source_only_model_is_kept_where_adapting_cannot_help():
    def wide_half_space(random, n_rows):
        rows = random.normal(size=(n_rows, 100))
        return rows, rows[:, :5].sum(axis=1) > 0

    result = camdot.simulate(sites_from(wide_half_space, "abct", 1500), "t")
    assert model_of(result) == "source only"
    assert result.accuracy == result.source_only_accuracy > 0.97


@pytest.mark.parametrize("draw", [table, survey])
def test_a_cut_table_keeps_its_classes_and_hides_its_answers(draw):
    sites = sites_from(draw)
    result = camdot.simulate(sites, "t")
    assert result.accuracy > 0.85
    rows = np.vstack([rows for rows, _ in sites.values()])
    space = result.model.space
    reduced = np.c_[space.project(space.encoding.scaling.apply(rows)), np.ones(len(rows))]
    for answers in (column for column in rows.T if len(set(column)) == 2):
        rebuilt = reduced @ np.linalg.lstsq(reduced, answers)[0]
        assert np.corrcoef(rebuilt, answers)[0, 1] < 0.7


def test_the_targets_labels_do_not_steer_a_cut_space():
    sites = sites_from(table)
    labelled = camdot.simulate(sites, "t")
    unlabelled = camdot.simulate({**sites, "t": sites["t"][0]}, "t")
    assert labelled.model.to_bytes() == unlabelled.model.to_bytes()


def test_a_class_of_few_rows_does_not_show_in_a_summarys_contrasts():
    def contrasts(name_of_first_row):
        sites = sites_from(table)
        labels = sites["a"][1].astype(str)
        labels[0] = name_of_first_row
        return Recording({**sites, "a": (sites["a"][0], labels)}).summary("a").contrasts

    assert len(contrasts("rare")) == 1
    np.testing.assert_array_equal(contrasts("rare"), contrasts(""))


def test_contrasts_count_towards_a_limit_on_components():
    summary = Recording(sites_from(table)).summary("a").within(3)
    assert (len(summary.components), len(summary.contrasts)) == (2, 1)
