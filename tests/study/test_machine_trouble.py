"""Devices, memory, disks and interrupts."""

import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse

import camdot
from camdot.cli import main
from camdot.client.privacy.audit import _append
from camdot.common.devices import resolve_device
from camdot.common.files import write_atomically
from camdot.common.http import http_client


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_is_listed_and_does_not_compute_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert resolve_device("auto").type == "cpu"
    with pytest.raises(camdot.CamdotError, match="cannot compute on 'cuda'"):
        resolve_device("cuda")


def test_memory_follows_the_stored_values_of_sparse_sites():
    random, width, y = np.random.default_rng(0), 20_000_000, np.arange(300) % 2
    words = random.choice(width, 300, replace=False)

    def site():
        columns = words[random.integers(0, 200, (300, 20)) + 100 * y[:, None]].ravel()
        places = np.repeat(np.arange(300), 20), columns
        return sparse.csr_array((np.ones(6000), places), (300, width)), y

    sites = {name: site() for name in "abt"}
    camdot.simulate({name: (X[:, words], y) for name, (X, _) in sites.items()}, "t")
    tracemalloc.start()
    result = camdot.simulate(sites, "t")
    result.model.predict(sites["t"][0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.accuracy > 0.95 and peak < 3 * width


@pytest.mark.parametrize("allocate", [np.ones, torch.ones])
def test_running_out_of_memory_is_an_error_and_no_traceback(
    allocate, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr("camdot.server.learning.training.learn", lambda _: allocate(2**55))
    assert main(["demo", "--out", str(tmp_path)]) == 1
    said = capsys.readouterr().err
    assert "out of memory" in said and "Traceback" not in said


def test_an_interrupt_that_a_loading_library_disguises_is_still_one():
    ended = python(f"""
import os, sys, time, camdot.cli
def load(name):
    try:
        os.kill(os.getpid(), {signal.SIGINT:d})
        time.sleep(5)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None
camdot.cli.import_module = load
sys.exit(camdot.cli.main(["demo"]))
""")
    assert (ended.returncode, ended.stderr) == (130, "")


def test_a_torn_audit_line_spoils_no_other(tmp_path):
    log = tmp_path / "audit.jsonl"
    log.write_bytes(b'{"a": 1}\n{"b"')
    _append(log, b'{"c": 3}\n')
    ended = python(f"""
import resource
from camdot.client.privacy.audit import _append
resource.setrlimit(resource.RLIMIT_FSIZE, (30, 30))
_append({str(log)!r}, 50 * b"x")
""")
    assert "OSError" in ended.stderr
    assert log.read_bytes() == b'{"a": 1}\n{"b"\n{"c": 3}\n'


def test_a_write_with_no_room_names_its_file_and_keeps_the_old_one(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    ended = python(f"""
import pathlib, resource
from camdot.common.files import write_atomically
resource.setrlimit(resource.RLIMIT_FSIZE, (30, 30))
write_atomically(pathlib.Path({str(path)!r}), 50 * b"x")
""")
    assert str(path) in ended.stderr.splitlines()[-1]
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_file_that_windows_is_reading_is_replaced_once_it_is_free(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def busy(draft, path):
        if refusals:
            raise refusals.pop()
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", busy)
    write_atomically(tmp_path / "status", b"new")
    assert (tmp_path / "status").read_bytes() == b"new"


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", "socks4://me:secret@127.0.0.1:1")
    with pytest.raises(camdot.CamdotError, match="ALL_PROXY") as raised:
        http_client()
    assert "secret" not in str(raised.value)
