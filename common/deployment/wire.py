"""What a real site and the server agree on, beyond Flower's Fleet API."""

from importlib.metadata import version

from camdot.common.protocol.limits import MAX_SHARD_BYTES

RELEASE = version("camdot")
RELEASE_HEADER = "camdot-release"
INSTANCE_HEADER = "camdot-instance"

# A full shard, with room for the message around it.
MOST_MESSAGE_BYTES = MAX_SHARD_BYTES + 100_000
# Flower counts a node as offline after two such intervals without a heartbeat.
HEARTBEAT_SECONDS = 15
# How long the server holds a site's request for work open, when it has none.
HOLD_SECONDS = 20


def speaks_with(release: str) -> bool:
    """Releases work together if they differ in the patch number at most."""
    return release.split(".")[:2] == RELEASE.split(".")[:2]
