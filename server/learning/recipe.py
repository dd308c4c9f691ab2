"""The choices that make up one way of adapting to a target."""

from dataclasses import dataclass

from camdot.common.protocol.outcome import Centring, Shares
from camdot.server.learning.experts.base import Expert


@dataclass(frozen=True)
class Recipe:
    expert: Expert
    components: int
    centring: Centring = Centring.SHARE_AWARE
    shares: Shares = Shares.ESTIMATED
