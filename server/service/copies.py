"""Noticing two clients that run on copies of one kit."""

import time
from collections import deque

# A refused client tries again within 3 s.
_QUIET_SECONDS = 8
_REMEMBERED = 16


class Instances:
    """The client processes that speak for one site. After a restart, the old one stays silent."""

    def __init__(self) -> None:
        self._heard: deque[str] = deque(maxlen=_REMEMBERED)
        self._clash_ends = 0.0

    @property
    def are_clashing(self) -> bool:
        return time.monotonic() < self._clash_ends

    def hear(self, instance: str) -> None:
        if self._heard and instance == self._heard[-1]:
            return
        if instance in self._heard:
            self._clash_ends = time.monotonic() + _QUIET_SECONDS
        self._heard.append(instance)
