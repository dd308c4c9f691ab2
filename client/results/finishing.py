"""The last step of a study, at the target and on its real rows."""

import time
from collections.abc import Mapping

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.experts.fitting import Experts, expert_inputs
from camdot.client.experts.voting import form_panel
from camdot.client.features.encoding import Encoding
from camdot.client.features.space import Space
from camdot.client.privacy.sealed import Notes
from camdot.client.results.anomaly_head import fit_anomaly_head
from camdot.client.results.model import Model
from camdot.client.results.study_result import StudyResult
from camdot.common.devices import resolve_device
from camdot.common.errors import DataError
from camdot.common.heads.stored import AnomalyHead
from camdot.common.protocol.messages import Study
from camdot.common.protocol.outcome import Outcome
from camdot.common.seeds import random_stream
from camdot.common.settings import StudySettings

_MOST_CALIBRATION_ROWS = 20_000
_MOST_ANOMALY_ROWS = 50_000


def finish(
    study: Study,
    dataset: Dataset,
    normal: Dataset | None,
    space: Space,
    notes: Notes,
    outcome: Outcome,
    experts: Mapping[str, Experts],
) -> StudyResult:
    started = time.perf_counter()
    anomaly = None
    if "anomaly" in study.settings.head:
        anomaly = _fit_anomaly_head(dataset, normal, space.encoding, study.settings)
    encoding, rows = space.encoding, _sample(dataset, study.settings.seed, _MOST_CALIBRATION_ROWS)
    encoded = encoding.scaling.apply(arranged := encoding.columns.arrange(dataset, rows))
    reduced, rate = space.project(encoded).astype(np.float32), study.settings.false_alarm_rate
    open_set = outcome.open_set and outcome.open_set.for_target(reduced, rate)
    panel = (
        form_panel(experts, expert_inputs(encoding, arranged, encoded), outcome)
        if experts
        else None
    )
    classifier = outcome.classifier.calibrated(
        reduced, outcome.estimate.accuracy, outcome.class_shares
    )
    model = Model(
        space=space, classifier=classifier, panel=panel, anomaly=anomaly, open_set=open_set
    )
    predictions, source_only = model.predict_with([outcome.source_only], dataset)
    return StudyResult(
        study=study,
        model=model,
        predictions=predictions,
        source_only=source_only,
        truth=dataset.labels,
        outcome=outcome,
        refusals=notes.refused,
        forms=notes.forms,
        voters=tuple(experts) if panel else (),
        data_warnings=(*(f"site {study.target!r}: {w}" for w in dataset.warnings), *notes.warnings),
        predict_seconds=time.perf_counter() - started,
    )


def _sample(dataset: Dataset, seed: int, most: int) -> np.ndarray:
    return np.sort(random_stream(seed, "sample").permutation(dataset.n_rows)[:most])


def _fit_anomaly_head(
    dataset: Dataset, normal: Dataset | None, encoding: Encoding, settings: StudySettings
) -> AnomalyHead:
    if normal is not None:
        try:
            encoding.columns.check(normal)
        except DataError as error:
            raise DataError(f"the --normal data does not fit: {error}") from None
    training = dataset if normal is None else normal
    return fit_anomaly_head(
        encoding.encode(training, _sample(training, settings.seed, _MOST_ANOMALY_ROWS)),
        clean=normal is not None,
        false_alarm_rate=settings.false_alarm_rate,
        seed=settings.seed,
        # The setting names the server's device, which this site may not have.
        device=resolve_device("cpu" if settings.device == "cpu" else "auto"),
    )
