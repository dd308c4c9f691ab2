"""Whole studies: Office-Caltech, many large sites, and growth with their size."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

from camdot.api import simulate
from camdot.client.results.study_result import StudyResult
from camdot.simulations.baselines.peers import mcc
from camdot.simulations.benchmarks.measure import (
    Comparison,
    Cost,
    in_fresh_process,
    peak_megabytes,
    timed,
)
from camdot.simulations.datasets.office_caltech import given_folder, read_sites
from camdot.simulations.datasets.suites import Sites, read_suite
from camdot.simulations.datasets.synthetic import TARGET, make_site, make_sites
from camdot.simulations.options import ExperimentOptions

_MOST_MEGABYTES = 6000


def office_caltech(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    folder = given_folder(options)
    if folder is None:
        yield Comparison("Office-Caltech studies and their bytes", note="needs --data")
        return
    embedded = "dinov2-small" if (folder / "dinov2-small").is_dir() else "images"
    for name, features in (("SURF", "surf"), ("DINOv2", embedded)):
        sites = read_sites(folder, features)
        targets = list(sites)[:1] if options.quick else list(sites)
        _warm_up(options.device)
        studies = {t: timed(simulate, sites, t, device=options.device) for t in targets}
        yield from _beside_mcc(f"Office-Caltech {name} study, Python", sites, studies)
        if name == "DINOv2":
            yield from _traffic(sites, studies[targets[0]].value)


def _beside_mcc(work: str, sites: Sites, studies: dict[str, Cost]) -> Iterator[Comparison]:
    seconds = float(np.mean([study.seconds for study in studies.values()]))
    if not find_spec("skada"):
        yield Comparison(work, "s", seconds, note='its peer needs the "peers" extra')
        return
    rows, labels = make_site(0, 100, 8)
    mcc([(rows, labels)], rows, 0)
    theirs = {
        target: timed(mcc, [sites[s] for s in sites if s != target], sites[target][0], 0)
        for target in studies
    }
    their_seconds = float(np.mean([cost.seconds for cost in theirs.values()]))
    ours = np.mean([study.value.accuracy for study in studies.values()])
    right = np.mean([np.mean(cost.value.labels == sites[t][1]) for t, cost in theirs.items()])
    note = f"accuracy {ours:.1%} against {right:.1%}"
    yield Comparison(work, "s", seconds, "skada MCC", their_seconds, 1 / 5, 1 / 10, note)


def _traffic(sites: Sites, result: StudyResult) -> Iterator[Comparison]:
    raw = sum(4 * rows.size for rows, _ in sites.values()) / 1e6
    sent = {stage.name: stage.bytes_from_sites / 1e6 for stage in result.outcome.stages}
    rows = sum(size for name, size in sent.items() if name.startswith("upload"))
    for what, size, limits in (
        ("Reduced rows", rows, (1 / 4, 1 / 10)),
        ("Summaries", sent["reduce"], ()),
        ("All that sites send", sum(sent.values()), ()),
    ):
        yield Comparison(f"{what}, DINOv2", "MB", size, "float32 features", raw, *limits)


def bytes_to_sites(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    work = "Bytes to the sites while they upload, reviews"
    if not options.has_data("amazon-reviews"):
        yield Comparison(work, note="needs --data")
        return
    sites = read_suite("Amazon reviews", options.data_path("amazon-reviews"))
    result = simulate(sites, next(iter(sites)), device=options.device)
    stages = [stage for stage in result.outcome.stages if stage.name.startswith("upload")]
    sent, once = (
        sum(s.bytes_to_sites for s in stages),
        len(sites) * len(result.model.space.to_bytes()),
    )
    note = f"to collect {sum(stage.bytes_from_sites for stage in stages) / 1e6:.1f} MB"
    yield Comparison(work, "MB", sent / 1e6, "the space once a site", once / 1e6, 1, note=note)


def many_sites(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    shape = n_sites, n_rows, width = (10, 2000, 128) if options.quick else (100, 10_000, 512)
    work = f"Study of {_describe(shape)}, Python"
    study, _ = in_fresh_process(_synthetic_study, shape, options.device)
    accuracy, components = study.value
    pca = PCA(components, svd_solver="randomized", random_state=0)
    theirs = sum(timed(pca.fit, make_site(n, n_rows, width)[0]).seconds for n in range(n_sites))
    peer = f"randomized PCA of each site, {components} components"
    yield Comparison(work, "s", study.seconds, peer, theirs, 3, 1.5, f"accuracy {accuracy:.1%}")
    note = f"the rows themselves take {4 * n_sites * n_rows * width / 1e6:,.0f} MB"
    yield Comparison(work, "MB", study.megabytes, "the limit", _MOST_MEGABYTES, 1, note=note)


def growth(options: ExperimentOptions, scratch: Path) -> Iterator[Comparison]:
    for series in (
        [(4, n_rows, 64) for n_rows in (2000, 20_000, 200_000)],
        [(n_sites, 300, 64) for n_sites in (10, 100, 1000)],
        [(4, 5000, width) for width in (24, 240, 2400)],
        [(4, 20_000, 64, n_classes) for n_classes in (2, 20, 200)],
    ):
        shapes = series[:2] if options.quick else series
        runs = [in_fresh_process(_synthetic_study, shape, options.device) for shape in shapes]
        for step in range(1, len(shapes)):
            work, peer = f"Study of {_describe(shapes[step])}", _describe(shapes[step - 1])
            (small, small_idle), (large, large_idle) = runs[step - 1 : step + 1]
            note = f"accuracy {large.value[0]:.1%} against {small.value[0]:.1%}"
            yield Comparison(work, "s", large.seconds, peer, small.seconds, 12, 10, note)
            ours, theirs = large.megabytes - large_idle, small.megabytes - small_idle
            yield Comparison(work, "MB", ours, peer, theirs, 12, 10, "above an idle process")


def _synthetic_study(shape: tuple[int, ...], device: str) -> tuple[Cost, float]:
    """The study's cost, with its accuracy and components, and the megabytes held before it."""
    idle = peak_megabytes()
    _warm_up(device)
    seconds, _, result = timed(simulate, make_sites(*shape), TARGET, device=device)
    found = result.accuracy, result.to_dict()["uploaded_components"]
    return Cost(seconds, peak_megabytes(), found), idle


def _warm_up(device: str) -> None:
    simulate(make_sites(3, 100, 8), TARGET, device=device)


def _describe(shape: tuple[int, ...]) -> str:
    units = ("sites", "rows", "columns", "classes")
    return " x ".join(f"{count:,} {unit}" for count, unit in zip(shape, units, strict=False))
