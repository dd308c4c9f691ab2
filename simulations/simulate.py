"""A whole study on one machine, through the same Flower apps that real sites run."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from camdot.client.app import build_client_app
from camdot.client.keyring import generate_keyrings
from camdot.client.results import StudyResult
from camdot.client.site import Site
from camdot.common.progress import progress
from camdot.server.app import build_server_app
from camdot.simulations.grid import InProcessGrid
from camdot.simulations.plan import Plan, stop_study


def simulate(
    sites: Any,
    target: str | None = None,
    *,
    out: Path | str | None = None,
    label: str | int | None = None,
    classes: Path | str | Mapping[Any, Any] | None = None,
    normal: Any = None,
    embedder: str | None = None,
    split: int | None = None,
    skew: float = 0,
    **options: Any,
) -> StudyResult:
    """Run a study for `target`, with the other sites as its candidate sources.

    `sites` is a list of paths, or maps each name to a path, an array, an `(X, y)` pair or a data
    frame. `options` are the fields of `StudySettings`. With `out`, the study's files are written.

    With `split=N`, `sites` is one labelled data set, dealt out to `site1` (the default target)
    to `siteN`. It is dealt at random, or with class shares that differ more as `skew` grows.
    """
    reading = {"label": label, "classes": classes, "embedder": embedder}
    plan = Plan(sites, target, out=out, normal=normal, split=split, skew=skew, **reading, **options)
    datasets = {name: plan.read(name) for name in progress(plan.names, "Read")}
    nodes = {
        name: Site(keyring, partial(datasets.__getitem__, name), on_error=stop_study)
        for name, keyring in generate_keyrings(plan.names).items()
    }
    submission = nodes[plan.target].submit(plan.settings, plan.read_normal())
    client_app = build_client_app(lambda context: nodes[str(context.node_config["site"])])
    grid = InProcessGrid(client_app, list(nodes))
    build_server_app()(grid, grid.context())
    result = submission.result.result(timeout=0)
    local = [text for site in datasets.items() for text in plan.source_warnings(*site)]
    result = replace(result, data_warnings=(*result.data_warnings, *local))
    if plan.out is not None:
        result.save(plan.out)
    return result
