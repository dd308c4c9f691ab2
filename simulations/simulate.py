"""A whole study on one machine, through the same Flower apps that real sites run."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from camdot.client.app import build_client_app
from camdot.client.dataset import Dataset
from camdot.client.keyring import generate_keyrings
from camdot.client.readers import read
from camdot.client.results import StudyResult
from camdot.client.site import Site
from camdot.client.spelling import listed
from camdot.common.devices import resolve_device
from camdot.common.errors import CamdotError, DataError, SettingsError, StudyError
from camdot.common.faults import Fault, Refusal
from camdot.common.files import check_writable_folder
from camdot.common.progress import progress
from camdot.common.settings import check_normal, make_settings
from camdot.server.app import build_server_app
from camdot.simulations.grid import InProcessGrid
from camdot.simulations.site_names import name_sites


def simulate(
    sites: Mapping[str, Any] | Iterable[str | os.PathLike[str]],
    target: str,
    *,
    out: Path | str | None = None,
    label: str | int | None = None,
    classes: Path | str | Mapping[Any, Any] | None = None,
    normal: Any = None,
    embedder: str | None = None,
    **options: Any,
) -> StudyResult:
    """Run a study for `target`, with the other sites as its candidate sources.

    `sites` is a list of paths, or maps each name to a path, an array, an `(X, y)` pair or a data
    frame. `options` are the fields of `StudySettings`. With `out`, the study's files are written.
    """
    settings = make_settings(**options)
    resolve_device(settings.device)
    named = name_sites(sites)
    if target not in named:
        raise SettingsError(f"unknown target {target!r}; the sites are {listed(named)}")
    check_normal(normal, settings)
    if out is not None:
        check_writable_folder(Path(out))

    def read_site(name: str, data: Any) -> Dataset:
        # A source that lacks the column named by `label` is a mistake, not an unlabelled site.
        labelled = label is not None and name != target
        try:
            return read(data, label=label, classes=classes, labelled=labelled, embedder=embedder)
        except DataError as error:
            raise DataError(f"site {name!r}: {error}") from error

    datasets = {name: read_site(name, named[name]) for name in progress(named, "Read")}
    nodes = {
        name: Site(keyring, partial(datasets.__getitem__, name), on_error=_stop_study)
        for name, keyring in generate_keyrings(named).items()
    }
    submission = nodes[target].submit(
        settings, None if normal is None else read_site(target, normal)
    )
    client_app = build_client_app(lambda context: nodes[str(context.node_config["site"])])
    grid = InProcessGrid(client_app, list(nodes))
    build_server_app()(grid, grid.context())
    result = submission.result.result(timeout=0)
    # Between real sites these stay at their source, since they may quote its data.
    local = [f"site {n!r}: {w}" for n in named if n != target for w in datasets[n].warnings]
    result = replace(result, data_warnings=(*result.data_warnings, *local))
    if out is not None:
        result.save(out)
    return result


class _SiteError(StudyError, DataError):
    pass


def _stop_study(site: str, error: Exception) -> None:
    """One person holds all the data here, so they hear of a fault at once and in full."""
    if isinstance(error, Refusal) and error.fault is Fault.UNLABELLED:
        return
    if isinstance(error, CamdotError) and not isinstance(error, _SiteError):
        raise _SiteError(f"site {site!r}: {error}") from error
    raise error
