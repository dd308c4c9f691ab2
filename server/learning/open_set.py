"""The open-set head: CROSR, trained on the sources."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from camdot.common.errors import StudyError
from camdot.common.heads.known_classes import learn_classes
from camdot.common.heads.regions import Regions, directions
from camdot.common.heads.restoring import weights_of
from camdot.common.heads.stored import OpenSetDraft, OpenSetHead
from camdot.common.models.rows import Labelled, held_out_rows, pool
from camdot.common.models.training import held_out_count
from camdot.common.protocol.limits import MIN_GROUP

# A fifth is held out, and a class mean must still rest on a whole group.
_MIN_CLASS_ROWS = MIN_GROUP + MIN_GROUP // 3
_MAX_ROWS = 20_000
_QUANTILES = 999
_COMPARED_ROWS = 6000
_ROWS_PER_REGION, _FEWEST_REGIONS, _MOST_REGIONS = 20, 4, 100


def fit_open_set_head(
    sources: Sequence[Labelled], n_classes: int, *, seed: int, device: torch.device
) -> OpenSetDraft:
    """A class with too few rows to hide among is left out, so its rows may be called unknown."""
    random, everyone = np.random.default_rng(seed), pool(sources)
    members = [np.flatnonzero(everyone.classes == number) for number in range(n_classes)]
    most = max(_MAX_ROWS // n_classes, 10 * _MIN_CLASS_ROWS)
    members = [random.permutation(m)[:most] for m in members if len(m) >= _MIN_CLASS_ROWS]
    if not members:
        raise StudyError(f"the open-set head needs a class with {_MIN_CLASS_ROWS} source rows")
    numbers = np.repeat(range(len(members)), [len(m) for m in members])
    chosen = everyone.take(np.concatenate(members))._replace(classes=numbers)
    is_held = held_out_rows(chosen, held_out_count(len(numbers)) / len(numbers))
    learned = learn_classes(
        torch.tensor(chosen.rows, dtype=torch.float32, device=device),
        torch.tensor(numbers, device=device),
        len(members),
        is_held=torch.tensor(is_held, device=device),
        reconstruct=True,
        epochs=None,
        generator=torch.Generator().manual_seed(seed),
    )
    weights, width = weights_of(learned.classes), chosen.rows.shape[1]
    places = np.arange(1, _QUANTILES + 1) / (_QUANTILES + 1)
    return OpenSetDraft(
        head=OpenSetHead(n_columns=width, weights=weights, weibull=learned.weibull, threshold=0),
        distances=np.quantile(learned.held_out.to_best_class(), places, method="weibull"),
        error=learned.error,
    )


def map_regions(sources: Sequence[Labelled], target: np.ndarray, seed: int) -> Regions | None:
    """For aligned rows. However far a known class has moved, it is where its source rows find
    their nearest target rows. An unknown class is nobody's nearest, and near only to itself."""
    known = pool(source.first(_COMPARED_ROWS // len(sources) + 1) for source in sources).rows
    middle, target = known.mean(axis=0), target[:_COMPARED_ROWS]
    known, own = directions(known, middle), directions(target, middle)
    count = min(_MOST_REGIONS, len(own) // _ROWS_PER_REGION)
    if count < _FEWEST_REGIONS:
        return None
    with warnings.catch_warnings(action="ignore"):
        clusters = KMeans(count, n_init=1, random_state=seed % 2**32).fit(own)
    centres = clusters.cluster_centers_[np.bincount(clusters.labels_, minlength=count) >= MIN_GROUP]

    def mean_distance(among: np.ndarray, neighbours: int) -> np.ndarray:
        search = NearestNeighbors(n_neighbors=neighbours).fit(among)
        return search.kneighbors(None if among is own else own)[0].mean(axis=1)

    nearest = NearestNeighbors(n_neighbors=max(3, len(own) // 100)).fit(own).kneighbors(known)[1]
    pull = np.bincount(nearest.ravel(), minlength=len(own)) * len(own) / nearest.size
    remoteness = mean_distance(known, 3) - mean_distance(own, 5)
    strangeness = scale(-np.log(pull + 0.2)) + scale(remoteness) / 2
    softness = max(0.15 * clusters.inertia_ / len(own), 1e-6)
    regions = Regions(
        middle=middle, centres=centres, softness=softness, strangeness=pull[:0], pull=pull[:0]
    )
    shares = regions.memberships(target)
    shares /= shares.sum(axis=0)
    means = strangeness @ shares
    return regions.model_copy(update={"strangeness": scale(means), "pull": pull @ shares})
