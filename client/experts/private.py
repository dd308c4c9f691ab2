"""Linear experts for private sources, which the target works out from their noisy moments."""

from collections.abc import Mapping

import numpy as np
from scipy.special import log_softmax

from camdot.client.data.dataset import Matrix
from camdot.client.experts.fitting import (
    RIDGE,
    SHARPNESS,
    TREE_VOTES,
    Experts,
    input_gain,
    watched_columns,
)
from camdot.client.experts.trees import Trees
from camdot.client.features.encoding import Encoding
from camdot.client.features.frame import Frame
from camdot.client.features.space import Space
from camdot.common.models.calibration import bias_for_shares
from camdot.common.models.denoising import denoise, draw_classes
from camdot.common.models.moments import Moments, clip_rows

_DRAWN_ROWS = 4_000
_FACTORS = np.geomspace(0.25, 4, 17)
_FAR_OFFSET, _FAR_SHARE = 3.0, 0.6


def private_experts(
    sources: Mapping[str, Moments], space: Space, frame: Frame, arranged: Matrix, inputs: np.ndarray
) -> dict[str, Experts]:
    """All share one discriminant, since pooling averages their noise away.

    `arranged` and `inputs` are the target's real rows.
    """
    places = frame.place(space, arranged)
    clipped = clip_rows(places)
    middle, centred = clipped.mean(axis=0), places - places.mean(axis=0)
    found = denoise(list(sources.values()), np.atleast_2d(np.cov(clipped.T, bias=True)))
    # The experts see rows that are not clipped, and so are longer by about this factor.
    stretch = (centred.var(axis=0).sum() / max(clipped.var(axis=0).sum(), 1e-30)) ** 0.5 or 1
    slopes = frame.slopes(space, watched_columns(space.encoding)) / stretch
    slopes[: len(space.mean)] /= input_gain(space.encoding)
    back = np.linalg.pinv(slopes)
    # Only what the frame shows of a column gives these sources a say in it.
    variances = ((found.covariance @ back) * back).sum(axis=0)

    counts = np.array([np.maximum(m.counts, max(m.count_noise / 3, 1)) for m in sources.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    usual = counts.sum(axis=0) / counts.sum()
    effects, weights = found.effects - usual @ found.effects, found.discriminant()
    drawn = draw_classes(effects, found.within, usual * _DRAWN_ROWS, np.random.default_rng(0))

    def loss(factor: float) -> float:
        logits = factor * (drawn.rows @ weights.T - (weights * effects).sum(axis=1) / 2)
        logs = log_softmax(logits + np.log(usual), axis=1)
        return -logs[np.arange(len(logs)), drawn.classes].mean()

    weights = weights * min(_FACTORS, key=loss)
    losses = np.tile([loss(factor) for factor in SHARPNESS], (len(TREE_VOTES), 1))
    logits = centred[:_DRAWN_ROWS] / stretch @ weights.T
    worth = counts.sum(axis=1) * [moments.reliability for moments in sources.values()]
    curvatures = worth[:, None] * shares * (1 - shares)
    # Merging takes each source's ridge off its coefficients, so here it is put on.
    total = curvatures.sum(axis=0)[:, None] * variances
    coefficients = weights @ slopes.T * (total + RIDGE) / (total + len(sources) * RIDGE)
    experts, usual_row = {}, inputs.mean(axis=0, dtype=np.float64)
    for number, site in enumerate(sources):
        offset = sources[site].sums.sum(axis=0) / counts[number].sum() - middle
        n_tested = max(round(min(worth[number] / 2, _DRAWN_ROWS)), 1)
        experts[site] = Experts(
            classes=np.arange(len(usual), dtype=np.uint16),
            counts=counts[number],
            coefficients=coefficients,
            intercepts=_intercepts(logits, shares[number]),
            mean=usual_row + offset @ back,
            curvature=curvatures[number],
            variances=variances,
            trees=Trees.none(),
            losses=n_tested * losses,
            n_tested=n_tested,
        )
    return experts


def far_columns(
    experts: Mapping[str, Experts], encoding: Encoding, inputs: np.ndarray
) -> dict[str, str]:
    """By site: a numeric column that is most of what sets it apart from the target, by far."""
    schema, columns, far = encoding.columns, encoding.scaling.columns, {}
    # Clipping keeps an offset below the length of a typical row.
    least = min(_FAR_OFFSET, _FAR_SHARE * inputs.var(axis=0).sum() ** 0.5)
    usual_row = inputs.mean(axis=0)
    for site, expert in experts.items():
        squares = (expert.mean - usual_row) ** 2
        top = int(squares[: len(columns)].argmax())
        if squares[top] > max(least**2, squares.sum() / 2) and columns[top] < schema.width:
            far[site] = schema.number_names[columns[top]]
    return far


def _intercepts(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """With these, rows like the target's about the source's mean have the source's shares."""
    bias = bias_for_shares(logits + np.log(shares), shares)
    return bias - bias.mean()
