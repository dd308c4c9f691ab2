"""Tables: the commands on the public ones, and a large study, beside pooled boosted trees."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from camdot.api import simulate
from camdot.simulations.benchmarks.measure import Comparison, command, python, side_by_side, timed
from camdot.simulations.datasets.suites import SUITES, Sites
from camdot.simulations.datasets.synthetic import make_patients
from camdot.simulations.options import ExperimentOptions

_POOLED_TREES = """
import sys, pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
target, *sources = map(pd.read_csv, sys.argv[2:])
pool, n = pd.concat([target, *sources]), len(target)
labels = pool.pop("label")
for name in pool.select_dtypes(exclude="number"):
    pool[name] = pool[name].astype("category").cat.codes
model = HistGradientBoostingClassifier().fit(pool[n:], labels[n:])
pd.Series(model.predict(pool[:n])).to_csv(sys.argv[1])
"""
_ONE_COLUMN = "import sys, pandas; pandas.read_csv(sys.argv[1]).iloc[:, 0].to_csv(sys.argv[2])"
_TREES, _LABELS = "pandas, pooled boosted trees", 50


def public_tables(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    if not options.has_data("tables"):
        yield Comparison("The commands on the public tables", note="needs --data")
        return
    suites = {name: folder for name, (folder, _) in SUITES.items() if folder.startswith("tables/")}
    seconds, out = [], scratch / "out.csv"
    for name in list(suites)[:1] if options.quick else suites:
        # The largest site is the target.
        paths = sorted(
            options.data_path(suites[name]).glob("*.csv"), key=lambda p: -p.stat().st_size
        )
        study = partial(
            command, "simulate", *paths, "--target", paths[0].stem, "--device", options.device
        )
        ours, theirs = side_by_side(
            partial(study, "--out", scratch / name),
            partial(python, "-c", _POOLED_TREES, out, *paths),
        )
        seconds.append((ours, theirs))
        yield Comparison(f"camdot simulate, {name}", "s", ours, _TREES, theirs, 2, 1)
        if len(seconds) == 1:
            yield from _other_commands(study, paths, scratch / name, scratch)
    ours, theirs = np.mean(seconds, axis=0)
    yield Comparison("camdot simulate, the tables' mean", "s", ours, _TREES, theirs, 2, 1)


def _other_commands(
    study: partial, paths: list[Path], results: Path, scratch: Path
) -> Iterator[Comparison]:
    table, out = pd.read_csv(paths[0]), scratch / "out.csv"
    model, size = results / "model.camdot", f"{len(table):,} rows"
    predict = partial(command, "predict", model, paths[0], "--out", out)
    table["label"][:_LABELS].rename(lambda row: row + 1).to_csv(
        scratch / "labels.csv", index_label="id"
    )
    (scratch / "policy.toml").write_text('epsilon = 1\nroles = ["source", "target"]')
    plain, script, explained, refined, private, ordinary = side_by_side(
        predict,
        partial(python, "-c", _ONE_COLUMN, paths[0], out),
        partial(predict, "--explain"),
        partial(
            command,
            "refine",
            model,
            paths[0],
            "--labels",
            scratch / "labels.csv",
            "--out",
            scratch / "refined",
        ),
        partial(study, "--policy", scratch / "policy.toml", "--out", scratch / "private"),
        partial(study, "--out", scratch / "again"),
    )
    yield Comparison(
        f"camdot predict, {size}", "s", plain, "pandas reads, and writes a column", script, 2, 1
    )
    yield Comparison(f"camdot predict --explain, {size}", "s", explained, "no reasons", plain)
    yield Comparison(
        f"camdot refine, {_LABELS} labels, {size}", "s", refined, "the study", ordinary
    )
    yield Comparison("camdot simulate, private sources", "s", private, "ordinary ones", ordinary)


def large_table(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    n_sites, n_rows = (3, 3000) if options.quick else (10, 100_000)
    sites = {f"site{number}": make_patients(number, n_rows) for number in range(n_sites)}
    rows, truth = sites["site0"]
    small = {name: (table[:300], labels[:300]) for name, (table, labels) in sites.items()}
    study = partial(simulate, target="site0", device=options.device)
    study(small), _pooled_trees(small)
    ours, theirs = timed(study, sites | {"site0": rows}), timed(_pooled_trees, sites)
    right = [np.mean(labels == truth) for labels in (ours.value.labels, theirs.value)]
    work = f"Study of {n_sites} sites x {n_rows:,} rows x 50 mixed columns, Python"
    note = "accuracy {:.1%} against {:.1%}".format(*right)
    yield Comparison(work, "s", ours.seconds, "pooled boosted trees", theirs.seconds, 1, 0.5, note)

    (policy := scratch / "policy.toml").write_text("epsilon = 1")
    private = timed(study, sites, policy=dict.fromkeys(list(sites)[1:], policy))
    note = f"accuracy {private.value.accuracy:.1%}"
    yield Comparison(
        "The same, private sources", "s", private.seconds, "ordinary ones", ours.seconds, note=note
    )
    model = ours.value.model
    labels = {int(row) + 1: truth[row] for row in ours.value.to_label[:_LABELS]}
    refined = timed(model.refine, rows, labels).seconds
    yield Comparison(f"refine, {n_rows:,} rows, Python", "s", refined, "the study", ours.seconds)
    explained, plain = (
        timed(model.apply, rows[: n_rows // 10], explain=e).seconds for e in (True, False)
    )
    yield Comparison(
        f"Reasons for {n_rows // 10:,} rows, Python", "s", explained, "no reasons", plain
    )


def _pooled_trees(sites: Sites) -> np.ndarray:
    tables, labels = zip(*sites.values(), strict=True)
    pool, count = pd.concat(tables), len(tables[0])
    pool = pool.astype(dict.fromkeys(pool.select_dtypes(exclude="number"), "category"))
    model = HistGradientBoostingClassifier(random_state=0)
    return model.fit(pool[count:], np.concatenate(labels[1:])).predict(pool[:count])
