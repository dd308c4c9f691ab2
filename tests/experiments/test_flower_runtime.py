"""Ray starts only in a network namespace that has nothing but loopback."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pandas as pd
import pytest

import camdot
from camdot.simulations.datasets.synthetic import TARGET, make_sites, write_sites
from camdot.simulations.flower.study_file import load_plan

UNSHARE = ["unshare", "--map-root-user", "--net"]
# While the command runs, note what listens and which processes Ray has.
WATCHED = """
ip link set lo up || exit
while sleep 1; do ss -Hltn >> listening; pgrep -af --ns $$ --nslist net >> processes; done &
"$@"; status=$?
kill $!; ss -Hltn > left; cat /proc/net/snmp > counters; exit $status
"""


@pytest.fixture
def isolated(tmp_path):
    if not (find_spec("ray") and find_spec("psutil")):
        pytest.skip('the "ray" extra is not installed')
    tools = all(map(shutil.which, ("unshare", "ip", "ss", "pgrep")))
    if not tools or subprocess.run([*UNSHARE, "ip", "link", "set", "lo", "up"]).returncode:
        pytest.skip("there is no way to make a network namespace")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")

    def run(*words):
        command = [*UNSHARE, "sh", "-c", WATCHED, "-", sys.executable, "-m", "camdot", *words]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)})

    return run


def test_flowers_runtime_gives_the_same_study_and_stays_on_loopback(isolated, tmp_path):
    paths = write_sites(tmp_path / "data", make_sites(3, 300, 8))
    sites = [f"data/{path.name}" for path in paths]
    done = isolated("simulate", *sites, "--target", TARGET, "--out", "out", "--runtime", "flower")
    assert done.returncode == 0

    expected = camdot.simulate(paths, TARGET)
    labels = pd.read_csv(tmp_path / "out/predictions.csv").label
    assert (labels == expected.labels).mean() > 0.99
    sources = json.loads((tmp_path / "out/result.json").read_text())["sources"]
    assert [source["site"] for source in sources] == [source.site for source in expected.sources]

    processes = (tmp_path / "processes").read_text()
    assert "gcs_server" in processes
    assert "dashboard/dashboard.py" not in processes
    listening = {line.split()[3] for line in (tmp_path / "listening").read_text().splitlines()}
    assert len(listening) > 3
    assert all("127.0.0.1" in address for address in listening)
    assert not (tmp_path / "left").read_text()
    counters = pd.read_csv(tmp_path / "counters", sep=" ", nrows=1)
    assert counters.OutNoRoutes[0] == 0


def test_a_private_node_keeps_its_ledger_between_messages(isolated, tmp_path):
    paths = write_sites(tmp_path / "data", make_sites(2, 1000, 8))
    (tmp_path / "policy.toml").write_text("epsilon = 8")
    options = "--policy", "site0001=policy.toml", "--out", "out", "--runtime", "flower"
    assert isolated("simulate", *paths, "--target", TARGET, *options).returncode == 0
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["experts"] == ["site0001"]
    assert result["uploads"]["site0001"]["budget"]["spent_epsilon"] == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sites = [", "cannot be read"),
        ('sites = ["a.csv"]', "must set 'out'"),
        ('sites = ["a.csv"]\nout = "out"\nsorces = 2', "no option 'sorces'"),
    ],
)
def test_a_bad_study_file_says_why(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(camdot.CamdotError, match=message):
        load_plan(str(tmp_path / "study.toml"))
