"""The part in a study of a source with a privacy budget: class names, then one noisy release."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from camdot.client.data.dataset import Dataset
from camdot.client.features.frame import Frame
from camdot.client.features.profile import describe_privately
from camdot.client.features.schema import class_numbers
from camdot.client.features.space import Space
from camdot.client.privacy.contribution import without_paths
from camdot.client.privacy.measuring import measure
from camdot.client.privacy.noise import Noise
from camdot.client.privacy.release import Draft, Release
from camdot.client.privacy.sealed import Form, Offer
from camdot.common.models.moments import Moments
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal
from camdot.common.protocol.limits import MAX_CLASSES, MAX_COMPONENTS
from camdot.common.protocol.records import Record


class Classes(Record):
    # By name: noisy counts.
    counts: dict[str, int]


@dataclass(frozen=True)
class PrivateSourceRole:
    """No reply or refusal depends on the rows, except through `Noise`."""

    study: messages.Study
    dataset: Dataset
    release: Release

    def answer(self, request: messages.StudyRequest) -> Draft:
        if self.dataset.labels is None:
            raise Refusal(Fault.UNLABELLED, "it has no labels; name the column with --label")
        match request:
            case messages.Describe():
                return Draft(messages.Described, profile=self._offer())
            case messages.Measure():
                return Draft(messages.Measured, moments=self._measure(request))
            case messages.Advise():
                moments = self.release.ledger.recall(self.study, Moments)
                return Draft(messages.Advised, experts=moments)
        raise Refusal(Fault.POLICY, "its policy lets only a noisy release leave")

    @property
    def _noise(self) -> Noise:
        budget = self.release.ledger.budget(self.release.policy)
        return Noise(budget.epsilon, budget.delta)

    def _classes(self) -> dict[str, int]:
        def draw() -> Classes:
            counts = Counter(np.asarray(self.dataset.labels))
            del counts[""]
            return Classes(counts=self._noise.common(counts))

        policy = self.release.policy
        counts = self.release.ledger.answer(self.study, policy, Classes, b"", draw).counts
        if len(counts) > MAX_CLASSES:
            detail = f"its labels take over {MAX_CLASSES:,} values, so they are not classes"
            raise Refusal(Fault.UNREADABLE, f"{detail}. Check --label")
        counts = {name: n for name, n in counts.items() if n >= policy.least_class_size}
        if (n_rows := sum(counts.values())) < policy.least_rows > 1:
            detail = (
                f"it offers about {n_rows:,} rows, and its policy asks for {policy.least_rows:,}"
            )
            raise Refusal(Fault.POLICY, detail)
        return counts

    def _offer(self) -> Offer:
        policy = self.release.policy
        profile = describe_privately(without_paths(self.dataset), self._classes())
        budget = self.release.ledger.budget(policy)
        return Offer(
            profile=profile,
            form=Form(means_of=1, unlabelled=0, held_back=0, budget=budget),
            sends_experts=policy.sends_experts,
            most_components=policy.most_components or MAX_COMPONENTS,
        )

    def _measure(self, request: messages.Measure) -> Moments:
        study, policy, keyring = self.study, self.release.policy, self.release.keyring
        space = keyring.unseal(request.space, Space, study, study.target)
        frame = keyring.unseal(request.frame, Frame, study, study.target)
        if len(frame.centre) > (policy.most_components or MAX_COMPONENTS):
            raise Refusal(Fault.POLICY, "the frame has more components than its policy allows")
        if len(space.encoding.columns.classes) > MAX_CLASSES:
            raise Refusal(Fault.MALFORMED, f"the study has over {MAX_CLASSES:,} classes")
        named, labels = tuple(self._classes()), np.asarray(self.dataset.labels)

        def draw() -> Moments:
            is_offered = labels != ""
            if policy.least_class_size > 1:
                is_offered &= class_numbers(labels, named) >= 0
            classes = space.encoding.columns.class_numbers(labels)
            return measure(self.dataset, classes, is_offered, space, frame, self._noise)

        question = space.to_bytes() + frame.to_bytes()
        moments = self.release.ledger.answer(study, policy, Moments, question, draw)
        return moments.leading(frame.n_components)
