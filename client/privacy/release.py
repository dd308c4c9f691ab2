"""The one step through which everything leaves a site: policy, then sealing, then the record."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from camdot.client.features.pca import Summary
from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.policy import Policy
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import rows_per_shard
from camdot.common.protocol.records import Record


class Draft:
    """A message that has yet to be released. Fields that are records will be sealed."""

    def __init__(self, kind: type[Record], **fields: Any) -> None:
        self.kind, self.fields = kind, fields


class Departure(NamedTuple):
    study: messages.Study
    # Exactly what the server gets, and what other sites can read in it.
    message: Record
    sealed: list[Record]


@dataclass
class Release:
    """`on_departure` hears of each message first. If it raises, the message does not leave."""

    keyring: Keyring
    policy: Policy
    on_departure: Callable[[Departure], None]

    def check_role(self, study: messages.Study) -> None:
        if study.target == self.keyring.name:
            if "target" not in self.policy.roles:
                raise Refusal(Fault.POLICY, "this site's policy does not list the role 'target'")
        elif not self.policy.serves(study.target):
            raise Refusal(Fault.POLICY, f"its policy does not serve {study.target!r}")

    def request(self, study: messages.Study) -> None:
        """Clear a study that this site asks for. Each poll then gets it, freshly signed."""
        self.check_role(study)
        self.on_departure(Departure(study, study, []))

    def send(self, study: messages.Study, draft: Draft) -> Record:
        if draft.kind is not messages.Failure:
            self.check_role(study)
        records = {
            name: self._within_policy(value)
            for name, value in draft.fields.items()
            if isinstance(value, Record)
        }
        blobs = {name: self.keyring.seal(record, study) for name, record in records.items()}
        message = self._within_policy(draft.kind(**draft.fields | blobs))
        self.on_departure(Departure(study, message, list(records.values())))
        return message

    def _within_policy(self, record: Record) -> Record:
        most = self.policy.most_components
        if isinstance(record, messages.Shard):
            count, width = record.rows.shape
            if width > (most or width):
                detail = f"the space has {width} components, and its policy allows {most}"
                raise Refusal(Fault.POLICY, detail)
            if count > rows_per_shard(width):
                raise Refusal(Fault.POLICY, "the server asked for an oversized shard")
        return record.within(most) if isinstance(record, Summary) else record
