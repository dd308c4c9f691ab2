"""How accurate the model is on the target's real rows, with none of their labels."""

from collections.abc import Sequence

import numpy as np

from camdot.client.experts.fitting import Experts
from camdot.client.experts.merging import site_deviation
from camdot.common.models.label_score import nearest
from camdot.common.protocol.outcome import Estimate, Outcome

_COMPARED_ROWS, _NEIGHBOURS = 1_500, 5
_DRAWS, _DRAWN_ROWS = 300, 2_000
# The target's class shares have been followed in part, which takes up some of its deviation.
_UNFOLLOWED = 0.75
_UNSEEN_SHIFT = 0.03
# Noisy moments show each class as one Gaussian cloud. Real rows may hold this many more errors.
_UNSEEN_ERRORS = 1 / 3


def estimate_network(outcome: Outcome, reduced: np.ndarray) -> Estimate:
    """Raise the server's estimate by how well the labels of neighbouring real rows agree.

    Where classes form clusters, neighbours agree about as often as a label is right. So agreement
    beyond the stand-ins' accuracy marks an easier target than they are. Less agreement says
    nothing new, since rows near a boundary disagree even when they are right.
    """
    server, rows = outcome.estimate, reduced[:: 1 + len(reduced) // _COMPARED_ROWS]
    if not outcome.any_source_fits:
        return server
    aligned, labels = outcome.classifier.align(rows), outcome.classifier.logits(rows).argmax(axis=1)
    likeness = aligned @ aligned.T
    np.fill_diagonal(likeness, -np.inf)
    agreement = (labels[nearest(likeness, _NEIGHBOURS)] == labels[:, None]).mean()
    old, change = server.accuracy, outcome.purity * (agreement - outcome.stand_in_accuracy)
    new = old + float(np.clip(change, 0, (1 - old) / 2))
    gain = (max(new * (1 - new), 0.01) / max(old * (1 - old), 0.01)) ** 0.5
    reach = (old - server.low) * gain
    return Estimate(accuracy=new, low=max(0, new - reach), high=min(1, new + reach))


def estimate_with_experts(
    network: Estimate, vote: float, experts: Sequence[Experts], probabilities: np.ndarray
) -> Estimate:
    """The mean confidence. The experts miss as far as the target's class shares may be off."""
    random, accuracy = np.random.default_rng(0), float(probabilities.max(axis=1).mean())
    sample = probabilities[:: 1 + len(probabilities) // _DRAWN_ROWS]
    deviation = site_deviation(experts, sample.shape[1])
    noise = 1 / len(probabilities) + 1 / sum(source.n_tested for source in experts)
    odds = np.exp(random.normal(0, _UNFOLLOWED * deviation, (sample.shape[1], _DRAWS)))
    right = (sample.max(axis=1)[:, None] * odds[sample.argmax(axis=1)] / (sample @ odds)).mean(
        axis=0
    )
    chance = np.sqrt(right * (1 - right) * (noise + _UNSEEN_SHIFT**2))
    by_experts = np.quantile(right + chance * random.normal(size=_DRAWS), [0.05, 0.95])
    by_network = accuracy - network.accuracy + np.array([network.low, network.high])
    low, high = np.clip(vote * by_experts + (1 - vote) * by_network, 0, 1)
    return Estimate(accuracy=accuracy, low=min(low, accuracy), high=max(high, accuracy))


def allow_for_noise(estimate: Estimate, outcome: Outcome) -> Estimate:
    """Where private sources were learnt from, no real row of theirs has tested the model."""
    named = 1 - outcome.unnamed_share
    low = estimate.low - outcome.private_share * _UNSEEN_ERRORS * (1 - estimate.low)
    return Estimate(accuracy=named * estimate.accuracy, low=named * max(low, 0), high=estimate.high)
