"""`refine`, from the model and the labels to a result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import listed
from camdot.client.data.reading import read
from camdot.client.refining import measuring
from camdot.client.refining.fitting import Learner
from camdot.client.refining.label_files import new_classes, read_labels
from camdot.client.results.correction import Given, id_keys
from camdot.client.results.model import Model
from camdot.client.results.saving import Saveable
from camdot.client.results.search import Search
from camdot.client.results.to_label import COMPARED_ROWS, random_sample
from camdot.client.results.verdict import Evidence
from camdot.common.protocol.limits import MIN_GROUP
from camdot.common.protocol.outcome import Estimate
from camdot.common.settings import Wanted
from camdot.common.threads import one_blas_thread


@dataclass(frozen=True, repr=False)
class Refinement(Saveable):
    progress: measuring.Progress

    BASELINE = "before"

    def evidence(self) -> Evidence:
        progress, evidence = self.progress, super().evidence()
        is_measured = progress.random >= MIN_GROUP
        fits = evidence.any_source_fits or is_measured
        return replace(
            evidence, any_source_fits=fits, tested=(progress.right_after, progress.random)
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"refinement": self.progress._asdict()}


@one_blas_thread()
def refine(
    model: Model,
    data: Any,
    labels: Any,
    wanted: Wanted | None,
    accept_drift: bool,
    reading: Mapping[str, Any],
) -> Refinement:
    classes, options = reading.get("classes"), {k: v for k, v in reading.items() if k != "classes"}
    dataset = read(data, classes=classes, **model.reading(**options))
    dataset, drift = model.admit(dataset, data, accept_drift)
    (before,) = model.predict_with([], dataset)
    by_row = read_labels(labels, before.ids, classes)
    added = new_classes(list(by_row.values()), model.classes)

    # All labels so far are fitted to the study's own model, so that rounds do not pile up errors.
    judged = np.flatnonzero(before.is_judged) if before.is_judged.any() else np.array([*by_row])
    sample = np.sort(np.random.default_rng(0).permutation(judged)[:COMPARED_ROWS])
    origin = model.origin or model.guess_origin(dataset, sample)
    refined = model.model_copy(
        update={"origin": origin, "new_classes": (*model.new_classes, *added)}
    )
    numbers = np.where(before.is_given, before.class_numbers, -1)
    numbers[list(by_row)] = refined.class_numbers(np.array(list(by_row.values()), object))
    rows = np.flatnonzero(numbers >= 0)
    given = _given(refined, dataset, rows, numbers[rows], before.ids, before.keys)
    n_classes = len(refined.classes)
    learner = Learner(origin, n_classes, *refined.locate(dataset, sample))
    correction = learner.fit(given)
    refined = refined.model_copy(update={"correction": correction})
    (after,) = refined.predict_with([], dataset)
    if wanted is None and model.search:
        wanted = Wanted(find=model.classes[model.search.class_number], recall=model.search.recall)
    if wanted:
        search = Search.of(wanted, refined.classes, after.probabilities[after.is_judged])
        refined = refined.model_copy(update={"search": search})
        after = replace(after, flagged=search.flags(after.probabilities, after.is_judged))

    is_tested = np.isin(rows, random_sample(before.ids, numbers >= 0)) & (before.is_judged[rows])
    places = np.arange(len(given.keys))[-len(rows) :]
    hits = measuring.held_out_hits(given, places[is_tested], learner)
    was_right = given.probabilities[places].argmax(axis=1) == numbers[rows]
    rest = after.is_judged & ~after.is_given
    confidence = after.confidence[rest].mean() if rest.any() else origin.estimate.accuracy
    # The floor is there to let labels be learnt, and is no doubt of the model's.
    confidence /= 1 - correction.floor * (1 - 1 / n_classes)
    on_rest = measuring.measure(confidence, origin.estimate, hits, int(is_tested.sum()))
    share = len(rows) / after.is_judged.sum()
    progress = measuring.Progress(
        given=len(rows),
        random=int(is_tested.sum()),
        right_after=hits,
        right_before=int(was_right[is_tested].sum()),
        contradicted=int((~was_right).sum()),
        changed=int((after.class_numbers != before.class_numbers)[rest].sum()),
        new_classes=tuple(added),
        expected_gain=measuring.expected_gain(given, learner, after.probabilities[sample]),
    )
    warnings = [*dataset.warnings, *(f"{text}. The rows were used as they are" for text in drift)]
    if added:
        warnings.append(
            f"no source had {listed(added)}. Each is now a class, learnt from your labels alone. "
            "If that is a slip, correct it and refine the earlier model again"
        )
    return Refinement(
        model=refined,
        dataset=dataset,
        predictions=after,
        baseline=before,
        truth=None if dataset.labels is None else np.where(after.is_given, "", dataset.labels),
        estimate_if_judged=Estimate(**{k: share + (1 - share) * value for k, value in on_rest}),
        data_warnings=tuple(warnings),
        progress=progress,
    )


def _given(
    model: Model,
    dataset: Dataset,
    rows: np.ndarray,
    classes: np.ndarray,
    ids: np.ndarray,
    keys: np.ndarray,
) -> Given:
    """Those of earlier rounds that are not among `rows`, and then `rows`."""
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    plain, with_id = keys[rows], keys[rows] ^ id_keys(ids[rows])
    located, probabilities = model.locate(dataset, rows)
    own = np.where(counts[places[rows]] > 1, with_id, plain)
    new = Given(places=located, probabilities=probabilities, classes=classes, keys=own)
    if model.correction is None:
        return new
    old = model.correction.given
    old = measuring.take(old, ~np.isin(old.keys, [plain, with_id]))
    return Given(**{name: np.concatenate([array, getattr(new, name)]) for name, array in old})
