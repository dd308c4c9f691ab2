"""Random streams that follow from a study's seed and a name, never from the order of sites."""

import hashlib

import numpy as np


def random_stream(seed: int, *names: str | bytes) -> np.random.Generator:
    digests = [hashlib.sha256(n.encode() if isinstance(n, str) else n).digest() for n in names]
    return np.random.default_rng([seed, *map(int.from_bytes, digests)])
