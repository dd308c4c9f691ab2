"""The choices that make up one way of adapting to a target."""

from dataclasses import dataclass
from enum import StrEnum


class Experts(StrEnum):
    BOTH = "kernel and linear"
    LINEAR = "linear"
    NARROW = "narrow kernel"


class Centring(StrEnum):
    NONE = "none"
    SHARE_AWARE = "each site centred, allowing for its class shares"
    FULL = "each site centred"


class Shares(StrEnum):
    EQUAL = "no class favoured"
    LIKE_SOURCES = "pulled towards the sources'"
    ESTIMATED = "estimated from the target's rows"


@dataclass(frozen=True)
class Recipe:
    components: int
    centring: Centring = Centring.SHARE_AWARE
    experts: Experts = Experts.BOTH
    shares: Shares = Shares.ESTIMATED

    @property
    def narrowing(self) -> float:
        """How much more sharply than usual the kernel falls with distance."""
        return 4.0 if self.experts == Experts.NARROW else 1.0
