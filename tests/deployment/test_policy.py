"""What a site lets out, and whom it believes, through both apps in one process."""

import json
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from deployment.marked import CLASSES, MARKER, table, write_tables

from camdot.cli import main
from camdot.client.data.reading import read
from camdot.client.features.pca import Summary
from camdot.client.features.space import Space
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.sealed import Offer
from camdot.client.provisioning import provision
from camdot.client.roles.app import build_client_app
from camdot.client.roles.site import Site
from camdot.common.errors import SettingsError
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.settings import StudySettings
from camdot.server.app import build_server_app
from camdot.simulations.runtime.grid import InProcessGrid


class Witnessed(Site):
    def handle(self, request):
        reply = super().handle(request)
        self.exchanges = [*getattr(self, "exchanges", []), (request, reply)]
        return reply

    def last(self, request_type):
        return [pair for pair in self.exchanges if isinstance(pair[0], request_type)][-1]


def consortium(tables=None, **policies):
    tables = {"T": table(1), "S": table(2), "R": table(3), **(tables or {})}
    return {
        name: Witnessed(keyring, lambda name=name: read(tables[name]), policy=policies.get(name))
        for name, keyring in generate_keyrings(tables).items()
    }


def study(sites):
    submission = sites["T"].submit(StudySettings())
    grid = InProcessGrid(build_client_app(lambda c: sites[c.node_config["site"]]), list(sites))
    build_server_app()(grid, grid.context())
    return submission.result.result(timeout=0)


def unseal(sites, blob, record_type, sender, request):
    return sites["T"].release.keyring.unseal(blob, record_type, request.study, sender)


@pytest.fixture(scope="module")
def finished():
    sites = consortium()
    study(sites)
    return sites


def test_no_marker_crosses_the_wire_in_either_direction():
    sites = consortium({"broken": table(4).rename(columns=lambda name: f"{MARKER}-other-{name}")})
    assert "broken" in study(sites).outcome.left_out
    records = [record for site in sites.values() for pair in site.exchanges for record in pair]
    assert any(isinstance(record, messages.Deliver) for record in records)
    assert not any(MARKER.encode() in record.to_bytes() for record in records)


@pytest.mark.parametrize(
    "policy", [Policy(roles=("target",)), Policy(targets=("R",)), Policy(least_rows=181)]
)
def test_a_source_that_declines_sends_nothing_but_its_refusal(policy):
    sites = consortium(S=policy)
    assert study(sites).outcome.left_out == {"S": Fault.POLICY}
    assert {type(reply) for _, reply in sites["S"].exchanges} == {
        messages.Pending,
        messages.Failure,
    }


def test_unlabelled_rows_do_not_make_up_a_sources_least_rows():
    partly = table(2)
    partly.loc[::2, "label"] = None
    sites = consortium({"S": partly}, S=Policy(least_rows=91))
    assert study(sites).outcome.left_out == {"S": Fault.POLICY}


def test_a_site_that_is_no_target_cannot_ask():
    with pytest.raises(Refusal, match="role 'target'"):
        consortium(T=Policy(roles=("source",)))["T"].submit(StudySettings())


def test_a_small_class_leaves_no_trace():
    sites = consortium({"S": table(2, (60, 60, 19))}, S=Policy(least_class_size=20))
    assert study(sites).to_dict()["uploads"]["S"]["held_back"] == 20
    request, described = sites["S"].last(messages.Describe)
    profile = unseal(sites, described.profile, Offer, "S", request).profile
    assert (profile.classes, profile.n_rows) == (tuple(CLASSES[:2]), 120)
    assert np.bincount(sites["S"].last(messages.Upload)[1].classes).tolist() == [6, 6]


def test_the_space_shrinks_to_a_sources_most_components():
    sites = consortium(S=Policy(most_components=3))
    result = study(sites)
    request, summarised = sites["S"].last(messages.Summarise)
    summary = unseal(sites, summarised.summary, Summary, "S", request)
    assert len(summary.components) == 3
    assert result.voters == ("R",)
    assert sites["S"].last(messages.Upload)[1].rows.shape == (18, 3)
    assert "the policy of site 'S' limits the study to 3 components" in " ".join(result.warnings)


def test_rows_leave_only_as_means():
    study(finished := consortium(S=Policy(means_of=1)))
    sites = consortium(S=Policy(means_of=5), T=Policy(means_of=4))
    assert study(sites).to_dict()["accuracy"] > 0.9
    means, rows = (each["S"].last(messages.Upload)[1] for each in (sites, finished))
    assert (means.n_rows, sites["T"].last(messages.Upload)[1].n_rows) == (36, 45)
    for number in range(3):
        centres = (s.rows[s.classes == number].mean(axis=0, dtype=float) for s in (means, rows))
        np.testing.assert_allclose(*centres, atol=5e-2)
    assert not {row.tobytes() for row in means.rows} & {row.tobytes() for row in rows.rows}


@pytest.mark.parametrize("policy", [Policy(most_components=2), Policy(targets=())])
def test_a_replayed_request_meets_todays_policy(finished, policy):
    upload, _ = finished["S"].last(messages.Upload)
    stricter = Site(finished["S"].release.keyring, lambda: read(table(2)), policy=policy)
    assert stricter.handle(upload) == messages.Failure(fault=Fault.POLICY)


def test_an_old_request_cannot_be_replayed(finished, monkeypatch):
    upload, _ = finished["S"].last(messages.Upload)
    assert isinstance(Site.handle(finished["S"], upload), messages.Shard)
    later = time.time() + 86_500
    monkeypatch.setattr(time, "time", lambda: later)
    assert Site.handle(finished["S"], upload).fault is Fault.UNTRUSTED


def test_a_target_does_no_more_for_a_study_that_has_ended(finished):
    request, _ = finished["T"].last(messages.AgreeSpace)
    assert Site.handle(finished["T"], request).fault is Fault.WITHDRAWN


def test_only_the_target_can_sign_its_request_and_space(finished):
    upload, _ = finished["S"].last(messages.Upload)
    impostor = replace(finished["R"].release.keyring, name="T")
    space = unseal(finished, upload.space, Space, "T", upload)
    other_seed = upload.study.model_copy(update={"settings": StudySettings(seed=1)})
    forgeries = [
        {"signed": impostor.sign(upload.study)},
        {"signed": upload.signed.model_copy(update={"study": other_seed})},
        {"space": impostor.seal(space, upload.study)},
    ]
    for forgery in forgeries:
        reply = Site.handle(finished["S"], upload.model_copy(update=forgery))
        assert reply == messages.Failure(fault=Fault.UNTRUSTED)


def test_a_source_with_an_old_sealing_key_is_left_out():
    sites = consortium()
    sites["S"].release.keyring = replace(sites["S"].release.keyring, sealing_key=bytes(32))
    assert study(sites).outcome.left_out == {"S": Fault.UNTRUSTED}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("least_row = 5", "least_row: Extra inputs"),
        ("means_of = 0", "means_of: Input should be greater"),
        ("means_of = true", "means_of: Input should be a valid integer"),
        ('roles = ["sauce"]', "roles: Input should be 'source' or 'target'"),
        ('targets = "A"', r'as in: targets = \["A", "B"\]'),
        ("targets = A", "not TOML"),
    ],
)
def test_a_mistyped_policy_is_refused(tmp_path, text, cause):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        Policy.read(tmp_path)


def dry_run(tmp_path, data, policy=""):
    provision.create(tmp_path, ["A", "B"], "localhost", 9, days=1)
    (tmp_path / "A/policy.toml").write_text(policy, "utf-8-sig")
    arguments = ["client", tmp_path / "A", "--data", data, "--dry-run", tmp_path / "out"]
    assert main(list(map(str, arguments))) == 0
    return pd.read_csv(tmp_path / "out/rows.csv")


def test_a_dry_run_writes_what_the_policy_lets_out(tmp_path, capsys):
    data = write_tables(tmp_path, "A")["A"]
    rows = dry_run(tmp_path, data, 'means_of = 6\nmost_components = 4\ntargets = ["B"]')
    assert "30 means of 6 or more similar rows" in capsys.readouterr().out
    assert rows.shape == (30, 5)
    assert json.loads((tmp_path / "out/statistics.json").read_text())["classes"] == CLASSES
    assert not any("-row-" in path.read_text() for path in (tmp_path / "out").iterdir())
    assert not (tmp_path / "A/state").exists()


def test_a_dry_run_measures_how_much_is_kept(tmp_path, capsys):
    # Ten columns of equal variance, no two of them correlated.
    columns = np.linalg.qr(np.random.default_rng(0).normal(size=(2000, 10)))[0]
    np.save(tmp_path / "rows.npy", columns)
    rows = dry_run(tmp_path, tmp_path / "rows.npy", "most_components = 3\nmeans_of = 1")
    said = capsys.readouterr().out
    assert "as a target" in said and "keeps 30% of" in said
    assert rows.shape == (2000, 3)


def test_a_dry_run_does_not_write_over_the_data(tmp_path, capsys):
    provision.create(tmp_path, ["A", "B"], "localhost", 9, days=1)
    data = write_tables(tmp_path, "A")["A"].rename(tmp_path / "rows.csv")
    before = data.read_bytes()
    assert main(["client", str(tmp_path / "A"), f"--data={data}", f"--dry-run={tmp_path}"]) == 1
    assert "would write over" in capsys.readouterr().err
    assert data.read_bytes() == before


@pytest.mark.parametrize(
    ("policy", "advises"),
    [
        (Policy(), True),
        (Policy(experts=False), False),
        (Policy(most_components=9), False),
        (Policy(most_components=9, experts=True), True),
    ],
)
def test_experts_leave_only_as_the_policy_says_whatever_the_server_asks(finished, policy, advises):
    advise, _ = finished["S"].last(messages.Advise)
    site = Site(finished["S"].release.keyring, lambda: read(table(2)), policy=policy)
    assert isinstance(site.handle(advise), messages.Advised) == advises


@pytest.mark.parametrize("policy", ["", "experts = false"])
def test_a_dry_run_shows_groups_and_experts(tmp_path, capsys, policy):
    assert len(dry_run(tmp_path, write_tables(tmp_path, "A")["A"], policy)) == 18
    assert json.loads((tmp_path / "out/groups.json").read_text())["sizes"] == [10] * 18
    has_experts = (tmp_path / "out/experts.json").exists()
    assert has_experts == ("its experts" in capsys.readouterr().out) == (not policy)


def test_a_simulation_with_policies_gives_what_sites_with_them_get(tmp_path):
    paths = {name: tmp_path / f"{name}.csv" for name in "TSR"}
    for seed, path in enumerate(paths.values(), 1):
        table(seed).to_csv(path, index=False)
    (tmp_path / "all.toml").write_text("means_of = 15")
    (tmp_path / "own.toml").write_text("experts = false")
    words = [*paths.values(), "--target=T", f"--out={tmp_path}", f"--policy={tmp_path}/all.toml"]
    assert main(["simulate", *map(str, words), f"--policy=S={tmp_path}/own.toml"]) == 0
    usual = Policy(means_of=15)
    result = study(consortium(paths, T=usual, R=usual, S=Policy(experts=False)))
    assert (tmp_path / "model.camdot").read_bytes() == result.model.file_content()
    assert [result.notes.forms[name].means_of for name in "TSR"] == [15, 10, 15]
