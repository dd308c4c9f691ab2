"""One consortium of real processes. Each test leaves it whole, with all four sites online."""

import json
import os
import re
import resource
import shutil
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from deployment.marked import MARKER, table, write_tables

from camdot.cli import main
from camdot.client.provisioning import provision
from camdot.common.deployment.kit import Consortium, Status
from camdot.common.protocol.faults import Fault
from camdot.server.service.health import is_serving
from camdot.simulations.runtime.consortium import LocalConsortium
from camdot.simulations.runtime.processes import wait_until

# Longer than the 30 s after which a silent site counts as offline.
DEADLINE = 40
PROGRAMS = {"server", *"ABXY"}


class Sites(LocalConsortium):
    """A and B are ordinary. X and Y go wrong when they are told to."""

    def start(self, name):
        if name == "server":
            self.start_server("--deadline", DEADLINE)
        elif name in ("X", "Y"):
            script = Path(__file__).with_name("faulty_site.py")
            kit, data = self.kits / name, self.sites[name]
            self.launch(name, sys.executable, script, "client", kit, "--data", data)
        else:
            self.start_site(name)

    def set_faults(self, x="", y=""):
        (self.kits / "X/fault").write_text(x)
        (self.kits / "Y/fault").write_text(y)

    def start_and_hang(self, study, x="hang", y=""):
        """Return once the faulty sites are stuck in the middle of the study."""
        stuck = [name for name, fault in (("X", x), ("Y", y)) if fault]
        before = {name: self.log(name).count("hanging") for name in stuck}
        self.set_faults(x, y)
        self.start_request("A", study, "--wait-for", 3)
        wait_until(lambda: all(self.log(n).count("hanging") > before[n] for n in stuck), "uploads")

    def result(self, study):
        return json.loads((self.folder / study / "result.json").read_text())

    def sources(self, study):
        """Those whose rows arrived."""
        return sorted(entry["site"] for entry in self.result(study)["sources"] if entry["rows"])

    def left_out(self, study, site, fault):
        (entry,) = (entry for entry in self.result(study)["sources"] if entry["site"] == site)
        return fault in entry["reason"] and not entry["selected"]

    def short_id(self, study):
        return re.search(r"requested study (\w+)", self.log(study))[1]

    def board(self):
        return Status.read(self.kits / "server").board


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("consortium")
    with Sites(folder, write_tables(folder, "ABXY")) as sites:
        sites.set_faults()
        for name in PROGRAMS:
            sites.start(name)
        sites.request("A", "first", "--wait-for", 3)
        yield sites


@pytest.fixture
def sites(running):
    yield running
    running.set_faults()
    for name in running.running.keys() - PROGRAMS:
        running.stop(name, signal.SIGKILL)
    for name in PROGRAMS - running.running.keys():
        running.start(name)


def test_a_request_writes_the_files_of_a_study(sites):
    files = {path.name for path in (sites.folder / "first").iterdir()}
    assert {"predictions.csv", "result.json", "model.camdot"} <= files
    assert sites.sources("first") == ["B", "X", "Y"]
    assert sites.result("first")["accuracy"] > 0.9
    assert "Labelled 180 rows" in sites.log("first")


def test_status_shows_sites_and_studies(sites, capsys):
    for kit in ("B", "server"):
        assert main(["status", str(sites.kits / kit)]) == 0
        said = capsys.readouterr().out
        assert "A  online" in said
        assert sites.short_id("first") in said


def test_the_audit_log_tells_what_left_for_which_study(sites):
    study = sites.short_id("first")
    lines = (sites.kits / "B/state/audit.jsonl").read_text().splitlines()
    entries = [entry for entry in map(json.loads, lines) if entry["study"].startswith(study)]
    assert [(entry["what"], entry["for"], entry["target"]) for entry in entries] == [
        ("column statistics and class names", "target", "A"),
        ("summary", "target", "A"),
        ("reduced rows", "server", "A"),
        ("experts", "target", "A"),
    ]
    result = sites.result("first")
    counts = [entries[2][key] for key in ("rows", "rows_in_groups", "components")]
    assert counts == [18, 180, result["uploaded_components"]]
    assert sum(e["bytes"] for e in entries) == sum(result["bytes_from_each_site"]["B"].values())


def test_requests_queue_in_order_and_an_interrupted_one_is_withdrawn(sites):
    sites.start_and_hang("ahead")
    sites.start_request("B", "behind")
    wait_until(lambda: "queued, behind 1" in sites.log("behind"), "the second request")
    sites.start_request("B", "unwanted")
    wait_until(lambda: "queued, behind 2" in sites.log("unwanted"), "the third request")
    assert sites.stop("unwanted") == 130
    wait_until(lambda: sites.board().studies[-1].state == "withdrawn", "the withdrawal")
    sites.set_faults()
    assert sites.finish("ahead") == sites.finish("behind") == 0
    assert "running: upload" in sites.log("ahead")
    assert (sites.result("ahead")["target"], sites.result("behind")["target"]) == ("A", "B")
    assert not (sites.folder / "unwanted").exists()


def test_a_failed_study_exits_non_zero_with_its_cause(sites):
    sites.start_request("A", "failed", "--device", "cuda:77")
    assert sites.finish("failed") == 1
    assert "'cuda:77' is not available" in sites.log("failed")
    assert "Traceback" not in sites.log("failed")


@pytest.mark.parametrize(
    ("x", "y", "fault"),
    [("nan", "shape", Fault.MALFORMED), ("oversized", "crash", Fault.CRASHED)],
)
def test_a_source_that_sends_bad_arrays_is_named_and_left_out(sites, x, y, fault):
    sites.set_faults(x, y)
    sites.request("A", x, "--wait-for", 3)
    assert sites.sources(x) == ["B"]
    assert sites.left_out(x, "X", fault) and sites.left_out(x, "Y", fault)


def test_a_source_that_hangs_or_is_killed_is_left_out_and_can_rejoin(sites):
    sites.start_and_hang("hung", x="hang", y="hang")
    sites.stop("Y", signal.SIGKILL)
    assert sites.finish("hung") == 0
    assert sites.sources("hung") == ["B"]
    assert sites.left_out("hung", "X", Fault.SILENT) and sites.left_out("hung", "Y", Fault.OFFLINE)
    sites.set_faults()
    sites.start("Y")
    sites.request("A", "rejoined", "--wait-for", 3)
    assert sites.sources("rejoined") == ["B", "X", "Y"]


def same_as_first(sites, study):
    first, other = (sites.folder / name / "predictions.csv" for name in ("first", study))
    return first.read_bytes() == other.read_bytes()


def test_a_study_goes_on_when_a_source_and_its_target_are_killed_and_restarted(sites):
    sites.start_and_hang("restarted")
    for name in "AX":
        sites.stop(name, signal.SIGKILL)
        sites.start(name)
    sites.set_faults()
    assert sites.finish("restarted") == 0
    assert same_as_first(sites, "restarted")


def test_a_source_that_restarts_cleanly_goes_on_with_the_study(sites):
    sites.start_and_hang("clean")
    assert sites.stop("X", signal.SIGTERM) == 0
    sites.set_faults()
    sites.start("X")
    assert sites.finish("clean") == 0
    assert same_as_first(sites, "clean")


def test_a_study_outlasts_new_keys(sites):
    sites.start_and_hang("rekeyed")
    for name in "AXBY":
        old = Consortium.read(sites.kits / name)
        old.model_copy(update={"sealing_key": "ab" * 32}).write(sites.kits / name)
    sites.set_faults()
    assert sites.finish("rekeyed") == 0
    assert same_as_first(sites, "rekeyed")
    for name in "AXBY":
        Consortium.read(sites.kits / name).model_copy(
            update={"sealing_key": old.sealing_key}
        ).write(sites.kits / name)


@contextmanager
def no_room(sites, name):
    """Every write by the program fails, as on a full disk."""
    pid = sites.running[name].pid
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


def test_a_full_disk_at_the_target_is_named_and_passes(sites, capsys):
    with no_room(sites, "A"):
        sites.start_request("A", "full")
        assert sites.finish("full") == 1
        assert f"cannot write to {sites.kits / 'A/state'}" in sites.log("full")
        sites.request("B", "news", "--wait-for", 3)
        assert main(["status", str(sites.kits / "A")]) == 1
        assert "disk may be full" in capsys.readouterr().err
    wait_until(lambda: main(["status", str(sites.kits / "A")]) == 0, "the client's status")


def test_a_server_with_a_full_disk_goes_on_and_is_unhealthy(sites):
    port = Status.read(sites.kits / "server").health_port
    assert is_serving(port)
    with no_room(sites, "server"):
        sites.request("A", "unsaved-queue", "--wait-for", 3)
        wait_until(lambda: not is_serving(port), "bad health")
        assert main(["status", str(sites.kits / "server")]) == 1
    wait_until(lambda: is_serving(port), "good health")
    assert sites.board().studies[-1].id.startswith(sites.short_id("unsaved-queue"))


def test_a_study_whose_results_cannot_be_saved_has_failed(sites):
    sites.start_and_hang("blocked")
    (sites.folder / "blocked").write_text("a file")
    sites.set_faults()
    assert sites.finish("blocked") == 1
    assert f"could not be saved in {sites.folder / 'blocked'}" in sites.log("blocked")
    wait_until(lambda: not sites.board().studies[-1].is_open, "the study's end")
    assert sites.board().studies[-1].state == "failed"


def test_two_clients_on_copies_of_a_kit_are_both_left_out_and_named(sites, capsys):
    copy = shutil.copytree(sites.kits / "B", sites.folder / "copy")
    sites.launch("twin", sys.executable, "-m", "camdot", "client", copy, "--data", sites.sites["X"])
    wait_until(lambda: "B" in sites.board().troubles, "the clash")
    sites.request("A", "copied")
    assert sites.left_out("copied", "B", Fault.COPIED)
    assert main(["status", str(sites.kits / "A")]) == 0
    assert f"B  unavailable: {Fault.COPIED}" in capsys.readouterr().out
    sites.stop("twin", signal.SIGKILL)
    wait_until(lambda: sites.board().sites["B"] and not sites.board().troubles, "the return")


def test_a_read_that_never_returns_is_named_and_blocks_no_later_study(sites):
    sites.set_faults(x="stuck")
    sites.sites["X"].touch()
    sites.start_request("A", "stuck", "--wait-for", 3)
    wait_until(lambda: sites.board().troubles == {"X": Fault.STUCK}, "the trouble")
    assert sites.finish("stuck") == 0
    assert sites.left_out("stuck", "X", Fault.STUCK)
    sites.set_faults()
    sites.request("A", "unstuck", "--wait-for", 3)
    assert same_as_first(sites, "unstuck")


def test_a_loopback_server_needs_no_proxy(sites, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    assert main(["status", str(sites.kits / "B")]) == 0


def test_requests_complete_after_the_server_is_killed_and_restarted(sites):
    sites.start_and_hang("cut")
    sites.start_request("B", "waiting", "--wait-for", 3)
    wait_until(lambda: "queued" in sites.log("waiting"), "the second request")
    sites.stop("server", signal.SIGKILL)
    sites.set_faults()
    sites.start("server")
    assert sites.finish("cut") == sites.finish("waiting") == 0
    assert same_as_first(sites, "cut")
    assert [(entry.target, entry.starts) for entry in sites.board().studies[-2:]] == [
        ("A", 2),
        ("B", 1),
    ]


def test_a_changed_file_is_read_again(sites):
    original = sites.sites["B"].read_bytes()
    table(9, class_sizes=(40, 40, 40)).to_csv(sites.sites["B"], index=False)
    out = sites.request("B", "changed")
    sites.sites["B"].write_bytes(original)
    assert len(pd.read_csv(out / "predictions.csv")) == 120


def test_the_server_keeps_no_marker_and_no_upload(sites):
    sites.set_faults(x="crash")
    sites.request("A", "marked", "--wait-for", 3)
    assert MARKER in sites.log("X")
    assert MARKER in (sites.folder / "marked/predictions.csv").read_text()
    kept = [path for path in (sites.kits / "server").rglob("*") if path.is_file()]
    assert {path.name for path in kept} == {"sites.json", "tls.pem", "lock", "status.json"}
    assert MARKER not in sites.log("server") + "".join(path.read_text() for path in kept)


def test_ctrl_c_in_mid_study_leaves_no_process_behind(sites):
    sites.start_and_hang("interrupted")
    for name, status in (("interrupted", 130), ("X", 0), ("server", 0)):
        group = sites.running[name].pid
        assert sites.stop(name) == status
        with pytest.raises(ProcessLookupError):
            os.killpg(group, 0)
    assert "Traceback" not in sites.log("server") + sites.log("interrupted")


def test_running_programs_follow_an_added_and_a_revoked_site(sites):
    provision.add(sites.kits, ["N"])
    sites.sites["N"] = sites.sites["B"]
    wait_until(lambda: "N" in sites.board().sites, "the server to admit N")
    sites.start("N")
    sites.request("N", "added", "--wait-for", 4)
    assert sites.sources("added") == ["A", "B", "X", "Y"]

    provision.revoke(sites.kits, ["N"])
    wait_until(lambda: "N" not in sites.board().sites, "the server to drop N")
    sites.start_request("N", "refused")
    sites.request("A", "rotated", "--wait-for", 3)
    assert same_as_first(sites, "rotated")
    assert sites.finish("refused") == 1
    assert "error: unregistered key" in sites.log("refused")


def test_a_budget_is_spent_once_survives_a_kill_and_runs_out(sites, capsys):
    policy = sites.kits / "B/policy.toml"
    before = policy.read_text()
    policy.write_text("epsilon = 8\ntotal_epsilon = 10")
    try:
        sites.stop("B")
        sites.start("B")
        sites.request("A", "private", "--wait-for", 3)
        assert sites.sources("private") == ["B", "X", "Y"]
        entry = json.loads((sites.kits / "B/state/audit.jsonl").read_text().splitlines()[-1])
        assert (entry["spent_epsilon"], entry["left_epsilon"]) == (8, 2)
        connections = sites.log("B").count("Connected")
        sites.stop("B", signal.SIGKILL)
        sites.start("B")
        wait_until(lambda: sites.log("B").count("Connected") > connections, "the site")
        sites.request("A", "spent", "--wait-for", 3)
        assert sites.left_out("spent", "B", Fault.SPENT)
        assert "raise total_epsilon" in sites.log("B")
        assert main(["status", str(sites.kits / "B")]) == 0
        assert "Left: epsilon 2, too little for another study" in capsys.readouterr().out
    finally:
        policy.write_text(before)
        sites.stop("B")
