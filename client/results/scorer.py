"""A model's arithmetic: from a data set's rows to its answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from camdot.client.data.dataset import Dataset, LabelType, Matrix, dense
from camdot.client.data.labels import label_type
from camdot.client.data.missing_codes import has_codes
from camdot.client.data.options import Remembered
from camdot.client.experts.fitting import expert_inputs
from camdot.client.experts.voting import Panel
from camdot.client.features.schema import class_numbers
from camdot.client.features.space import Space
from camdot.client.results import reasons
from camdot.client.results.constant_columns import ConstantColumns
from camdot.client.results.correction import Correction, Origin, row_keys
from camdot.client.results.ground import Ground
from camdot.client.results.predictions import Predictions
from camdot.client.results.search import Search
from camdot.common.errors import SettingsError
from camdot.common.heads.stored import AnomalyHead, OpenSetHead
from camdot.common.models.classifier import Classifier
from camdot.common.protocol.outcome import Estimate
from camdot.common.protocol.records import Record
from camdot.common.threads import one_blas_thread

_BLOCK_ROWS = 4096
_GIVEN = "labelled by you"


class Scorer(Record):
    """A row's prediction never depends on the other rows given with it."""

    space: Space
    classifier: Classifier
    panel: Panel | None = None
    anomaly: AnomalyHead | None
    constant_columns: ConstantColumns | None = None
    open_set: OpenSetHead | None
    # A model of format 1 has neither, and judges every row.
    ground: Ground | None = None
    origin: Origin | None = None
    search: Search | None = None
    remembered: Remembered = Remembered()
    # What `refine` has added.
    correction: Correction | None = None
    new_classes: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of `classes_`, as `predictions.csv` writes them."""
        return (*self.space.encoding.columns.classes, *self.new_classes)

    @property
    def label_type(self) -> LabelType:
        own = self.space.encoding.columns.label_type
        return label_type(self.classes) if self.new_classes and own != "text" else own

    def class_numbers(self, labels: np.ndarray) -> np.ndarray:
        return class_numbers(labels, self.classes)

    @one_blas_thread()
    def predict_with(
        self, others: Sequence[Classifier], dataset: Dataset, first_id: int = 1
    ) -> list[Predictions]:
        """The model's predictions, then those of `others` alone, from one encoding."""
        schema = self.space.encoding.columns
        schema.check(dataset)
        blocks = [
            self.score(others, schema.arrange(dataset, slice(start, start + _BLOCK_ROWS)))
            for start in range(0, dataset.n_rows, _BLOCK_ROWS)
        ]
        heads = {
            name: np.concatenate([block[1][name] for block in blocks]) for name in blocks[0][1]
        }
        is_judged, notes, keys = (heads.pop(name) for name in ("is_judged", "notes", "keys"))
        ids = np.arange(dataset.n_rows) + first_id if dataset.ids is None else dataset.ids
        probabilities = [
            np.concatenate(p) for p in zip(*(block[0] for block in blocks), strict=True)
        ]
        is_given = np.zeros(dataset.n_rows, bool)
        if self.correction is not None:
            given = self.correction.given_classes(keys, ids)
            is_given = given >= 0
            probabilities[0][is_given] = np.eye(len(self.classes))[given[is_given]]
            is_judged[is_given], notes[is_given] = True, _GIVEN
        shared = is_judged, notes, is_given, keys, heads
        own, *rest = (
            Predictions(ids, self.classes, self.label_type, p, *shared) for p in probabilities
        )
        flagged = self.search.flags(own.probabilities, is_judged) if self.search else None
        return [replace(own, flagged=flagged), *rest]

    def score(
        self, others: Sequence[Classifier], arranged: Matrix
    ) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
        arranged, encoded, reduced = self._encode(arranged)
        own = self.probabilities(arranged, encoded, reduced)
        is_judged, notes = np.ones(len(own), bool), np.full(len(own), "", object)
        if self.ground is not None:
            is_judged, notes = self.ground.judge(self.space, arranged, encoded)
            own[~is_judged] = np.pad(self.ground.class_shares, (0, len(self.new_classes)))
        extra = {"is_judged": is_judged, "notes": notes, "keys": row_keys(reduced)}
        if self.anomaly is not None:
            scores = self.anomaly.score(encoded)
            if self.constant_columns is not None:
                scores += (self.anomaly.threshold or 1) * self.constant_columns.surprise(arranged)
            extra["anomaly_score"] = scores
            extra["is_anomaly"] = scores > self.anomaly.threshold
        if self.open_set is not None:
            extra["unknown_score"] = scores = self.open_set.score_beside(self.classifier, reduced)
            extra["is_unknown"] = scores > self.open_set.threshold
        return [own, *(classifier.probabilities(reduced) for classifier in others)], extra

    def probabilities(self, arranged: Matrix, encoded: Matrix, reduced: np.ndarray) -> np.ndarray:
        own = self._as_studied(arranged, encoded, reduced)
        if self.correction is None or self.origin is None:
            return own
        return self.correction.apply(self.origin.places(self.classifier.align(reduced), own), own)

    def locate(self, dataset: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' places for a correction, and their probabilities without one."""
        assert self.origin is not None
        encodings = self._encode(self.space.encoding.columns.arrange(dataset, rows))
        own = self._as_studied(*encodings)
        return self.origin.places(self.classifier.align(encodings[2]), own), own

    def guess_origin(self, dataset: Dataset, rows: np.ndarray) -> Origin:
        """For a model of format 1, which kept nothing of its study."""
        encodings = self._encode(self.space.encoding.columns.arrange(dataset, rows))
        own = self._as_studied(*encodings)
        accuracy = float(own.max(axis=1).mean())
        estimate = Estimate(accuracy=accuracy, low=accuracy - 0.15, high=accuracy + 0.15)
        aligned = self.classifier.align(encodings[2])
        return Origin.of(
            aligned,
            target="this site",
            estimate=estimate,
            any_source_fits=True,
            source_shares=own.mean(axis=0),
            purity=accuracy**3,
        )

    @property
    def can_explain(self) -> bool:
        return self.ground is not None and self.ground.columns is not None

    @one_blas_thread()
    def weigh(self, dataset: Dataset, rows: np.ndarray) -> reasons.Weights:
        if self.ground is None or self.ground.columns is None:
            raise SettingsError("--explain is for tables, and for models of format 2 or later")
        schema, merit = (
            self.space.encoding.columns,
            np.zeros(self.space.encoding.columns.n_arranged),
        )
        loadings = self.space.basis.T if self.panel is None else self.panel.experts.coefficients
        merit[self.space.encoding.scaling.columns] = np.abs(loadings).sum(axis=0)[
            : len(self.space.mean)
        ]
        columns = reasons.ordinary_columns(schema, self.ground.columns, merit)
        arranged = dense(schema.arrange(dataset, rows)).astype(float)
        return reasons.weigh(columns, arranged, lambda a: self.probabilities(*self._encode(a)))

    def explain(self, dataset: Dataset, predictions: Predictions, rows: np.ndarray) -> np.ndarray:
        """Each row's weightiest columns, in words. None for a label that the model did not give."""
        parts, schema = [], self.space.encoding.columns
        for block in np.array_split(rows, 1 + len(rows) // _BLOCK_ROWS):
            labels = [self.classes[number] for number in predictions.class_numbers[block]]
            parts.append(
                reasons.word_reasons(self.weigh(dataset, block), schema, dataset, block, labels)
            )
        is_own = (predictions.is_judged & ~predictions.is_given)[rows]
        return np.where(is_own[:, None], np.concatenate(parts), "")

    def _encode(self, arranged: Matrix) -> tuple[Matrix, Matrix, np.ndarray]:
        if self.ground is not None and has_codes(self.remembered.missing):
            arranged = self.ground.without_codes(arranged)
        encoded = self.space.encoding.scaling.apply(arranged)
        # In double precision, so that rounding does not depend on the size of the block.
        return arranged, encoded, self.space.project(encoded, np.float64).astype(np.float32)

    def _as_studied(self, arranged: Matrix, encoded: Matrix, reduced: np.ndarray) -> np.ndarray:
        own = self.classifier.probabilities(reduced)
        if self.panel is not None:
            inputs = expert_inputs(self.space.encoding, arranged, encoded)
            own += self.panel.vote * (softmax(self.panel.experts.logits(inputs), axis=1) - own)
        return own
