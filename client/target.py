"""The target's part in a study: it agrees the encoding and the space, and takes the model."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from camdot.client.agreement import agree_schema, arranged_statistics
from camdot.client.anomaly import fit_anomaly_head
from camdot.client.dataset import Dataset, Matrix
from camdot.client.differences import find_differences
from camdot.client.encoding import Encoding
from camdot.client.model import Model
from camdot.client.pca import Summary
from camdot.client.profile import Profile, sample_rows
from camdot.client.results import StudyResult
from camdot.client.scaling import choose_scaling
from camdot.client.source import summarise_site
from camdot.client.space import Space, component_count, merge_summaries
from camdot.common.devices import resolve_device
from camdot.common.errors import DataError
from camdot.common.faults import Fault, Refusal
from camdot.common.heads.stored import AnomalyHead
from camdot.common.limits import MAX_SHARD_BYTES
from camdot.common.messages import Study
from camdot.common.outcome import Outcome
from camdot.common.records import Record
from camdot.common.seeds import random_stream
from camdot.common.settings import StudySettings

_FEWEST_SUMMARY_COMPONENTS = 8
_MOST_ANOMALY_ROWS = 50_000


class Notes(Record):
    """What the target learnt from the profiles. It travels sealed, so the target keeps no state."""

    warnings: tuple[str, ...]
    # Site: why the target could not use it.
    refused: dict[str, str]


def agree_encoding(
    name: str, own: Profile, sources: Mapping[str, Profile], refused: Mapping[str, Exception]
) -> tuple[Encoding, Notes]:
    schema = agree_schema(own, sources)
    warnings = find_differences(schema, name, {name: own, **sources})
    scaling = choose_scaling([arranged_statistics(schema, p) for p in (own, *sources.values())])
    width = len(scaling.columns)
    # Half-precision components, and room for each summary's mean and variances.
    affordable = int(0.9 * MAX_SHARD_BYTES) // (2 * width * len(sources)) - 4
    components = min(component_count(width), max(affordable, _FEWEST_SUMMARY_COMPONENTS))
    notes = Notes(warnings=tuple(warnings), refused={n: str(e) for n, e in refused.items()})
    return Encoding(columns=schema, scaling=scaling, summary_components=components), notes


def check_summary(summary: Summary, encoding: Encoding) -> None:
    if len(summary.mean) != len(encoding.scaling.columns):
        raise Refusal(Fault.MALFORMED, "its summary does not have the agreed columns")


def agree_space(dataset: Dataset, encoding: Encoding, sources: Mapping[str, Summary]) -> Space:
    # The space must not depend on the target's labels.
    own = summarise_site(replace(dataset, labels=None), encoding)
    if not own.variances.any() and _all_alike(encoding.encode(dataset, sample_rows(dataset))):
        raise Refusal(
            Fault.UNREADABLE,
            "its rows are all alike, or empty, in the columns that it shares with the sources, so "
            "nothing tells them apart",
        )
    space = merge_summaries(encoding, [own, *sources.values()])
    if not space.basis.any():
        raise Refusal(
            Fault.UNREADABLE,
            "the sites share only a few yes/no or category columns, and any upload would give "
            "them away; add more columns",
        )
    return space


def finish(
    study: Study,
    dataset: Dataset,
    normal: Dataset | None,
    space: Space,
    notes: Notes,
    outcome: Outcome,
) -> StudyResult:
    started = time.perf_counter()
    anomaly = None
    if "anomaly" in study.settings.head:
        anomaly = _fit_anomaly_head(dataset, normal, space.encoding, study.settings)
    model = Model(
        space=space, classifier=outcome.classifier, anomaly=anomaly, open_set=outcome.open_set
    )
    predictions, source_only = model.predict_with([model.classifier, outcome.source_only], dataset)
    return StudyResult(
        study=study,
        model=model,
        predictions=predictions,
        source_only=source_only,
        truth=dataset.labels,
        outcome=outcome,
        refusals=notes.refused,
        data_warnings=(*(f"site {study.target!r}: {w}" for w in dataset.warnings), *notes.warnings),
        predict_seconds=time.perf_counter() - started,
    )


def _all_alike(rows: Matrix) -> bool:
    return not (rows.max(axis=0) - rows.min(axis=0)).max()


def _fit_anomaly_head(
    dataset: Dataset, normal: Dataset | None, encoding: Encoding, settings: StudySettings
) -> AnomalyHead:
    if normal is not None:
        try:
            encoding.columns.check(normal)
        except DataError as error:
            raise DataError(f"the --normal data does not fit: {error}") from None
    training = dataset if normal is None else normal
    rows = random_stream(settings.seed, "anomaly").permutation(training.n_rows)
    return fit_anomaly_head(
        encoding.encode(training, np.sort(rows[:_MOST_ANOMALY_ROWS])),
        clean=normal is not None,
        false_alarm_rate=settings.false_alarm_rate,
        seed=settings.seed,
        # The setting names the server's device, which this site may not have.
        device=resolve_device("cpu" if settings.device == "cpu" else "auto"),
    )
