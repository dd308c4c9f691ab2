"""A site's policy, applied to its rows."""

import numpy as np

from camdot.client import source
from camdot.client.dataset import Dataset
from camdot.client.grouping import group_means
from camdot.client.policy import Policy
from camdot.client.space import Space
from camdot.client.spelling import value_key
from camdot.common.faults import Fault, Refusal
from camdot.common.limits import MIN_ROWS, rows_per_shard
from camdot.common.messages import Shard, Upload
from camdot.common.seeds import random_stream


def offered_rows(dataset: Dataset, policy: Policy, *, as_source: bool) -> Dataset:
    """The rows that may take part. A class that is held back shows in nothing, even by name."""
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


class Uploader:
    """Gives the server stretches of a site's reduced rows, or of means of them."""

    def __init__(self, site: str, policy: Policy) -> None:
        self._site = site
        self._policy = policy
        # The means for the last sealed space, which is asked for a stretch at a time.
        self._means: dict[bytes, Shard] = {}

    def shard(self, dataset: Dataset, space: Space, request: Upload) -> Shard:
        width, most = space.basis.shape[1], self._policy.most_components
        if most is not None and width > most:
            detail = f"the space has {width} components, and its policy allows {most}"
            raise Refusal(Fault.POLICY, detail)
        if self._policy.means_of == 1:
            return source.reduce_rows(dataset, space, request, self._site)
        if request.space not in self._means:
            self._means = {request.space: self._all_means(dataset, space, request)}
        means, stretch = self._means[request.space], slice(request.start, request.stop)
        classes = None if means.classes is None else means.classes[stretch]
        return Shard(rows=means.rows[stretch], classes=classes, n_rows=means.n_rows)

    def _all_means(self, dataset: Dataset, space: Space, request: Upload) -> Shard:
        step, size = rows_per_shard(space.basis.shape[1]), self._policy.means_of
        stretches = [
            request.model_copy(update={"start": start, "stop": start + step})
            for start in range(0, dataset.n_rows, step)
        ]
        shards = [source.reduce_rows(dataset, space, stretch, self._site) for stretch in stretches]
        rows = np.concatenate([shard.rows for shard in shards], dtype=np.float32)
        labelled = [shard.classes for shard in shards if shard.classes is not None]
        classes = np.concatenate(labelled) if labelled else np.zeros(len(rows), np.uint16)
        means, classes = group_means(rows, classes, size)
        if len(means) < MIN_ROWS:
            detail = f"its rows make {len(means)} means of {size}, and a site needs {MIN_ROWS}"
            raise Refusal(Fault.TOO_FEW_ROWS, detail)
        # The server takes the first stretch for a fair sample.
        order = random_stream(request.study.settings.seed, self._site).permutation(len(means))
        return Shard(
            rows=means[order].astype(np.float16),
            classes=classes[order] if labelled else None,
            n_rows=len(means),
        )
