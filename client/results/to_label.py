"""The order in which rows are worth labelling."""

from collections import Counter

import numpy as np

from camdot.client.results.correction import id_keys, likeness

# Of every so many rows, the last is drawn at random.
RANDOM_EVERY = 3
COMPARED_ROWS = 1_200
_MOST_CHOSEN = 200
# Narrower than the kernel that `refine` fits, so that each chosen row stands for one cluster.
_NARROWING = 1.7


def random_order(ids: np.ndarray) -> np.ndarray:
    """It follows from the ids alone, so `refine` knows it however the file was sorted."""
    return np.argsort(id_keys(distinct_ids(ids)), kind="stable")


def distinct_ids(ids: np.ndarray) -> np.ndarray:
    """An id that is empty or repeated gets its row's number."""
    if ids.dtype != object:
        return ids
    counts = Counter(ids)
    return np.array(
        [i if i and counts[i] == 1 else f"{i} (row {n})".strip() for n, i in enumerate(ids, 1)],
        object,
    )


def random_sample(ids: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    """The labelled rows that were drawn at random: the start of that order, bar a few skipped."""
    order = random_order(ids)
    balance = np.cumsum(np.append(0, np.where(is_labelled[order], 1, -1)))
    start = order[: balance.argmax()]
    return start[is_labelled[start]]


def order_to_label(
    ids: np.ndarray,
    confidence: np.ndarray,
    is_given: np.ndarray,
    sample: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """The rows without a label. `places` are those of the rows in `sample`."""
    doubt = np.nan_to_num(1.02 - confidence)
    chosen = sample[_cover(places, np.sqrt(doubt[sample]), is_given[sample])]
    by_merit = np.concatenate([chosen, np.argsort(-doubt, kind="stable")])
    streams = iter(by_merit.tolist()), iter(random_order(ids).tolist())
    is_taken, order = is_given.tolist(), list[int]()
    for place in range(1, np.count_nonzero(~is_given) + 1):
        row = next(row for row in streams[place % RANDOM_EVERY == 0] if not is_taken[row])
        is_taken[row] = True
        order.append(row)
    return np.array(order, int)


def _cover(places: np.ndarray, weights: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    """Greedily, the rows that stand for most doubtful rows that no earlier one stands for."""
    kernel = likeness(_NARROWING * places, _NARROWING * places, np.float32)
    covered, weights = kernel[is_given].max(axis=0, initial=0), weights.astype(np.float32)
    gains, chosen = weights @ np.maximum(kernel - covered[:, None], 0), []
    for _ in range(min(_MOST_CHOSEN, len(places))):
        chosen.append(best := int(gains.argmax()))
        nearer = np.flatnonzero(kernel[best] > covered)
        old, new = covered[nearer, None], kernel[best, nearer, None]
        gains -= weights[nearer] @ (np.clip(kernel[nearer], old, new) - old)
        covered[nearer], gains[best] = new[:, 0], -np.inf
    return np.array(chosen, int)
