"""What a source and a target have in common."""

from dataclasses import dataclass
from typing import TypeVar

from camdot.client.data.dataset import Dataset
from camdot.client.features.encoding import Encoding
from camdot.client.features.pca import Summary, summarise
from camdot.client.features.profile import sample_rows
from camdot.client.features.space import Space
from camdot.client.privacy.keyring import Keyring
from camdot.client.privacy.policy import Policy
from camdot.client.privacy.release import Draft
from camdot.client.privacy.uploads import reduce_rows
from camdot.common.protocol import messages
from camdot.common.protocol.records import Record

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Role:
    """One site's side of one study. It drafts replies, and sends none."""

    study: messages.Study
    dataset: Dataset
    keyring: Keyring
    policy: Policy

    def upload(self, request: messages.Upload) -> Draft:
        space, stretch = self.from_target(request.space, Space), slice(request.start, request.stop)
        site, means_of = self.keyring.name, self.policy.means_of
        fields = reduce_rows(self.dataset, space, self.study, site, means_of, stretch)
        return Draft(messages.Shard, **fields)

    def summary(self, encoding: Encoding) -> Summary:
        dataset, rows, classes = self.dataset, sample_rows(self.dataset), None
        # The space must not depend on the target's labels.
        is_source = self.keyring.name != self.study.target
        if is_source and dataset.labels is not None and encoding.scaling.levels.any():
            classes = encoding.columns.class_numbers(dataset.labels[rows])
        sample = encoding.encode_for_summary(dataset, rows)
        return summarise(sample, dataset.n_rows, encoding.summary_components, classes)

    def from_target(self, blob: bytes, record_type: type[R]) -> R:
        return self.keyring.unseal(blob, record_type, self.study, self.study.target)
