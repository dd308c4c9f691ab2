"""The S-CNN's forward pass in NumPy, so that applying a model needs no torch.

`network.SCNN` is the same function for training, and a test holds the two together.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np

# PCA scores have no spatial order, so a learned lift first lays them out on a small grid.
SIDE, DEPTH, CHANNELS, KERNEL = 4, 16, 32, 3
PLACES = SIDE - KERNEL + 1
_BLOCK_ROWS = 512


class Forward:
    """In double precision, so that rounding does not depend on a row's place among the others."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights = {name: weight.astype(np.float64).T for name, weight in weights.items()}
        if "convolution.weight" in weights:
            # On so small a grid, the convolution is one matrix.
            matrix = np.zeros((SIDE, SIDE, DEPTH, PLACES, PLACES, CHANNELS))
            kernel = weights["convolution.weight"].transpose(2, 3, 1, 0)
            for i, j in product(range(PLACES), repeat=2):
                matrix[i : i + KERNEL, j : j + KERNEL, :, i, j] = kernel
            self._weights["convolution.weight"] = matrix.reshape(SIDE * SIDE * DEPTH, -1)
            self._weights["convolution.bias"] = np.tile(weights["convolution.bias"], PLACES**2)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        logits = self._layer("softmax", rows)
        for start in range(0, len(rows) if len(self._weights) > 2 else 0, _BLOCK_ROWS):
            features = rows[start : start + _BLOCK_ROWS]
            for name in ("lift", "convolution"):
                features = self._layer(name, features)
                np.maximum(features, 0, out=features)
            logits[start : start + _BLOCK_ROWS] += features @ self._weights["readout.weight"]
        return logits

    def _layer(self, name: str, rows: np.ndarray) -> np.ndarray:
        outputs = rows @ self._weights[f"{name}.weight"]
        outputs += self._weights[f"{name}.bias"]
        return outputs
