"""The last step of a study, at the target and on its real rows."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import listed
from camdot.client.experts.fitting import Experts, expert_inputs
from camdot.client.experts.merging import site_deviation
from camdot.client.experts.private import far_columns, private_experts
from camdot.client.experts.voting import form_panel
from camdot.client.features.encoding import Encoding
from camdot.client.features.frame import Frame
from camdot.client.features.space import Space
from camdot.client.privacy.sealed import Notes
from camdot.client.results.constant_columns import ConstantColumns
from camdot.client.results.correction import Origin
from camdot.client.results.estimating import (
    allow_for_noise,
    estimate_network,
    estimate_with_experts,
)
from camdot.client.results.ground import Ground, filled_shares, has_enough_values
from camdot.client.results.model import Model
from camdot.client.results.search import Search
from camdot.client.results.study_result import StudyResult
from camdot.common.errors import DataError
from camdot.common.heads.stored import AnomalyHead
from camdot.common.models.moments import Moments
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.messages import Study
from camdot.common.protocol.outcome import Outcome
from camdot.common.seeds import random_stream
from camdot.common.settings import StudySettings, Wanted

_MOST_CALIBRATION_ROWS = 20_000
_MOST_ANOMALY_ROWS = 50_000
_BLIND = (
    "the open-set head cannot see well here: the known classes overlap, or the target's rows lie "
    "far from all of them. It may miss most rows of unknown classes. Look through "
    "the highest values of unknown_score, and do not take an unflagged row for a known one"
)


class Advice(NamedTuple):
    """What the selected sources have sent the target."""

    experts: Mapping[str, Experts]
    moments: Mapping[str, Moments]
    frame: Frame | None


def finish(
    study: Study,
    normal: Dataset | None,
    wanted: Wanted | None,
    dataset: Dataset,
    space: Space,
    notes: Notes,
    outcome: Outcome,
    advice: Advice,
) -> StudyResult:
    started, settings, encoding = time.perf_counter(), study.settings, space.encoding
    anomaly = constant_columns = None
    if "anomaly" in settings.head:
        anomaly, constant_columns = _fit_anomaly_head(dataset, normal, encoding, settings)
    arranged = encoding.columns.arrange(
        dataset, _sample(dataset, settings.seed, _MOST_CALIBRATION_ROWS)
    )
    filled = float(filled_shares(space, arranged).mean()) / max(notes.filled, 1e-9)
    if (is_filled := has_enough_values(space, arranged, notes.filled)).sum() >= MIN_GROUP:
        arranged = arranged[is_filled]
    encoded = encoding.scaling.apply(arranged)
    reduced = space.project(encoded).astype(np.float32)
    panel, estimate = None, estimate_network(outcome, reduced)
    experts = dict(advice.experts)
    if experts or advice.moments:
        inputs = expert_inputs(encoding, arranged, encoded)
        if advice.frame and advice.moments:
            private = private_experts(advice.moments, space, advice.frame, arranged, inputs)
            notes = _with_far_columns(notes, far_columns(private, encoding, inputs), outcome)
            experts |= private
        panel = form_panel(experts, inputs, outcome)
    classifier = outcome.classifier.calibrated(reduced, estimate.accuracy, outcome.class_shares)
    open_set = outcome.open_set and outcome.open_set.for_target(
        reduced, settings.false_alarm_rate, classifier
    )
    warnings = [*(f"site {study.target!r}: {w}" for w in dataset.warnings), *notes.warnings]
    if open_set and open_set.blindness >= 1:
        warnings.append(_BLIND)
    model = Model(
        space=space,
        classifier=classifier,
        panel=panel,
        remembered=dataset.reading,
        anomaly=anomaly,
        constant_columns=constant_columns,
        open_set=open_set,
    )
    probabilities = model.probabilities(arranged, encoded, reduced)
    if panel:
        voted = estimate_with_experts(estimate, panel.vote, list(experts.values()), probabilities)
        if outcome.any_source_fits or voted.accuracy < estimate.accuracy:
            estimate = voted
    estimate = allow_for_noise(estimate, outcome)
    ground = Ground.of(
        space, arranged, encoded, notes.ranges, notes.filled, probabilities.mean(axis=0)
    )
    search = wanted and Search.of(wanted, model.classes, probabilities)
    # Labels are few, so half of the deviation between sites does better than all of it.
    deviation = site_deviation(list(experts.values()), len(model.classes)) if panel else 1.0
    origin = Origin.of(
        model.classifier.align(reduced),
        deviation / 2,
        target=study.target,
        estimate=estimate,
        any_source_fits=outcome.any_source_fits,
        source_shares=outcome.class_shares,
        purity=outcome.purity,
    )
    model = model.model_copy(update={"ground": ground, "origin": origin, "search": search})
    predictions, source_only = model.predict_with([outcome.source_only], dataset)
    return StudyResult(
        study=study,
        model=model,
        predictions=predictions,
        dataset=dataset,
        baseline=source_only,
        truth=dataset.labels,
        outcome=outcome,
        notes=notes,
        filled=filled,
        estimate_if_judged=estimate,
        voters=tuple(experts) if panel else (),
        data_warnings=tuple(warnings),
        predict_seconds=time.perf_counter() - started,
    )


def _with_far_columns(notes: Notes, far: Mapping[str, str], outcome: Outcome) -> Notes:
    """A private source sends no statistics, so another unit shows only in its noisy mean."""
    warnings = [
        f"site {site!r}, column {listed([column])}: far from the target's values. In another "
        "unit? It was not converted. Check the unit, convert the column, and run the study again"
        for site, column in far.items()
    ]
    n_selected = sum(source.selected for source in outcome.sources)
    common = [column for column, count in Counter(far.values()).items() if 2 * count >= n_selected]
    mismatched = tuple(dict.fromkeys([*notes.mismatched, *common]))
    return notes.model_copy(
        update={"warnings": (*notes.warnings, *warnings), "mismatched": mismatched}
    )


def _sample(dataset: Dataset, seed: int, most: int) -> np.ndarray:
    return np.sort(random_stream(seed, "sample").permutation(dataset.n_rows)[:most])


def _fit_anomaly_head(
    dataset: Dataset, normal: Dataset | None, encoding: Encoding, settings: StudySettings
) -> tuple[AnomalyHead, ConstantColumns | None]:
    # Without a head, a site needs no torch.
    from camdot.client.results.anomaly_head import fit_anomaly_head
    from camdot.common.devices import resolve_device

    if normal is not None:
        try:
            encoding.columns.check(normal)
        except DataError as error:
            raise DataError(f"the --normal data does not fit: {error}") from None
    training = dataset if normal is None else normal
    arranged = encoding.columns.arrange(
        training, _sample(training, settings.seed, _MOST_ANOMALY_ROWS)
    )
    head = fit_anomaly_head(
        encoding.scaling.apply(arranged),
        clean=normal is not None,
        false_alarm_rate=settings.false_alarm_rate,
        seed=settings.seed,
        # The setting names the server's device, which this site may not have.
        device=resolve_device("cpu" if settings.device == "cpu" else "auto"),
    )
    share = settings.false_alarm_rate / (1 if normal is None else 2)
    return head, ConstantColumns.of(encoding, arranged, share)
