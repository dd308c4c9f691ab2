"""Softmax regression, tuned on held-out source rows: the source-only model."""

from collections.abc import Sequence

import numpy as np
import torch

from camdot.common.models.classifier import Classifier
from camdot.common.models.rows import Labelled, hold_out, pool, sample
from camdot.common.models.softmax import fit_softmax

# For rows of unit mean square length, times the number of rows: scikit-learn's 1 / C.
_PENALTIES = (3.0, 0.3, 0.03, 0.003)
_MOST_ROWS = 50_000
_TUNING_ROWS = 5_000


def fit_source_only(
    sources: Sequence[Labelled], n_classes: int, device: torch.device
) -> Classifier:
    everyone = pool(sample(sources, _MOST_ROWS))
    few = everyone.take(slice(None, None, 1 + len(everyone.rows) // _TUNING_ROWS))
    energy = float(np.mean(few.rows**2)) * few.rows.shape[1]

    def fit(source: Labelled, penalty: float) -> Classifier:
        weights, bias = fit_softmax(
            source,
            n_classes,
            penalty * energy,
            most_steps=30,
            tolerance=1e-4,
            xp=torch,
            device=device,
        )
        fitted = {
            "softmax.weight": weights.astype(np.float32),
            "softmax.bias": bias.astype(np.float32),
        }
        return Classifier(alignment=None, weights=fitted)

    # Weaken the penalty while accuracy on a third of the rows improves.
    known, held = hold_out(few, 1 / 3)
    best, best_accuracy = _PENALTIES[0], -1.0
    for penalty in _PENALTIES:
        accuracy = float(
            (fit(known, penalty).logits(held.rows).argmax(axis=1) == held.classes).mean()
        )
        if accuracy <= best_accuracy:
            break
        best, best_accuracy = penalty, accuracy
    return fit(everyone, best)
