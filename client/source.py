"""What a site computes from its rows for a study: a summary, and the reduced rows."""

import numpy as np
from scipy import sparse

from camdot.client.dataset import Dataset
from camdot.client.encoding import Encoding
from camdot.client.pca import Summary, summarise
from camdot.client.profile import sample_rows
from camdot.client.space import Space
from camdot.common.faults import Fault, Refusal
from camdot.common.limits import rows_per_shard
from camdot.common.messages import Shard, Study, Upload
from camdot.common.seeds import random_stream

_BLOCK_ROWS = 2048
_SECRET_STEP = 1e-3
_SECRET_ROWS = 64
_SECRET_VALUES = 20_000


def summarise_site(dataset: Dataset, encoding: Encoding) -> Summary:
    rows, classes = sample_rows(dataset), None
    if dataset.labels is not None and encoding.scaling.levels.any():
        classes = encoding.columns.class_numbers(dataset.labels[rows])
    sample = encoding.encode_for_summary(dataset, rows)
    return summarise(sample, dataset.n_rows, encoding.summary_components, classes)


def reduce_rows(dataset: Dataset, space: Space, request: Upload, site: str) -> Shard:
    """Project a stretch of the site's rows. A source offers its labelled rows, with classes."""
    if request.stop - request.start > rows_per_shard(space.basis.shape[1]):
        raise Refusal(Fault.POLICY, "the server asked for an oversized shard")
    order, classes = _secret_order(dataset, space.encoding, request.study, site), None
    if site != request.study.target:
        if dataset.labels is None:
            raise Refusal(Fault.UNLABELLED, "it has no labels")
        classes = space.encoding.columns.class_numbers(dataset.labels)
        order = order[classes[order] >= 0]
    chosen = order[request.start : request.stop]
    rows = np.empty((len(chosen), space.basis.shape[1]), np.float16)
    for start in range(0, len(chosen), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        rows[block] = space.project(space.encoding.encode(dataset, chosen[block]))
    return Shard(
        rows=rows,
        classes=None if classes is None else classes[chosen].astype(np.uint16),
        n_rows=len(order),
    )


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
