"""Each benchmark runs real processes in `folder`, and returns its figures by name."""

import json
import statistics
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from camdot.client.node.diagnosis import check_connection
from camdot.client.node.orders import Answer, place
from camdot.client.privacy.policy import POLICY_FILE
from camdot.client.provisioning.provision import SERVER
from camdot.common.deployment.kit import Consortium, Identity, Status
from camdot.common.errors import StudyError
from camdot.common.seeds import random_stream
from camdot.common.settings import StudySettings
from camdot.simulations.benchmarks.measure import resident_bytes
from camdot.simulations.benchmarks.network import FIRST_HOST, probe, slow_network
from camdot.simulations.benchmarks.stock import StockFlower
from camdot.simulations.benchmarks.stock_apps import SECONDS_FILE
from camdot.simulations.runtime.consortium import LocalConsortium
from camdot.simulations.runtime.processes import wait_until

_REPEATS = 3
_DELAY_MS, _LOSS_PERCENT = 100, 1
_UPLOAD_BYTES, _WIDTH = 500_000_000, 128


def stock(folder: Path, sites: Mapping[str, Path]) -> dict[str, str]:
    """a study on CAMDOT's programs, and with the same apps on Flower's own"""
    with LocalConsortium(folder / "ours", sites) as consortium:
        ours, predictions = _time_studies(consortium)
    with LocalConsortium(folder / "stock", sites) as consortium:
        flower, out = StockFlower(consortium), consortium.folder / "study"
        flower.start_superlink()
        for name in sites:
            flower.register(name)
            flower.start_supernode(name)
        wait_until(lambda: all("SuperNode ID" in consortium.log(n) for n in sites), "the nodes")
        with place(consortium.kits / next(iter(sites)), StudySettings(), 0, out, None) as order:
            flower.submit("camdot.simulations.benchmarks.stock_apps")
            flower.await_end()
            if not (answer := Answer.read(order)).succeeded:
                raise StudyError(answer.text)
        theirs = float((flower.home / SECONDS_FILE).read_text())
    return {
        "CAMDOT, the whole of `camdot request`": f"{ours:.1f} s",
        "stock Flower, inside the ServerApp": f"{theirs:.1f} s",
        "ratio": f"{ours / theirs:.3f}",
        "same predictions": str(predictions == _predictions(out)),
    }


def network(folder: Path, sites: Mapping[str, Path]) -> dict[str, str]:
    """a study on loopback, and between network namespaces with delay and loss"""
    with LocalConsortium(folder / "near", sites) as consortium:
        near, predictions = _time_studies(consortium)
    with slow_network(folder, [SERVER, *sites], _DELAY_MS, _LOSS_PERCENT) as prefixes:
        round_trip, lost = probe(folder, prefixes[SERVER], prefixes[next(iter(sites))])
        with LocalConsortium(folder / "far", sites, FIRST_HOST, prefixes) as consortium:
            far, far_predictions = _time_studies(consortium)
    return {
        "round trip": f"{round_trip * 1000:.0f} ms",
        "round trips lost": f"{lost:.1%}",
        "study on loopback": f"{near:.1f} s",
        "study between namespaces": f"{far:.1f} s",
        "same predictions": str(predictions == far_predictions),
    }


def upload(folder: Path) -> dict[str, str]:
    """a study in which one site uploads 500 MB, while another keeps calling the server"""
    rows = {"target": 2000, "large": _UPLOAD_BYTES // (2 * _WIDTH), "small": 2000}
    sites = {name: _write_blobs(folder / f"{name}.npz", count) for name, count in rows.items()}
    with LocalConsortium(folder, sites) as consortium:
        (consortium.kits / "large" / POLICY_FILE).write_text("means_of = 1\nexperts = false")
        _start(consortium)
        consortium.start_request("target", "study", "--wait-for", 2, "--sources", 2)
        wait_until(lambda: "running" in consortium.log("study"), "the study")
        small, server = consortium.kits / "small", consortium.kits / SERVER
        calls, all_online = [], True
        while consortium.running["study"].poll() is None:
            started = time.perf_counter()
            check_connection(Identity.read(small), Consortium.read(small))
            calls.append(time.perf_counter() - started)
            board = Status.read(server).board
            all_online &= board is not None and all(board.sites.values())
            time.sleep(0.2)
        if consortium.finish("study"):
            raise StudyError(consortium.log("study"))
        result = json.loads((folder / "study/result.json").read_text())
        stored = sum(path.stat().st_size for path in server.rglob("*"))
        consortium.stop("large")
        consortium.request("small", "next")
        peak, after = (
            resident_bytes(consortium.running[SERVER].pid, field) for field in ("VmHWM", "VmRSS")
        )
        reconnections = consortium.log(SERVER).count("has connected") - len(sites)
    seconds = sum(stage["seconds"] for name, stage in result["stages"].items() if "upload" in name)
    sent = sum(result["bytes_from_each_site"]["large"].values())
    return {
        "uploaded": f"{sent / 1e6:.0f} MB in {seconds:.0f} s",
        "another site's calls": f"median {statistics.median(calls):.2f} s, most {max(calls):.2f} s",
        "all sites stayed online": f"{all_online}, with {reconnections} reconnections",
        "server memory": f"{peak / 1e9:.1f} GB at most, {after / 1e9:.1f} GB after the next study",
        "server's kit afterwards": f"{stored / 1e3:.0f} kB",
    }


def _write_blobs(path: Path, n_rows: int) -> Path:
    centres = np.random.default_rng(0).standard_normal((10, _WIDTH), np.float32) / 3
    rng = random_stream(0, path.stem)
    classes = rng.integers(len(centres), size=n_rows)
    np.savez(
        path, X=centres[classes] + rng.standard_normal((n_rows, _WIDTH), np.float32), y=classes
    )
    return path


def _start(consortium: LocalConsortium) -> None:
    consortium.start_server()
    for name in consortium.sites:
        consortium.start_site(name)


def _time_studies(consortium: LocalConsortium) -> tuple[float, bytes]:
    """The median seconds of a request, after one that waits for the programs to start."""
    _start(consortium)
    target, seconds = next(iter(consortium.sites)), []
    for _ in range(1 + _REPEATS):
        started = time.perf_counter()
        out = consortium.request(target, "study", "--wait-for", len(consortium.sites) - 1)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:]), _predictions(out)


def _predictions(out: Path) -> bytes:
    return (out / "predictions.csv").read_bytes()
