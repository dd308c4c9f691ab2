"""A whole study on one machine, through the same Flower apps that real sites run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from camdot.client.data.reading import check_matched
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.results.study_result import StudyResult
from camdot.client.roles.site import Site
from camdot.common.errors import naming_keywords
from camdot.common.progress import progress
from camdot.common.settings import Head, StudySettings
from camdot.simulations.runtime.grid import run_in_process
from camdot.simulations.runtime.plan import Plan, stop_study

_DEFAULTS = StudySettings()
_Columns = str | int | Sequence[str | int] | None


@naming_keywords()
def simulate(
    sites: Any,
    target: str | None = None,
    *,
    out: Path | str | None = None,
    label: str | int | None = None,
    classes: Path | str | Mapping[Any, Any] | None = None,
    embedder: str | None = None,
    text_embedder: str | None = None,
    missing: Any = None,
    category: _Columns = None,
    text: _Columns = None,
    id: _Columns = None,
    ignore: _Columns = None,
    sheet: str | None = None,
    encoding: str | None = None,
    policy: Path | str | Mapping[str, Path | str] | None = None,
    sources: int | None = _DEFAULTS.sources,
    min_relevance: float | None = _DEFAULTS.min_relevance,
    head: Head | Sequence[Head] = _DEFAULTS.head,
    normal: Any = None,
    false_alarm_rate: float = _DEFAULTS.false_alarm_rate,
    find: Any = None,
    recall: float | None = None,
    split: int | None = None,
    skew: float = 0,
    seed: int = _DEFAULTS.seed,
    device: str = _DEFAULTS.device,
) -> StudyResult:
    """Run a study for `target`, with the other sites as its candidate sources.

    Parameters
    ----------
    sites : a list of paths, or a mapping from each name to a path, an array, an `(X, y)` pair or
        a data frame. With `split`, one labelled data set.
    target : the name of the site to label. Its own labels only score the result.
    out : a folder for the study's files. By default none are written.
    label : a table's label column: its name, or its number from 1.
    classes : a mapping, or a file, from the sites' own labels to the common ones.
    embedder : the model that embeds pictures: a Hugging Face name, name@revision, or a folder.
    text_embedder : the same for columns of free text.
    missing : a number or word that means no value, or a list of them. "none" if no number does.
    category : a column, or a list of columns, to read as categories.
    text : the same, for free text.
    id : the column that identifies the rows.
    ignore : a column, or a list of columns, to leave out.
    sheet : the sheet of a workbook.
    encoding : the encoding of text that is not UTF-8, UTF-16 or Windows-1252.
    policy : a `policy.toml` for all sites, or a mapping from some sites' names to theirs.
    sources : use this many of the best sources. By default the server decides.
    min_relevance : use the sources with at least this share of the best mutual information.
    head : "anomaly", "open-set", or a list of both.
    normal : clean rows to train the anomaly head on.
    false_alarm_rate : the share of ordinary rows that a head may flag.
    find : a class. The rows to look at for it are flagged.
    recall : with `find`, the share of that class to find (0.8 by default).
    split : deal the data out to this many sites, from `site1` (the default target) on.
    skew : with `split`, how much class shares differ: 0 not, 1 clearly, 10 extremely.
    seed : the same seed gives the same result on the CPU.
    device : "auto" (a GPU where there is one), "cpu", "cuda" or "cuda:N".

    Raises
    ------
    CamdotError : for bad data or options, with the cause.
    """
    return run_plan(Plan(**locals()))


def run_plan(plan: Plan) -> StudyResult:
    datasets = {name: plan.read(name) for name in progress(plan.names, "Read")}
    check_matched(sorted(set.intersection(*({*d.unmatched} for d in datasets.values()))))
    nodes = {
        name: Site(keyring, partial(datasets.__getitem__, name), stop_study, plan.policies[name])
        for name, keyring in generate_keyrings(plan.names).items()
    }
    submission = nodes[plan.target].submit(plan.settings, plan.read_normal(), plan.wanted)
    result = run_in_process(nodes.values(), submission)
    local = [text for site in datasets.items() for text in plan.source_warnings(*site)]
    result = replace(result, data_warnings=(*result.data_warnings, *local))
    if plan.out is not None:
        result.save(plan.out)
    return result
