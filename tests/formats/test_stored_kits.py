"""Kits, state and results that earlier releases wrote. Never write these files again."""

import json
import re
import shutil
from pathlib import Path

import pytest
from clinics import clinic
from cryptography import x509

from camdot.cli import main
from camdot.client.node.orders import Answer
from camdot.client.privacy.policy import Policy
from camdot.client.provisioning import provision
from camdot.common.deployment.kit import Status, occupy
from camdot.simulations.runtime.consortium import LocalConsortium
from camdot.simulations.runtime.processes import wait_until

STORED = Path(__file__).parent / "version-1"
NAMES = ("clinic", "north", "south")


def audit_log(kit):
    return [json.loads(line) for line in (kit / "state/audit.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """The stored consortium, after it has run the study that was waiting in its queue."""
    folder = tmp_path_factory.mktemp("resumed")
    sites = {name: folder / f"{name}.csv" for name in NAMES}
    for seed, path in enumerate(sites.values()):
        clinic(seed, 150).to_csv(path, index=False)
    with LocalConsortium(folder, sites) as consortium:
        shutil.rmtree(consortium.kits)
        shutil.copytree(STORED / "kits", consortium.kits)
        for path in consortium.kits.rglob("*.json"):
            text = re.sub(r'"port": \d+', f'"port": {consortium.port}', path.read_text())
            path.write_text(text.replace("/var/lib/camdot", str(folder)))
        (order,) = (consortium.kits / "clinic/state/orders").iterdir()
        # An order stands while its `camdot request` holds it.
        with occupy(order):
            consortium.start_server()
            for name in NAMES:
                consortium.start_site(name)
            wait_until(lambda: Answer.is_in(order), "the stored request")
            assert Answer.read(order).succeeded, Answer.read(order).text
        yield consortium


def test_a_stored_request_runs_with_its_settings(resumed):
    result = json.loads((resumed.folder / "results/result.json").read_text())
    assert (result["seed"], result["settings"]["head"]) == (7, ["anomaly"])
    assert {source["site"] for source in result["sources"] if source["selected"]} == {*NAMES[1:]}
    assert result["accuracy"] > 0.95


def test_the_stored_queue_keeps_its_history(resumed):
    def studies(kits):
        return Status.read(kits / "server").board.studies

    wait_until(lambda: studies(resumed.kits)[-1].state == "done", "the queue")
    before, after = studies(STORED / "kits"), studies(resumed.kits)
    assert [(e.id, e.requested) for e in after] == [(e.id, e.requested) for e in before]
    assert after[0] == before[0]


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_audit_log_goes_on_in_its_own_form(resumed, name):
    before, after = audit_log(STORED / "kits" / name), audit_log(resumed.kits / name)
    assert after[: len(before)] == before
    new = {entry["what"]: entry for entry in after[len(before) :]}
    assert all(entry.keys() <= new[entry["what"]].keys() for entry in before)


def test_a_stored_policy_still_holds(resumed):
    assert Policy.read(STORED / "kits/south").targets == ("clinic",)
    uploads = [entry for entry in audit_log(resumed.kits / "south") if "means_of" in entry]
    assert [(entry["means_of"], entry["rows"]) for entry in uploads] == [(5, 30)] * 2


def test_a_result_has_all_that_a_stored_one_has(resumed):
    old, new = (
        json.loads((f / "result.json").read_text()) for f in (STORED, resumed.folder / "results")
    )
    assert {key: type(new[key]) for key in old} == {key: type(old[key]) for key in old}
    for part in ("sources", "choices"):
        assert old[part][0].keys() <= new[part][0].keys()


def test_the_stored_register_admits_a_new_site(resumed):
    assert main(["provision", "--add", "east", "--out", str(resumed.kits)]) == 0
    resumed.sites["east"] = resumed.sites["north"]
    wait_until(lambda: "east" in Status.read(resumed.kits / "server").board.sites, "the new site")
    resumed.start_site("east")
    out = resumed.request("east", "east-results", "--wait-for", 3)
    assert json.loads((out / "result.json").read_text())["accuracy"] > 0.95


def test_the_stored_certificates_are_marked_and_never_expire():
    authority = provision.Register.read(STORED / "kits/custodian").authority.certificate
    for pem in (authority.encode(), (STORED / "kits/server/tls.pem").read_bytes()):
        certificate = x509.load_pem_x509_certificate(pem)
        assert "TEST KEY" in certificate.subject.rfc4514_string()
        assert certificate.not_valid_after_utc.year == 9999
