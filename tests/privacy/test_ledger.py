import json

import pytest
from clinics import clinic
from privacy.private_site import requests, source, space_for

from camdot.client.node.data import SiteData
from camdot.client.node.resident import ResidentSite
from camdot.client.privacy.ledger import Book, Ledger
from camdot.client.privacy.policy import Policy
from camdot.client.provisioning import provision
from camdot.common.errors import CamdotError, SettingsError
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault
from camdot.common.settings import StudySettings

TABLE = clinic(1, 400)


@pytest.fixture(scope="module")
def terms():
    return space_for(clinic(0, 200))


def spent(site):
    return site.release.ledger.budget(site.release.policy).spent_epsilon


def test_a_repeated_request_gets_the_same_release_for_nothing_even_after_a_restart(terms, tmp_path):
    describe, measure, _ = requests(*terms)
    site = source(TABLE, before := [], Ledger.of_kit(tmp_path), total_epsilon=5)
    first = [site.handle(request) for request in (describe, measure)][1]
    again = source(TABLE[:300], after := [], Ledger.of_kit(tmp_path), total_epsilon=5)
    second = [again.handle(request) for request in (describe, measure)][1]
    assert first.moments.to_bytes() == second.moments.to_bytes()
    assert before[0].sealed[0].to_bytes() == after[0].sealed[0].to_bytes()
    assert spent(again) == 1


def test_one_study_gets_no_second_release_in_another_frame_or_at_another_price(terms):
    space, frame = terms
    site = source(TABLE, total_epsilon=5)
    assert isinstance(site.handle(requests(space, frame)[1]), messages.Measured)
    other = requests(space, frame.model_copy(update={"radius": 2.0}))[1]
    assert site.handle(other).fault == Fault.ANSWERED
    site.handle(requests(*terms, 1)[0])
    dearer = source(TABLE, ledger=site.release.ledger, epsilon=3, total_epsilon=9)
    assert dearer.handle(requests(*terms, 1)[1]).fault == Fault.ANSWERED


@pytest.mark.parametrize(
    ("rules", "allowed"), [({"epsilon": 0.1, "total_epsilon": 0.3}, 3), ({}, 1)]
)
def test_a_spent_site_declines(terms, rules, allowed):
    site = source(TABLE, **rules)
    for number in range(allowed):
        assert isinstance(site.handle(requests(*terms, number)[0]), messages.Described)
    for request in requests(*terms, allowed)[:2]:
        assert site.handle(request).fault == Fault.SPENT
    assert isinstance(site.handle(requests(*terms, allowed - 1)[1]), messages.Measured)


def test_a_study_too_old_to_repeat_is_not_released_afresh(terms):
    site = source(TABLE, total_epsilon=50)
    for number in range(21):
        site.handle(requests(*terms, number)[0])
    assert site.handle(requests(*terms, 0)[0]).fault == Fault.ANSWERED
    assert spent(site) == 21


def test_nothing_leaves_unless_the_ledger_is_saved(terms, tmp_path):
    site = source(TABLE, departures := [], Ledger.of_kit(tmp_path))
    (tmp_path / Book.FILE).mkdir(parents=True)
    site.handle(requests(*terms)[0])
    assert [type(departure.message) for departure in departures] == [messages.Failure]


def test_a_damaged_or_lost_ledger_does_not_start_afresh(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/audit.jsonl").write_text(json.dumps({"spent_epsilon": 1.0}))
    with pytest.raises(CamdotError, match="is missing, but"):
        Ledger.of_kit(tmp_path)
    (tmp_path / Book.FILE).write_text("")
    with pytest.raises(CamdotError, match="is damaged"):
        Ledger.of_kit(tmp_path)


def test_a_site_that_has_only_refused_starts_again(tmp_path):
    provision.create(tmp_path, ["S", "T"], "127.0.0.1", 9000, days=1)
    (tmp_path / "S/policy.toml").write_text("epsilon = 1\ntargets = []")
    data = SiteData(tmp_path / "unread.csv")
    site, target = (ResidentSite(tmp_path / name, data) for name in "ST")
    study = messages.Study(id="0" * 32, target="T", settings=StudySettings())
    (tmp_path / "S/state").mkdir(exist_ok=True)
    assert (
        site.handle(messages.Describe(signed=target.release.keyring.sign(study))).fault
        == Fault.POLICY
    )
    assert "spent_epsilon" in (tmp_path / "S/state/audit.jsonl").read_text()
    assert spent(ResidentSite(tmp_path / "S", data)) == 0


def test_a_ledger_of_version_1_opens(tmp_path):
    entry = {"study": "0" * 32, "target": "T", "time": "2027-01-04T10:00:00Z", "answers": None}
    book = {"version": 1, "entries": [entry | {"epsilon": 0.5, "delta": 1e-6}]}
    (tmp_path / "state").mkdir()
    (tmp_path / "state/ledger.json").write_text(json.dumps(book))
    budget = Ledger.of_kit(tmp_path).budget(Policy(epsilon=1, total_epsilon=2))
    assert (budget.spent_epsilon, budget.spent_delta, budget.left_epsilon) == (0.5, 1e-6, 1.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("total_epsilon = 3", "protects nothing by itself"),
        ("delta = 1e-6", "protects nothing by itself"),
        ("epsilon = 2\ntotal_epsilon = 1", "less than epsilon"),
        *(
            (f"epsilon = {value}", "epsilon: ")
            for value in ("0", "-1", "inf", "nan", "true", '"1"')
        ),
        ("epsilon = 1\ndelta = 0.5", "delta: "),
    ],
)
def test_a_bad_budget_is_refused(text, cause, tmp_path):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        Policy.read(tmp_path)
