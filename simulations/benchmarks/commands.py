"""The commands, from an interpreter's start to its exit, beside short scripts that do as much."""

import re
from collections.abc import Iterator
from functools import partial
from math import nan
from pathlib import Path

from camdot.simulations.benchmarks.measure import Comparison, command, python, resident_bytes, timed
from camdot.simulations.datasets.synthetic import TARGET, make_sites, write_sites
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.runtime.consortium import LocalConsortium
from camdot.simulations.runtime.processes import wait_until

_POOLED = """
import sys, pandas as pd
from sklearn.linear_model import LogisticRegression
target, *sources = map(pd.read_csv, sys.argv[2:])
pool = pd.concat(sources)
model = LogisticRegression().fit(pool.drop(columns="label"), pool.label)
pd.Series(model.predict(target.drop(columns="label"))).to_csv(sys.argv[1])
"""
_IDLE_MEGABYTES = 200
_DESCRIBE = "import sys, pandas; print(pandas.read_csv(sys.argv[1]).describe())"


def start_up(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    log = python("-X", "importtime", "-m", "camdot", "--help").value
    heavy = sorted(set(re.findall(r"\| +(torch|flwr)\b", log)))
    note = f"imports {' and '.join(heavy) or 'neither torch nor Flower'}"
    flower = python("-c", "from flwr.cli.app import app; app()", "--help").seconds
    yield Comparison(
        "camdot --help", "s", command("--help").seconds, "flwr --help", flower, note=note
    )
    demo = command("demo", "--out", scratch / "demo").seconds
    imports = python("-c", "import flwr.serverapp, sklearn.linear_model, torch").seconds
    yield Comparison("camdot demo", "s", demo, "importing Flower, scikit-learn, torch", imports)
    where = ("--host", "localhost", "--port", 9000)
    for count in (4,) if options.quick else (4, 200):
        names = ",".join(f"site{number}" for number in range(count))
        cost = command("provision", "--sites", names, *where, "--out", scratch / f"kits{count}")
        yield Comparison(f"camdot provision, {count} sites", "s", cost.seconds)


def tables(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    for n_rows in (500,) if options.quick else (500, 100_000):
        paths = write_sites(scratch / str(n_rows), make_sites(4, n_rows, 64))
        size = f"{n_rows:,} rows x 64 columns"
        ours, theirs = command("inspect", paths[0]), python("-c", _DESCRIBE, paths[0])
        peer = "pandas read_csv, describe"
        yield Comparison(f"camdot inspect, {size}", "s", ours.seconds, peer, theirs.seconds)
        study = ("--target", TARGET, "--out", scratch / "out", "--device", options.device)
        ours = command("simulate", *paths, *study)
        theirs = python("-c", _POOLED, scratch / "pooled.csv", *paths)
        work, peer = f"camdot simulate, 4 files of {size}", "pandas, pooled logistic regression"
        yield Comparison(work, "s", ours.seconds, peer, theirs.seconds, note="it does not adapt")
        heads = command("simulate", *paths, *study, "--head", "anomaly", "--head", "open-set")
        yield Comparison(f"{work}, both heads", "s", heads.seconds, "no heads", ours.seconds)


def real_sites(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    """A server and three clients as processes on loopback. The first study waits for them."""
    for n_rows in (500,) if options.quick else (500, 50_000):
        folder = scratch / str(n_rows)
        paths = write_sites(folder, make_sites(3, n_rows, 64))
        with LocalConsortium(folder, {path.stem: path for path in paths}) as consortium:
            consortium.start_server()
            for path in paths:
                consortium.start_site(path.stem)
            source = consortium.running[paths[1].stem].pid
            wait_until(partial(_is_connected, consortium, paths[1].stem), "the source")
            idle = resident_bytes(source)
            first, second = (
                timed(consortium.request, TARGET, study, "--wait-for", 2).seconds
                for study in ("first", "second")
            )
            note = f"{resident_bytes(source) / 1e6:.0f} MB after two studies"
        required, goal = (1, 0.6) if n_rows == 500 else (nan, nan)
        work = f"A source's idle client, {n_rows:,} rows"
        yield Comparison(work, "MB", idle / 1e6, "the limit", _IDLE_MEGABYTES, required, goal, note)
        theirs = command("simulate", *paths, "--target", TARGET, "--out", folder / "out").seconds
        work = f"camdot request, 3 sites of {n_rows:,} rows"
        note = f"the first took {first:.1f} s"
        yield Comparison(work, "s", second, "camdot simulate", theirs, note=note)


def _is_connected(consortium: LocalConsortium, site: str) -> bool:
    return "Connected" in consortium.log(site)
