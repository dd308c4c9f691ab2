"""Fitting the sources' experts to the target's real rows, and giving them their vote."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field
from scipy.special import entr

from camdot.client.experts.fitting import Experts
from camdot.client.experts.merging import MergedExperts, class_counts, merge_experts, offset_share
from camdot.common.models.calibration import follow_shares
from camdot.common.protocol.outcome import Outcome
from camdot.common.protocol.records import Record

# How far the experts follow the target's own class shares: from this, rising with the purity, to
# this. Where classes overlap, a shift in the columns is easily mistaken for one in the shares.
_LEAST_FOLLOWING, _MOST_FOLLOWING = 0.1, 0.9


class Panel(Record):
    experts: MergedExperts
    # Their share of each probability. The S-CNN has the rest.
    vote: float = Field(gt=0, le=1)


def form_panel(
    sources: Mapping[str, Experts], inputs: np.ndarray, outcome: Outcome
) -> Panel | None:
    """None unless the experts know every class that the S-CNN does."""
    experts, n_classes = list(sources.values()), len(outcome.class_shares)
    counts = class_counts(experts, n_classes).sum(axis=0)
    if (counts[outcome.class_shares > 0] == 0).any():
        return None
    centring = 1.0 if outcome.has_offset else offset_share(experts, n_classes)
    shifts = centring * (inputs.mean(axis=0) - np.array([expert.mean for expert in experts]))
    merged = merge_experts(experts, n_classes, shifts)
    strength = min(_LEAST_FOLLOWING + 2 * outcome.purity, _MOST_FOLLOWING)
    bias = follow_shares(merged.logits(inputs), counts / counts.sum(), strength)
    heard = counts.sum() / sum(source.rows for source in outcome.sources if source.selected)
    return Panel(
        experts=merged.model_copy(update={"intercepts": merged.intercepts + bias}),
        vote=_vote(experts, outcome.purity) * min(heard, 1) ** 0.5,
    )


def _vote(experts: Sequence[Experts], purity: float) -> float:
    """Adaptation pays where classes form clusters. Where they overlap, real rows beat groups."""
    # What each kind of model leaves unexplained at the sources, as a share of guessing's loss.
    guessing = sum(e.n_tested * entr(e.counts / e.counts.sum()).sum() for e in experts)
    by_experts, by_neighbours = (
        np.sum([e.losses for e in experts], axis=0).min() / guessing,
        1 - purity,
    )
    odds_of_scnn = purity**3 / (1 - purity**3) * max(1, by_experts / by_neighbours) ** 2
    return float(1 / (1 + odds_of_scnn))
