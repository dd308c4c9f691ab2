"""A study's model: everything that turns the target's raw rows into predictions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from camdot.client.data.dataset import Dataset, Matrix
from camdot.client.data.labels import typed
from camdot.client.data.reading import read, read_chunks
from camdot.client.experts.fitting import expert_inputs
from camdot.client.experts.voting import Panel
from camdot.client.features.space import Space
from camdot.client.results.model_file import pack, unpack
from camdot.client.results.predictions import Predictions
from camdot.common.errors import DataError, FormatError, naming_keywords
from camdot.common.files import atomic_writer, write_atomically
from camdot.common.heads.stored import AnomalyHead, OpenSetHead
from camdot.common.models.classifier import Classifier
from camdot.common.protocol.records import Record
from camdot.common.threads import one_blas_thread

_BLOCK_ROWS = 4096


class Model(Record):
    """A row's prediction never depends on the other rows given with it."""

    space: Space
    classifier: Classifier
    panel: Panel | None = None
    anomaly: AnomalyHead | None
    open_set: OpenSetHead | None

    @classmethod
    def from_file(cls, file: BinaryIO) -> Self:
        """Open what `file_content` gave, and try it on one row, to see that its parts fit."""
        model = cls.from_bytes(*unpack(file))
        try:
            blank = sparse.csr_array((1, model.space.encoding.columns.n_arranged))
            (probabilities,), _ = model._score([], blank)
        except (LookupError, ValueError) as error:
            raise FormatError("its parts do not fit each other") from error
        if probabilities.shape != (1, len(model.classes)) or np.isnan(probabilities).any():
            raise FormatError("its classifier does not fit its classes")
        return model

    def __repr_args__(self) -> list[tuple[str, Any]]:
        columns, components = self.space.basis.shape
        heads = [name for name in ("anomaly", "open_set") if getattr(self, name)]
        sizes = {"n_classes": len(self.classes), "n_columns": columns, "n_components": components}
        return [*sizes.items(), ("heads", heads)]

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of `classes_`, as `predictions.csv` writes them."""
        return self.space.encoding.columns.classes

    @property
    def classes_(self) -> np.ndarray:
        """The labels, of the type that the sources gave them."""
        return typed(self.classes, self.space.encoding.columns.label_type)

    def predict(self, data: Any) -> np.ndarray:
        """The label of each row of a file, a folder of pictures, an array or a data frame."""
        return self.apply(data).labels

    def predict_proba(self, data: Any) -> np.ndarray:
        """Probabilities shaped (rows, classes), in the order of `classes_`."""
        return self.apply(data).probabilities

    @naming_keywords()
    def apply(
        self, data: Any, *, label: str | int | None = None, embedder: str | None = None
    ) -> Predictions:
        """Ids, labels, confidences and the heads' scores. `label` names a column to ignore."""
        return self._predict(read(data, **self._reading(label, embedder)), data)

    @naming_keywords()
    def predict_to_csv(
        self,
        data: Any,
        out: Path | str,
        *,
        label: str | int | None = None,
        embedder: str | None = None,
    ) -> int:
        """Write `predictions.csv` for data of any length, and return the number of rows."""
        return self.write_predictions(data, Path(out), label, embedder)

    def write_predictions(
        self, data: Any, out: Path, label: str | int | None, embedder: str | None
    ) -> int:
        done = 0
        with atomic_writer(out) as file:
            for chunk in read_chunks(data, **self._reading(label, embedder)):
                self._predict(chunk, data, first_id=done + 1).write_csv(file, header=done == 0)
                done += chunk.n_rows
        return done

    @one_blas_thread()
    def predict_with(
        self, others: Sequence[Classifier], dataset: Dataset, first_id: int = 1
    ) -> list[Predictions]:
        """The model's predictions, then those of `others` alone, from one encoding."""
        schema = self.space.encoding.columns
        schema.check(dataset)
        blocks = [
            self._score(others, schema.arrange(dataset, slice(start, start + _BLOCK_ROWS)))
            for start in range(0, dataset.n_rows, _BLOCK_ROWS)
        ]
        heads = {
            name: np.concatenate([block[1][name] for block in blocks]) for name in blocks[0][1]
        }
        ids = np.arange(dataset.n_rows) + first_id if dataset.ids is None else dataset.ids
        return [
            Predictions(ids, self.classes, np.concatenate(parts), heads, schema.label_type)
            for parts in zip(*(block[0] for block in blocks), strict=True)
        ]

    def file_content(self) -> bytes:
        return pack(self.to_bytes())

    def save(self, path: Path | str) -> None:
        write_atomically(Path(path), self.file_content())

    def _predict(self, dataset: Dataset, origin: Any, first_id: int = 1) -> Predictions:
        try:
            return self.predict_with([], dataset, first_id)[0]
        except DataError as error:
            name = origin if isinstance(origin, str | Path) else "the data"
            raise DataError(f"{name} does not fit the model: {error}") from None

    def _score(
        self, others: Sequence[Classifier], arranged: Matrix
    ) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
        encoded = self.space.encoding.scaling.apply(arranged)
        # In double precision, so that rounding does not depend on the size of the block.
        reduced = self.space.project(encoded, np.float64).astype(np.float32)
        heads = {}
        if self.anomaly is not None:
            heads["anomaly_score"] = scores = self.anomaly.score(encoded)
            heads["is_anomaly"] = scores > self.anomaly.threshold
        if self.open_set is not None:
            heads["unknown_score"] = scores = self.open_set.score(reduced)
            heads["is_unknown"] = scores > self.open_set.threshold
        own = self.classifier.probabilities(reduced)
        if self.panel is not None:
            logits = self.panel.experts.logits(
                expert_inputs(self.space.encoding, arranged, encoded)
            )
            own += self.panel.vote * (softmax(logits, axis=1) - own)
        return [own, *(classifier.probabilities(reduced) for classifier in others)], heads

    def _reading(self, label: str | int | None, embedder: str | None) -> dict[str, Any]:
        columns = self.space.encoding.columns
        return {
            "label": label,
            "embedder": embedder or columns.embedder,
            "features": (*(columns.names or ()), *columns.categories),
            "categories": tuple(columns.categories),
        }


def load(path: Path | str) -> Model:
    """Open a `model.camdot` file."""
    try:
        with Path(path).open("rb") as file:
            return Model.from_file(file)
    except FormatError as error:
        raise FormatError(f"the model file {path} cannot be used: {error}") from error
    except OSError as error:
        raise FormatError(f"the model file {path} cannot be read: {error.strerror}") from error
