"""What an expert is given, and what it must offer."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch

from camdot.common.devices import CPU
from camdot.common.models.rows import Labelled
from camdot.server.learning.margins import Margin

# The logit of a class that has no training rows.
ABSENT = np.float32(-30)
# From aligned rows, which have unit length, to logits shaped (rows, classes).
Logits = Callable[[np.ndarray], np.ndarray]


class TrainingSet(NamedTuple):
    """The aligned sources."""

    everything: Labelled
    # As many rows as a kernel has room for, shared among the sources by their weights.
    sample: Labelled
    n_classes: int
    # The linear discriminant of `everything`, which the teacher needs in any case.
    linear: Logits
    device: torch.device = CPU


class Geometry(NamedTuple):
    """What the uploads show before any expert is compared."""

    components: int
    # How often a row's neighbours share its class: 0 at chance, 1 if always.
    purity: float


class Expert(Protocol):
    name: str
    # Whether it goes by distances, which weak components blur and many rows make slow.
    is_local: bool
    # How much more sharply than usual self-training's kernel is to fall with distance.
    narrowing: float

    def fit(self, training: TrainingSet) -> Logits: ...

    def suits(self, geometry: Geometry) -> bool:
        """Whether it can be the default."""

    def margin(self, geometry: Geometry) -> Margin:
        """By how much it must beat the default."""
