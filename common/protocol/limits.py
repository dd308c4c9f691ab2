"""Sizes that sites and the server agree on."""

# Nothing that describes a site (a mean, a component, a picture's cell) rests on fewer rows.
MIN_GROUP = 10
# The fewest rows a site may have: a column can vary only between two such groups.
MIN_ROWS = 2 * MIN_GROUP
# With this many columns or more, and no names for them, data is wide. Other data is a table.
WIDE = 256
MAX_CLASSES = 1_000
MAX_COMPONENTS = 512
MAX_SHARD_BYTES = 50_000_000
# How long a site may take over one step of a study, by default.
DEADLINE_SECONDS = 600
# The server sees this many of a site's requests at a time.
MAX_PENDING = 20
# With room for the groups' spread.
_ENVELOPE_BYTES = 700_000


def rows_per_shard(n_components: int) -> int:
    """Each row is `n_components` half-precision numbers, a class and a size."""
    return (MAX_SHARD_BYTES - _ENVELOPE_BYTES) // (2 * n_components + 6)
