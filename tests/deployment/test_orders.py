"""A site on a real kit, taking orders and answering as its server would have it."""

import pytest
from deployment.marked import write_tables

from camdot.client.node.data import SiteData
from camdot.client.node.orders import Answer, place
from camdot.client.node.resident import ResidentSite
from camdot.client.provisioning import provision
from camdot.common.errors import DeploymentError
from camdot.common.protocol import messages
from camdot.common.settings import StudySettings


@pytest.fixture
def sites(tmp_path):
    provision.create(tmp_path, ["A", "B"], "localhost", 9, days=1)
    tables = write_tables(tmp_path, "AB")
    return {name: ResidentSite(tmp_path / name, SiteData(tables[name])) for name in tables}


def offered(site):
    return site.handle(messages.Poll()).studies


def test_a_request_that_cannot_be_recorded_fails_and_never_leaves(sites, tmp_path):
    (tmp_path / "A/state/audit.jsonl").mkdir(parents=True)
    with place(tmp_path / "A", StudySettings(), 0, tmp_path / "out", None) as order:
        assert offered(sites["A"]) == ()
        answer = Answer.read(order)
    assert not answer.succeeded and "audit log" in answer.text
    assert offered(sites["A"]) == ()


def test_a_source_sends_nothing_that_it_cannot_record(sites, tmp_path):
    (tmp_path / "B/state/audit.jsonl").mkdir(parents=True)
    with place(tmp_path / "A", StudySettings(), 0, tmp_path / "out", None):
        (signed,) = offered(sites["A"])
    with pytest.raises(DeploymentError, match="audit log"):
        sites["B"].handle(messages.Describe(signed=signed))


def test_no_study_starts_whose_results_the_client_cannot_write(sites, tmp_path):
    (tmp_path / "out").touch()
    with place(tmp_path / "A", StudySettings(), 0, tmp_path / "out", None) as order:
        assert offered(sites["A"]) == ()
        assert "not a writable folder" in Answer.read(order).text
