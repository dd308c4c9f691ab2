"""The heads as a model stores them: weights and a threshold, and no row."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
import torch
from pydantic import Field, model_validator
from scipy import sparse
from torch import nn

from camdot.common.errors import DataError, FormatError
from camdot.common.heads.dhrnet import Encoder
from camdot.common.heads.known_classes import KnownClasses
from camdot.common.heads.training import in_blocks, to_numpy
from camdot.common.heads.weibull import Weibull
from camdot.common.heads.wide import WideNetwork, squared_distances
from camdot.common.records import Array, Record

MAX_COLUMNS = 2048
_CHUNK_ROWS = 4096
_Size = Annotated[int, Field(ge=1, lt=2**31)]
_Network = TypeVar("_Network", bound=nn.Module)


def fold(rows: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Dense rows of at most `MAX_COLUMNS`. Wider rows are wrapped round and summed.

    Each column's sign is scrambled first, so that distances are kept on average.
    """
    width = rows.shape[1]
    if width > MAX_COLUMNS:
        columns = np.arange(width, dtype=np.uint64)
        mixed = (columns + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        signs = np.where(mixed >> np.uint64(63), -1, 1).astype(np.float32)
        places = np.arange(width), np.arange(width) % MAX_COLUMNS
        rows = rows @ sparse.csr_array((signs, places), shape=(width, MAX_COLUMNS))
    dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return np.array(dense, np.float32, order="C")


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}


class _Head(Record):
    version: Literal[1] = 1
    n_columns: _Size
    weights: dict[str, Array]
    # A row whose score is above this is flagged.
    threshold: float

    def _restore(self, build: Callable[[], _Network]) -> _Network:
        try:
            # Nothing is allocated until the stored shapes have been checked.
            with torch.device("meta"):
                network = build()
            weights = {k: torch.tensor(v, dtype=torch.float32) for k, v in self.weights.items()}
            network.load_state_dict(weights, assign=True)
        except (LookupError, RuntimeError, TypeError, ValueError) as error:
            raise FormatError(f"the weights of the {type(self).__name__} are damaged") from error
        return network.eval()

    def _scores(
        self, rows: np.ndarray | sparse.csr_array, score: Callable[..., np.ndarray]
    ) -> np.ndarray:
        if rows.shape[1] != self.n_columns:
            raise DataError(f"the head takes {self.n_columns} columns, not {rows.shape[1]}")
        starts = range(0, rows.shape[0], _CHUNK_ROWS)
        scores = np.concatenate([[], *(score(rows[i : i + _CHUNK_ROWS]) for i in starts)])
        # Only a row too large for float32 has no score, and it is as strange as can be.
        largest = float(np.finfo(np.float32).max)
        return np.nan_to_num(scores, nan=largest, posinf=largest)


class AnomalyHead(_Head):
    """Deep SVDD on a site's encoded columns."""

    centre: Array

    def _network(self) -> WideNetwork:
        shape = (min(self.n_columns, MAX_COLUMNS),)
        return self._restore(lambda: WideNetwork(shape, len(self.weights["output.shrinkage"])))

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.centre.shape != (self._network().width,):
            raise FormatError("the centre of the AnomalyHead is damaged")
        return self

    def score(self, rows: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Each row's squared distance to the centre. Higher is stranger."""
        centre = torch.tensor(self.centre, dtype=torch.float32)
        distances = partial(squared_distances, self._network(), centre)
        return self._scores(
            rows, lambda chunk: to_numpy(in_blocks(distances, torch.from_numpy(fold(chunk))))
        )


class OpenSetHead(_Head):
    """CROSR in the shared space."""

    weibull: Weibull

    def _network(self) -> KnownClasses:
        def build() -> KnownClasses:
            n_classes, class_rank = self.weights["class_shrinkage"].shape
            if n_classes == 0:
                raise LookupError("no class")
            encoder = Encoder((self.n_columns,), n_classes, bottlenecks=True)
            return KnownClasses(encoder, len(self.weights["shared.shrinkage"]), class_rank)

        return self._restore(build)

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        self._network()
        return self

    def score(self, rows: np.ndarray) -> np.ndarray:
        """The Weibull log hazard of each row's distance to its best class. Higher is stranger.

        Unlike `CROSR`, it ignores the size of the logits, which means little at another site.
        """
        classes = self._network()

        def strangeness(chunk: np.ndarray) -> np.ndarray:
            tensor = torch.from_numpy(np.array(chunk, np.float32, order="C"))
            return self.weibull.log_hazard(classes.read(tensor).to_best_class())

        return self._scores(rows, strangeness)
