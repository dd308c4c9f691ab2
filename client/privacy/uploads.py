"""Which of a site's rows take part, and the form in which they go to the server."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Dataset
from camdot.client.data.names import value_key
from camdot.client.features.encoding import Encoding
from camdot.client.features.profile import sample_rows
from camdot.client.features.space import Space
from camdot.client.privacy.groups import group_means
from camdot.client.privacy.policy import Policy
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MIN_ROWS
from camdot.common.protocol.messages import Study
from camdot.common.seeds import random_stream

_BLOCK_ROWS = 2048
_SECRET_STEP = 1e-3
_SECRET_ROWS = 64
_SECRET_VALUES = 20_000


def offered_rows(dataset: Dataset, policy: Policy, *, as_source: bool) -> Dataset:
    """The rows that may take part. A class that is held back shows in nothing, even by name."""
    if as_source and dataset.embedder and Path(dataset.embedder).is_absolute():
        dataset = replace(dataset, embedder=Path(dataset.embedder).name)
    least = max(policy.least_class_size, policy.means_of)
    if as_source and least > 1 and dataset.labels is not None:
        keys = {label: value_key(label) for label in set(dataset.labels)}
        numbers = {key: number for number, key in enumerate(set(keys.values()))}
        classes = np.array([numbers[keys[label]] for label in dataset.labels])
        kept = np.bincount(classes)[classes] >= least
        dataset = dataset if kept.all() else dataset.take(np.flatnonzero(kept))
    offered = dataset.n_rows
    if as_source and policy.least_rows > 1 and dataset.labels is not None:
        # A source uploads only its labelled rows.
        offered = int(np.count_nonzero(dataset.labels != ""))
    if offered < policy.least_rows:
        detail = f"it offers {offered:,} rows, and its policy asks for {policy.least_rows:,}"
        raise Refusal(Fault.POLICY, detail)
    return dataset


def reduce_rows(
    dataset: Dataset, space: Space, study: Study, site: str, means_of: int, stretch: slice
) -> dict[str, object]:
    """The fields of a `Shard`. A source offers its labelled rows, with their classes."""
    order, classes = _secret_order(dataset, space.encoding, study, site), np.zeros(dataset.n_rows)
    if site != study.target:
        if dataset.labels is None:
            raise Refusal(Fault.UNLABELLED, "it has no labels")
        classes = space.encoding.columns.class_numbers(dataset.labels)
        order = order[classes[order] >= 0]
    chosen, count = order[stretch] if means_of == 1 else order, len(order)
    rows, classes = np.empty((len(chosen), space.basis.shape[1]), np.float16), classes[chosen]
    for start in range(0, len(chosen), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        rows[block] = space.project(space.encoding.encode(dataset, chosen[block]))
    if means_of > 1:
        rows, classes = group_means(rows.astype(np.float32), classes, means_of)
        if (count := len(rows)) < MIN_ROWS:
            detail = f"its rows make {count} means of {means_of}, and a site needs {MIN_ROWS}"
            raise Refusal(Fault.TOO_FEW_ROWS, detail)
        # The server takes the first stretch for a fair sample.
        chosen = random_stream(study.settings.seed, site).permutation(count)[stretch]
        rows, classes = rows[chosen].astype(np.float16), classes[chosen]
    numbers = None if site == study.target else classes.astype(np.uint16)
    return {"rows": rows, "classes": numbers, "n_rows": count}


def _secret_order(dataset: Dataset, encoding: Encoding, study: Study, site: str) -> np.ndarray:
    """A shuffle keyed by the site's own values: secret from the server, yet repeatable."""
    width = max(dataset.numbers.shape[1], 1)
    rows = sample_rows(dataset)[: max(_SECRET_ROWS, _SECRET_VALUES // width)]
    # Only the rises between encoded values count, so that a file's format, its precision and
    # its order of columns do not matter.
    values = sparse.csr_array(encoding.encode(dataset, rows)).data
    secret = np.packbits(np.diff(values) > _SECRET_STEP).tobytes()
    stream = random_stream(study.settings.seed, site, study.target, secret)
    return stream.permutation(dataset.n_rows)
