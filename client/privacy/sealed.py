"""The records that pass between sites, besides a `Summary` and the `Space`."""

from pydantic import PositiveInt

from camdot.client.features.encoding import Encoding
from camdot.client.features.profile import Profile
from camdot.common.protocol.records import Record


class Offer(Record):
    profile: Profile
    most_components: PositiveInt | None


class Terms(Record):
    encoding: Encoding
    # The lowest limit that any site's policy sets.
    most_components: PositiveInt | None


class Notes(Record):
    """What the target learnt from the profiles. It travels sealed, so the target keeps no state."""

    warnings: tuple[str, ...]
    # Site: why the target could not use it.
    refused: dict[str, str]
