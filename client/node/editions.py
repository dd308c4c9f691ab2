"""The site's keys, which the custodian may replace in the middle of a study."""

import time
from dataclasses import replace

from camdot.client.privacy.keyring import Keyring
from camdot.common.protocol.messages import SignedStudy


class Editions:
    """A study that was under way keeps its sealing key. The roster is always the latest."""

    def __init__(self, keyring: Keyring) -> None:
        self.latest = keyring
        # By edition: the key, and when it was replaced.
        self._retired: dict[str, tuple[bytes, float]] = {}
        self._begun: SignedStudy | None = None

    def update(self, keyring: Keyring) -> None:
        if keyring.edition != self.latest.edition:
            self._retired[self.latest.edition] = self.latest.sealing_key, time.time()
        self.latest = keyring

    def for_study(self, signed: SignedStudy) -> Keyring:
        if signed.edition == self.latest.edition:
            self._begun = signed
        elif signed.edition in self._retired:
            key, retired_at = self._retired[signed.edition]
            # The first test needs no agreement between clocks.
            if signed == self._begun or signed.signed_at <= retired_at:
                return replace(self.latest, sealing_key=key)
        return self.latest
