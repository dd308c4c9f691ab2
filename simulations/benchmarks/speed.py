"""Running the benchmarks, and showing them."""

import os
import platform
import tempfile
from dataclasses import asdict
from math import nan
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from camdot.common.progress import progress
from camdot.simulations.benchmarks import (
    commands,
    estimators,
    files,
    pictures,
    studies,
    tables,
    text,
)
from camdot.simulations.options import ExperimentOptions
from camdot.simulations.publish import publish

_BENCHMARKS = {
    "office-caltech": studies.office_caltech,
    "public-tables": tables.public_tables,
    "large-table": tables.large_table,
    "bytes": studies.bytes_to_sites,
    "many-sites": studies.many_sites,
    "growth": studies.growth,
    "predict": files.predicting,
    "embed": pictures.embedding,
    "embed-text": text.embedding,
    "gpu": estimators.gpu,
    "start-up": commands.start_up,
    "tables": commands.tables,
    "real-sites": commands.real_sites,
    "read": files.reading,
    "estimators": estimators.estimators,
}
_INTRO = """This page shows where CAMDOT is faster or slower than other ways to do the same \
work.

Each piece of work runs beside its peer on this machine ({machine}). The ratio is \
CAMDOT's figure over the peer's, so lower is better. Times are wall-clock seconds, and megabytes \
are the peak resident memory of a fresh process, except where they count bytes sent.

A command is timed from the interpreter's start to its exit. Python calls are timed in a process \
that has already done its imports.{quick}"""
_QUICK = " This was a quick run, on inputs too small to hold to the requirements."
_COLOURS = {"goal met": "#1b7837", "met": "#7fbf7b", "missed": "#c0392b"}


def run(options: ExperimentOptions) -> None:
    records = []
    for part in progress(options.chosen_parts(_BENCHMARKS), "Benchmarks"):
        with tempfile.TemporaryDirectory(prefix="camdot-speed-") as scratch:
            records += [
                {"part": part, **asdict(one), "ratio": one.ratio, "verdict": one.verdict}
                for one in _BENCHMARKS[part](options, Path(scratch))
            ]
    table = pd.DataFrame(records)
    if options.quick:
        # The limits are set for the full sizes.
        table.loc[table.ours.notna(), ["required", "goal", "verdict"]] = nan, nan, ""
    summary = table[["work", "ours", "theirs", "unit", "peer", "ratio", "verdict", "note"]]
    summary = summary.round(3).rename(columns={"ours": "CAMDOT", "theirs": "the peer"})
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    intro = _INTRO.format(machine=machine, quick=_QUICK if options.quick else "")
    publish(options.out, "Speed", intro, table, summary, {"ratios": _draw(table)})


def _draw(table: pd.DataFrame) -> Figure:
    shown = table[table.ratio > 0][::-1]
    figure = Figure(figsize=(12, 0.27 * len(shown) + 1.5), layout="constrained")
    axes, places = figure.subplots(), range(len(shown))
    axes.barh(places, shown.ratio - 1, left=1, color=shown.verdict.map(_COLOURS).fillna("#8da0b3"))
    axes.plot(shown.required, places, "k|", markersize=12, label="required")
    axes.plot(shown.goal, places, "k.", label="goal")
    axes.set_yticks(places, shown.work + " (" + shown.unit + ") / " + shown.peer, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set(xscale="log", xlabel="CAMDOT over its peer (lower is better)")
    axes.margins(y=0.01)
    figure.legend(loc="outside upper right", ncols=2)
    return figure
