"""Reading each format, and predicting for files too long to hold."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import csv, parquet
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.neural_network import MLPClassifier

from camdot.api import simulate
from camdot.client.data.reading import read
from camdot.client.results.model import load
from camdot.simulations.benchmarks.measure import Comparison, command, python, timed
from camdot.simulations.datasets.synthetic import (
    TARGET,
    as_table,
    make_site,
    make_sites,
    write_sites,
)
from camdot.simulations.options import ExperimentOptions

_WIDTH = 32
_LINEAR = """
import sys, numpy as np, pandas as pd
rows = pd.read_csv(sys.argv[1]).to_numpy()
scores = rows @ np.ones((rows.shape[1], 10))
pd.DataFrame({"label": scores.argmax(1), "confidence": scores.max(1).round(4)}).to_csv(sys.argv[2])
"""


def reading(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    for n_rows in (1000,) if options.quick else (1000, 100_000):
        site = make_site(0, n_rows, _WIDTH)
        csv.write_csv(as_table(site), scratch / "rows.csv")
        parquet.write_table(as_table(site), scratch / "rows.parquet")
        dump_svmlight_file(*site, str(scratch / "rows.svmlight"))
        peers: dict[str, Callable[..., Any]] = {
            "csv": pd.read_csv,
            "parquet": pd.read_parquet,
            "svmlight": load_svmlight_file,
        }
        for suffix, peer in peers.items():
            ours, theirs = (_best(reader, scratch / f"rows.{suffix}") for reader in (read, peer))
            yield Comparison(f"Read {suffix}, {n_rows:,} rows", "s", ours, peer.__name__, theirs)


def predicting(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    sites = make_sites(3, 1000, _WIDTH)
    simulate(write_sites(scratch / "sites", sites), TARGET, out=scratch, device=options.device)
    model_file, out = scratch / "model.camdot", scratch / "out.csv"
    model = load(model_file)
    network = MLPClassifier(256, early_stopping=True, random_state=0).fit(*sites[TARGET])

    def plainly(path: Path) -> None:
        rows = pd.read_csv(path).drop(columns="label").to_numpy("float32")
        shares = network.predict_proba(rows)
        pd.DataFrame({"label": shares.argmax(1), "confidence": shares.max(1).round(4)}).to_csv(out)

    def scan(path: Path) -> int:
        return sum(len(batch) for batch in csv.open_csv(path))

    peaks = {}
    for n_rows in (1000, 100_000) if options.quick else (1000, 1_000_000, 3_000_000):
        path, work = scratch / "rows.csv", f"predict, {n_rows:,} rows"
        block = as_table(make_site(0, min(n_rows, 100_000), _WIDTH))
        with csv.CSVWriter(path, block.schema) as writer:
            for _ in range(n_rows // len(block)):
                writer.write(block)
        cost = command("predict", model_file, path, "--out", out)
        peaks[n_rows] = cost.megabytes
        if n_rows > 1_000_000:
            continue
        ours = timed(model.predict_to_csv, path, out).seconds
        peer = "pandas, MLPClassifier"
        yield Comparison(f"{work}, Python", "s", ours, peer, timed(plainly, path).seconds)
        theirs = python("-c", _LINEAR, path, out).seconds
        yield Comparison(f"camdot {work}", "s", cost.seconds, "pandas, a linear model", theirs)
        if n_rows > 1000:
            # Reading bounds the work when it takes at least half of the time.
            peer, theirs = "pyarrow, reading only", _best(scan, path)
            yield Comparison(f"{work}, Python", "s", ours, peer, theirs, goal=2)
    (fewer, theirs), (more, ours) = list(peaks.items())[-2:]
    # Allocators make a peak vary by some percent from run to run.
    yield Comparison(f"camdot predict, {more:,} rows", "MB", ours, f"{fewer:,} rows", theirs, 1.1)


def _best(reader: Callable[..., Any], path: Path) -> float:
    return min(timed(reader, path).seconds for _ in range(2))
