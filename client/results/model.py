"""A study's model: everything that turns the target's raw rows into predictions."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset
from camdot.client.data.labels import typed
from camdot.client.data.options import DATA_OPTIONS, REPEATABLE, ReadOptions
from camdot.client.data.reading import read, read_chunks
from camdot.client.results.drift import Drift, find_drift
from camdot.client.results.model_file import pack, unpack
from camdot.client.results.predictions import Predictions
from camdot.client.results.scorer import Scorer
from camdot.common.errors import DataError, FormatError, naming_keywords
from camdot.common.files import atomic_writer, write_atomically
from camdot.common.settings import make_wanted

_DRIFTS_SHOWN = 5


class Model(Scorer):
    @classmethod
    def from_file(cls, file: BinaryIO) -> Self:
        """Open what `file_content` gave, and try it on one row, to see that its parts fit."""
        model = cls.from_bytes(*unpack(file))
        try:
            blank = sparse.csr_array((1, model.space.encoding.columns.n_arranged))
            (probabilities,), _ = model.score([], blank)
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
    def classes_(self) -> np.ndarray:
        """The labels, of the type that the sources gave them."""
        return typed(self.classes, self.label_type)

    def predict(self, data: Any, *, accept_drift: bool = False) -> np.ndarray:
        """The label of each row of a file, a folder of pictures, an array or a data frame.

        A row with too little to go on gets None. Data that plainly has another unit, coding or
        kind than the model knows raises a CamdotError, unless `accept_drift` is set.
        """
        return self.apply(data, accept_drift=accept_drift).labels

    def predict_proba(self, data: Any, *, accept_drift: bool = False) -> np.ndarray:
        """Probabilities shaped (rows, classes), in the order of `classes_`."""
        return self.apply(data, accept_drift=accept_drift).probabilities

    @naming_keywords()
    def apply(
        self, data: Any, *, accept_drift: bool = False, explain: bool = False, **reading: Any
    ) -> Predictions:
        """Ids, labels, notes, drift and the heads' scores; with `explain`, reasons too.

        It takes the data options of `simulate`.
        """
        predictions = self._predict(
            read(data, **self.reading(**reading)), data, accept_drift, explain
        )
        _log_drift(predictions.drift)
        return predictions

    @naming_keywords()
    def predict_to_csv(
        self,
        data: Any,
        out: Path | str,
        *,
        accept_drift: bool = False,
        explain: bool = False,
        **reading: Any,
    ) -> int:
        """Write `predictions.csv` for data of any length, and return the number of rows."""
        written = self.write_predictions(data, Path(out), accept_drift, explain, reading)
        _log_drift(written.drift)
        return written.rows

    @naming_keywords()
    def refine(
        self,
        data: Any,
        labels: Any,
        *,
        out: Path | str | None = None,
        find: Any = None,
        recall: float | None = None,
        accept_drift: bool = False,
        **reading: Any,
    ) -> Any:
        """Improve on this model with labels for some rows of `data`. Nothing is sent anywhere.

        `labels` is a filled-in `to-label.csv`, a data frame like it, a mapping from ids to labels,
        or one entry a row with None for the unlabelled. The result is like that of `simulate`, and
        its `model` is the refined one. It takes the data options of `simulate`.
        """
        # By name, since a refinement holds a model.
        refine = import_module("camdot.client.refining.refinement").refine
        result = refine(self, data, labels, make_wanted(find, recall), accept_drift, reading)
        if out is not None:
            result.save(out)
        return result

    def write_predictions(
        self, data: Any, out: Path, accept_drift: bool, explain: bool, reading: Mapping[str, Any]
    ) -> "Written":
        rows, unlabelled, flagged, drift = 0, 0, 0, dict[str, str]()
        with atomic_writer(out) as file:
            for chunk in read_chunks(data, **self.reading(**reading)):
                part = self._predict(chunk, data, accept_drift, explain, first_id=rows + 1)
                part.write_csv(file, header=rows == 0)
                rows, unlabelled = rows + chunk.n_rows, unlabelled + int((~part.is_judged).sum())
                flagged += 0 if part.flagged is None else int(part.flagged.sum())
                # Each part of a long file would say much the same again.
                drift = {re.sub(r"[\d.]+%|: .*", "", text): text for text in part.drift} | drift
        return Written(rows, unlabelled, flagged, tuple(drift.values()))

    def file_content(self) -> bytes:
        return pack(self.to_bytes())

    def save(self, path: Path | str) -> None:
        write_atomically(Path(path), self.file_content())

    def reading(self, **given: Any) -> dict[str, Any]:
        """The options with which to read rows: those given, then those of the model's study."""
        columns, options = self.space.encoding.columns, self.remembered.model_dump()
        if unknown := given.keys() - {*DATA_OPTIONS} | given.keys() & {"classes"}:
            raise TypeError(f"unexpected keyword {min(unknown)!r}")
        stated = ReadOptions(**given)
        options["text"] = columns.free_text
        # Without a header, a column's number changes if the label is left out.
        options["category"] = () if columns.numbered else tuple(columns.categories)
        for name in REPEATABLE:
            options[name] = (*options[name], *getattr(stated, name))
        return options | {
            "label": stated.label,
            "sheet": stated.sheet or options["sheet"],
            "encoding": stated.encoding or options["encoding"],
            "embedder": stated.embedder or columns.embedder,
            "text_embedder": stated.text_embedder or columns.embedder,
            "embedder_digest": columns.embedder_digest,
            "features": (*(columns.names or ()), *columns.categories),
            "shared": True,
        }

    def admit(self, dataset: Dataset, origin: Any, accept_drift: bool) -> tuple[Dataset, list[str]]:
        """Refuse rows that the model is not for. Return them, and how they have drifted."""
        schema, name = (
            self.space.encoding.columns,
            origin if isinstance(origin, str | Path) else "the data",
        )
        try:
            schema.check(dataset)
            dataset, worded = schema.without_words(dataset)
            drifts = [
                Drift(f"column {c!r} should hold numbers, but has text", True) for c in worded
            ]
            drifts += find_drift(self.ground, self.space, dataset) if self.ground else []
        except DataError as error:
            raise DataError(f"{name} does not fit the model: {error}") from None
        if (plain := [drift.text for drift in drifts if drift.is_plain]) and not accept_drift:
            more = f"; and {len(plain) - _DRIFTS_SHOWN} more" if len(plain) > _DRIFTS_SHOWN else ""
            raise DataError(
                f"{name} does not fit the model: {'; '.join(plain[:_DRIFTS_SHOWN])}{more}. "
                "Correct the data or run a new study. To go on regardless, give --accept-drift"
            )
        return dataset, [drift.text for drift in sorted(drifts, key=lambda d: not d.is_plain)]

    def _predict(
        self, dataset: Dataset, origin: Any, accept_drift: bool, explain: bool, first_id: int = 1
    ) -> Predictions:
        dataset, drift = self.admit(dataset, origin, accept_drift)
        (own,) = self.predict_with([], dataset, first_id)
        reasons = self.explain(dataset, own, np.arange(dataset.n_rows)) if explain else None
        return replace(own, drift=tuple(drift), reasons=reasons)


class Written(NamedTuple):
    rows: int
    unlabelled: int
    flagged: int
    drift: tuple[str, ...]


def _log_drift(drift: Sequence[str]) -> None:
    for text in drift[:_DRIFTS_SHOWN]:
        logging.getLogger("camdot").warning("Drift: %s", text)


def load(path: Path | str) -> Model:
    """Open a `model.camdot` file."""
    try:
        with Path(path).open("rb") as file:
            return Model.from_file(file)
    except FormatError as error:
        raise FormatError(f"the model file {path} cannot be used: {error}") from error
    except OSError as error:
        raise FormatError(f"the model file {path} cannot be read: {error.strerror}") from error
