"""Between a head's stored weights and its network."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np
import torch
from torch import nn

from camdot.common.errors import FormatError
from camdot.common.heads.dhrnet import Encoder
from camdot.common.heads.known_classes import KnownClasses
from camdot.common.heads.wide import WideNetwork, squared_distances
from camdot.common.models.training import in_blocks, to_numpy

Weights: TypeAlias = Mapping[str, np.ndarray]
Measure: TypeAlias = Callable[[np.ndarray], np.ndarray]
_Network = TypeVar("_Network", bound=nn.Module)


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}


def distance_to_centre(weights: Weights, n_columns: int, centre: np.ndarray) -> Measure:
    network = _restore(weights, lambda: WideNetwork((n_columns,), len(weights["output.shrinkage"])))
    if centre.shape != (network.width,):
        raise FormatError("the centre of the anomaly head is damaged")
    distances = partial(squared_distances, network, _tensor(centre))
    return lambda rows: to_numpy(in_blocks(distances, _tensor(rows)))


def distance_to_best_class(weights: Weights, n_columns: int) -> Measure:
    def build() -> KnownClasses:
        n_classes, class_rank = weights["class_shrinkage"].shape
        if n_classes == 0:
            raise ValueError("no class")
        encoder = Encoder((n_columns,), n_classes, bottlenecks=True)
        return KnownClasses(encoder, len(weights["shared.shrinkage"]), class_rank)

    classes = _restore(weights, build)
    return lambda rows: classes.class_scores(_tensor(rows)).to_best_class()


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(values, np.float32, order="C"))


def _restore(weights: Weights, build: Callable[[], _Network]) -> _Network:
    try:
        # Nothing is allocated until the stored shapes have been checked.
        with torch.device("meta"):
            network = build()
        network.load_state_dict({name: _tensor(v) for name, v in weights.items()}, assign=True)
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise FormatError("the weights of a head are damaged") from error
    return network.eval()
