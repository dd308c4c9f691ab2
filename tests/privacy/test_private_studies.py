import json

import numpy as np
import pytest
from clinics import clinic
from privacy.private_site import seed_noise

import camdot
from camdot.cli import main
from camdot.client.provisioning import provision
from camdot.simulations.datasets.suites import SUITES, load_suite
from camdot.simulations.experiments.privacy import measure_private


@pytest.fixture
def policy(tmp_path, monkeypatch):
    seed_noise(monkeypatch, 0)
    (tmp_path / "policy.toml").write_text("epsilon = 2\ntotal_epsilon = 5")
    return tmp_path / "policy.toml"


def study(policy, private="AB", sites=None, **options):
    sites = {name: clinic(n, 600) for n, name in enumerate("TAB")} | (sites or {})
    return camdot.simulate(sites, "T", policy=dict.fromkeys(private, policy), **options)


def ranked(result):
    return {source.site: source for source in result.outcome.sources}


def test_private_sources_alone_teach_a_model_that_can_be_stored(policy, tmp_path):
    result = study(policy, out=tmp_path / "out", head=["anomaly", "open-set"])
    assert result.accuracy > 0.97 and result.verdict == "use" and not result.warnings[1:]
    assert all(source.mutual_information > 0 and source.selected for source in result.sources)
    assert result.to_dict()["uploads"]["A"]["budget"]["left_epsilon"] == 3
    assert "Spent so far: epsilon 2" in (tmp_path / "out/report.html").read_text()
    again = camdot.load(tmp_path / "out/model.camdot").predict(clinic(0, 600))
    assert (again == result.labels).all()


def test_the_seed_does_not_repeat_the_noise(tmp_path):
    (policy := tmp_path / "policy.toml").write_text("epsilon = 2")
    first, second = (study(policy, seed=0).predictions.probabilities for _ in range(2))
    assert not np.array_equal(first, second)


def test_a_private_source_weighs_less_than_an_ordinary_one_and_widens_the_interval(policy):
    mixed, ordinary = study(policy, "A"), study(policy, "")
    assert 0 < ranked(mixed)["A"].weight < ranked(mixed)["B"].weight
    assert set(mixed.voters) == {"A", "B"} and mixed.accuracy > 0.97
    assert mixed.estimate.low < ordinary.estimate.low


def test_shuffled_private_labels_are_dropped_or_not_vouched_for(policy):
    def shuffled(seed):
        table = clinic(seed, 1500)
        return table.assign(label=np.random.default_rng(seed).permutation(table["label"]))

    assert not ranked(study(policy, sites={"A": shuffled(1)}))["A"].selected
    sites = {"T": clinic(0, 600).drop(columns="label"), "A": shuffled(1), "B": shuffled(2)}
    assert study(policy, sites=sites).verdict == "do-not-use"


def test_a_target_in_another_unit_than_private_sources_is_told(policy):
    target = clinic(0, 600).drop(columns="label")
    result = study(policy, sites={"T": target.assign(pulse=target["pulse"] / 60)})
    assert result.verdict != "use" and result.notes.mismatched == ("pulse",)


def test_classes_too_rare_to_name_are_owned_up_to(policy):
    table = clinic(1, 1500)
    table.loc[:449, "label"] = [f"rare {row % 150}" for row in range(450)]
    result = study(policy, sites={"T": clinic(0, 600).drop(columns="label"), "A": table})
    assert result.model.classes == ("ill", "well") and result.verdict != "use"
    assert any("too rare" in reason for reason in result.verdict_reasons)


def test_sources_too_small_for_their_epsilon_stop_the_study_with_the_cause(policy):
    policy.write_text("epsilon = 0.05")
    with pytest.raises(camdot.CamdotError, match="rows enough for its epsilon"):
        study(policy)
    assert "all noise" in study(policy, "A").sources[-1].reason


def test_a_private_source_reads_untidy_cells_as_a_clean_file(policy, tmp_path, monkeypatch):
    table = clinic(1, 600).assign(visit="2020-01-01")
    table.loc[:9, "age"] = np.nan
    table.to_csv(clean := tmp_path / "clean.csv", index=False)
    table.loc[:4, "age"] = -999
    table.to_csv(untidy := tmp_path / "untidy.csv", index=False, sep=";", decimal=",", na_rep="n/a")
    results = []
    for path in (clean, untidy):
        seed_noise(monkeypatch, 0)
        results.append(
            study(policy, sites={"A": path, "T": clinic(0, 600).assign(visit="2021-02-03")})
        )
    assert np.array_equal(*(result.predictions.probabilities for result in results))
    assert not results[0].notes.lost


def test_a_site_with_a_budget_is_a_target_only_if_its_policy_says_so(policy):
    with pytest.raises(camdot.CamdotError, match="does not cover what a target sends"):
        study(policy, "TAB")
    policy.write_text('epsilon = 2\nroles = ["source", "target"]')
    assert study(policy, "TAB").accuracy > 0.97


@pytest.mark.parametrize("n_rows", [30, 600])
def test_a_dry_run_shows_the_release_and_spends_nothing(n_rows, tmp_path, capsys):
    provision.create(tmp_path / "kits", ["A", "B"], "127.0.0.1", 9000, days=1)
    kit, data, out = tmp_path / "kits/A", tmp_path / "a.csv", tmp_path / "dry"
    (kit / "policy.toml").write_text("epsilon = 1\ntotal_epsilon = 3")
    clinic(1, n_rows).to_csv(data, index=False)
    assert main(["client", str(kit), "--data", str(data), "--dry-run", str(out)]) == 0
    said = capsys.readouterr().out
    assert "Left: epsilon 3" in said and ("too few rows" in said) == (n_rows == 30)
    assert len((out / "rows.csv").read_text().splitlines()) == (1 if n_rows == 30 else 3)
    assert json.loads((out / "statistics.json").read_text())["categories"] == {}
    assert not any("wing" in path.read_text() for path in out.iterdir())
    assert not (kit / "state/ledger.json").exists()


def test_floors_on_real_data(real_data, monkeypatch):
    seed_noise(monkeypatch, 0)

    def mean(suite, epsilon, figure):
        sites = load_suite(suite, real_data)
        return np.mean([measure_private(sites, site, epsilon)[figure] for site in sites])

    tables = [suite for suite, (folder, _) in SUITES.items() if folder.startswith("tables")]
    assert np.mean([mean(suite, 1, "auc") for suite in tables]) > 0.705
    assert mean("Office-Caltech DINOv2", 4, "accuracy") > 0.97


def test_a_target_that_codes_its_categories_otherwise_is_not_vouched_for(policy):
    def coded(seed, words):
        table = clinic(seed, 600)
        return table[["smoker", "label"]].assign(level=np.where(table["marker"] > 13, *words))

    sites = {"T": coded(0, "HL").drop(columns="label"), "A": coded(1, "xy"), "B": coded(2, "xy")}
    result = study(policy, sites=sites)
    assert result.verdict == "do-not-use" and result.estimated_accuracy < 0.72
