"""What a source and a target have in common."""

from dataclasses import dataclass
from typing import TypeVar

from camdot.client.features.space import Space
from camdot.client.privacy.contribution import Contribution
from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.release import Draft
from camdot.client.privacy.uploads import shard_fields
from camdot.common.protocol import messages
from camdot.common.protocol.records import Record

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Role:
    """One site's side of one study. It drafts replies, and sends none."""

    study: messages.Study
    own: Contribution
    keyring: Keyring
    policy: Policy

    def upload(self, request: messages.Upload) -> Draft:
        assert request.space is not None
        space = self.from_target(request.space, Space)
        return Draft(messages.Shard, **shard_fields(self.own, space, request, self.keyring.name))

    def from_target(self, blob: bytes, record_type: type[R]) -> R:
        return self.keyring.unseal(blob, record_type, self.study, self.study.target)
