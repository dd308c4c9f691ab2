"""The sealed exchange in which a target and its sources agree the encoding and the space."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from pydantic import PositiveInt

from camdot.client import source, target
from camdot.client.agreement import check_match
from camdot.client.dataset import Dataset
from camdot.client.encoding import Encoding
from camdot.client.keyring import Keyring
from camdot.client.pca import Summary
from camdot.client.profile import Profile, describe
from camdot.client.space import component_count
from camdot.common import messages
from camdot.common.errors import CamdotError
from camdot.common.faults import Fault, Refusal, fault_of
from camdot.common.messages import Study
from camdot.common.records import Record

R = TypeVar("R", bound=Record)


class Offer(Record):
    profile: Profile
    most_components: PositiveInt | None


class Terms(Record):
    encoding: Encoding
    # The lowest limit that any site's policy sets.
    most_components: PositiveInt | None


@dataclass(frozen=True)
class Negotiation:
    """One site's side of one study. `most_components` is its own policy's limit."""

    study: Study
    keyring: Keyring
    most_components: int | None
    on_error: Callable[[str, Exception], None]

    def describe(self, dataset: Dataset) -> messages.Described:
        profile = describe(dataset, as_source=True)
        offer = Offer(profile=profile, most_components=self.most_components)
        return messages.Described(profile=self._seal(offer))

    def agree_encoding(self, request: messages.AgreeEncoding, dataset: Dataset) -> Record:
        own = describe(dataset, as_source=False)
        offers, refused = self._from_sources(
            request.profiles, Offer, lambda offer: check_match(offer.profile, own)
        )
        profiles = {name: offer.profile for name, offer in offers.items()}
        encoding, notes = target.agree_encoding(self.study.target, own, profiles, refused)
        limits = {name: offer.most_components for name, offer in offers.items()}
        limits[self.keyring.name] = self.most_components
        most, name = min(((n, name) for name, n in limits.items() if n), default=(None, ""))
        if most is not None and most < component_count(len(encoding.scaling.columns)):
            warning = f"the policy of site {name!r} limits the study to {most} components"
            notes = notes.model_copy(update={"warnings": (*notes.warnings, warning)})
        return messages.EncodingAgreed(
            encoding=self._seal(Terms(encoding=encoding, most_components=most)),
            notes=self._seal(notes),
            n_classes=len(encoding.columns.classes),
            refused={name: fault_of(error) for name, error in refused.items()},
        )

    def summarise(self, request: messages.Summarise, dataset: Dataset) -> Record:
        summary = source.summarise_site(dataset, self.from_target(request.encoding, Terms).encoding)
        return messages.Summarised(summary=self._seal(summary.within(self.most_components)))

    def agree_space(self, request: messages.AgreeSpace, dataset: Dataset) -> Record:
        terms = self.from_target(request.encoding, Terms)
        summaries, refused = self._from_sources(
            request.summaries, Summary, lambda one: target.check_summary(one, terms.encoding)
        )
        space = target.agree_space(dataset, terms.encoding, summaries)
        space = space.model_copy(update={"basis": space.basis[:, : terms.most_components]})
        return messages.SpaceAgreed(
            space=self._seal(space),
            n_components=space.basis.shape[1],
            refused={name: fault_of(error) for name, error in refused.items()},
        )

    def from_target(self, blob: bytes, record_type: type[R]) -> R:
        return self.keyring.unseal(blob, record_type, self.study, self.study.target)

    def _seal(self, record: Record) -> bytes:
        return self.keyring.seal(record, self.study)

    def _from_sources(
        self, blobs: Mapping[str, bytes], record_type: type[R], check: Callable[[R], None]
    ) -> tuple[dict[str, R], dict[str, CamdotError]]:
        records, refused = {}, {}
        for name in sorted(blobs):
            try:
                record = self.keyring.unseal(blobs[name], record_type, self.study, name)
                check(record)
                records[name] = record
            except CamdotError as error:
                self.on_error(name, error)
                refused[name] = error
        if not records:
            causes = "; ".join(f"site {name!r}: {error}" for name, error in refused.items())
            raise Refusal(Fault.MISMATCH, f"no source can be used: {causes}")
        return records, refused
