"""The one step through which everything leaves a site: policy, then sealing, then the record."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from camdot.client.experts.fitting import Experts
from camdot.client.features.pca import Summary
from camdot.client.privacy.contribution import Contribution
from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.ledger import Budget, Ledger
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.sealed import Offer
from camdot.common.models.moments import Moments
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MAX_COMPONENTS, rows_per_shard
from camdot.common.protocol.records import Record


class Draft:
    """A message that has yet to be released. Records in place of blobs will be sealed."""

    def __init__(self, kind: type[Record], **fields: Any) -> None:
        self.kind, self.fields = kind, fields


class Departure(NamedTuple):
    study: messages.Study
    # Exactly what the server gets, and what other sites can read in it.
    message: Record
    sealed: list[Record]
    means_of: int | None = None
    budget: Budget | None = None


@dataclass
class Release:
    """`on_departure` hears of each message first. If it raises, the message does not leave."""

    keyring: Keyring
    policy: Policy
    on_departure: Callable[[Departure], None]
    ledger: Ledger = field(default_factory=Ledger)

    def is_private(self, study: messages.Study) -> bool:
        return self.policy.is_private and study.target != self.keyring.name

    def check_role(self, study: messages.Study) -> None:
        if study.target == self.keyring.name:
            if "target" not in self.policy.roles:
                why = (
                    ". Its epsilon does not cover what a target sends; to allow that, write roles "
                    '= ["source", "target"]'
                ) * self.policy.is_private
                detail = f"this site's policy does not list the role 'target'{why}"
                raise Refusal(Fault.POLICY, detail)
        elif not self.policy.serves(study.target):
            raise Refusal(Fault.POLICY, f"its policy does not serve {study.target!r}")

    def request(self, study: messages.Study) -> None:
        """Clear a study that this site asks for. Each poll then gets it, freshly signed."""
        self.check_role(study)
        self.on_departure(Departure(study, study, []))

    def send(self, study: messages.Study, draft: Draft, own: Contribution | None = None) -> Record:
        """`own` is what the draft was computed from."""
        if draft.kind is not messages.Failure:
            self.check_role(study)
        records = {
            name: value
            for name, value in draft.fields.items()
            if isinstance(value, Record)
            and draft.kind.model_fields[name].annotation is not type(value)
        }
        blobs = {name: self.keyring.seal(record, study) for name, record in records.items()}
        message = draft.kind(**draft.fields | blobs)
        budget = self.ledger.budget(self.policy) if self.is_private(study) else None
        for record in (message, *records.values()):
            if breach := self._breach(record, own):
                raise Refusal(Fault.POLICY, breach)
            if budget and not _is_covered(record):
                raise Refusal(Fault.POLICY, "its policy lets only a noisy release leave")
        means_of = own.means_of if own else None
        self.on_departure(Departure(study, message, list(records.values()), means_of, budget))
        return message

    def _breach(self, record: Record, own: Contribution | None) -> str | None:
        most = self.policy.most_components or MAX_COMPONENTS
        if isinstance(record, Experts | Moments) and not self.policy.sends_experts:
            return "its policy withholds its experts"
        if isinstance(record, Summary) and len(record.components) > most:
            return f"its summary has more than the {most} components that its policy allows"
        if not isinstance(record, messages.Shard):
            return None
        count, width = record.rows.shape
        if (
            own is None
            or (1 if record.sizes is None else record.sizes.min(initial=own.means_of))
            < own.means_of
        ):
            return "its rows may leave only in groups"
        if width > own.most_components:
            return f"the space has {width} components, and its policy allows {own.most_components}"
        return "the server asked for an oversized shard" if count > rows_per_shard(width) else None


def _is_covered(record: Record) -> bool:
    """Whether a private source may send this kind of record."""
    if isinstance(record, Offer):
        return record.profile.is_private
    wrappers = messages.Described, messages.Advised, messages.Done, messages.Failure
    return isinstance(record, (Moments, messages.Measured, *wrappers))
