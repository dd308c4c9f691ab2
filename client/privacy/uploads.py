"""A stretch of a site's reduced rows, or of the means of its groups, for the server."""

from typing import Any

import numpy as np
from scipy import sparse

from camdot.client.data.dataset import Matrix
from camdot.client.features.pca import principal_axes
from camdot.client.features.space import LONGEST_ROW, Space
from camdot.client.privacy.contribution import Contribution
from camdot.client.privacy.groups import Encoded
from camdot.common.protocol.messages import Upload
from camdot.common.seeds import random_stream

_BLOCK_ROWS = 2048
_SECRET_STEP = 1e-3
_SECRET_ROWS = 64
_SECRET_VALUES = 20_000


def shard_fields(own: Contribution, space: Space, request: Upload, site: str) -> dict[str, Any]:
    dataset, encoding = own.unclipped, space.encoding
    n_secret = max(_SECRET_ROWS, _SECRET_VALUES // len(space.mean))
    if dataset is not None:
        labels, count = dataset.labels, dataset.n_rows
        chosen = _secret_stretch(encoding.encode(dataset, slice(n_secret)), count, request, site)
        blocks = np.array_split(chosen, 1 + len(chosen) // _BLOCK_ROWS)
        rows = [np.float16(space.project(encoding.encode(dataset, block))) for block in blocks]
        fields: dict[str, Any] = {"rows": np.concatenate(rows)}
    else:
        groups, labels = own.groups.encode(encoding), own.groups.labels
        count = len(groups.sizes)
        chosen = _secret_stretch(groups.means[:n_secret], count, request, site)
        fields = {
            "rows": np.float16(space.project(groups.means[chosen])),
            "sizes": np.uint32(groups.sizes[chosen]),
            "label_score": own.groups.label_score,
            **_spread(groups, space),
        }
    classes = None if labels is None else np.uint16(encoding.columns.class_numbers(labels[chosen]))
    return {**fields, "classes": classes, "n_rows": count}


def _spread(groups: Encoded, space: Space) -> dict[str, np.ndarray]:
    basis = space.basis.astype(np.float32)
    factor = (groups.factor @ basis).astype(np.float32)
    unexplained = np.maximum(groups.variances - (groups.factor**2).sum(axis=0), 0)
    variances = (factor**2).sum(axis=0) + unexplained @ basis**2
    # Where the space shortens the means, as for a site in another unit, the spread shrinks too.
    means = groups.means[:_SECRET_VALUES] @ basis - space.mean @ basis
    length = np.sqrt(np.median((means.astype(float) ** 2).sum(axis=1)) + variances.sum())
    gain = LONGEST_ROW / max(length, LONGEST_ROW)
    axes, lengths = principal_axes(gain * factor, len(factor))
    return {
        "spread": (axes * lengths).T.astype(np.float16),
        "variances": (gain**2 * variances).astype(np.float16),
    }


def _secret_stretch(encoded: Matrix, count: int, request: Upload, site: str) -> np.ndarray:
    """Part of a shuffle keyed by the site's own values: secret from the server, yet repeatable."""
    # Only the rises between encoded values count, so that a file's format, its precision and
    # its order of columns do not matter.
    secret = np.packbits(np.diff(sparse.csr_array(encoded).data) > _SECRET_STEP).tobytes()
    stream = random_stream(request.study.settings.seed, site, request.study.target, secret)
    return stream.permutation(count)[request.start : request.stop]
