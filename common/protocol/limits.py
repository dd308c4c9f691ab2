"""Sizes that sites and the server agree on."""

# Nothing that describes a site (a mean, a component, a picture's cell) rests on fewer rows.
MIN_GROUP = 10
# The fewest rows a site may have: a column can vary only between two such groups.
MIN_ROWS = 2 * MIN_GROUP
MAX_CLASSES = 1_000
MAX_COMPONENTS = 512
MAX_SHARD_BYTES = 50_000_000
# How long a site may take over one step of a study, by default.
DEADLINE_SECONDS = 600
# The server sees this many of a site's requests at a time.
MAX_PENDING = 20
_ENVELOPE_BYTES = 100_000


def rows_per_shard(n_components: int) -> int:
    """Each row is `n_components` half-precision numbers and a two-byte class."""
    return (MAX_SHARD_BYTES - _ENVELOPE_BYTES) // (2 * n_components + 2)
