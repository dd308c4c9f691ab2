"""A source's part in a study: it describes its columns, summarises its rows, and uploads."""

from camdot.client.features.profile import describe
from camdot.client.privacy.release import Draft
from camdot.client.privacy.sealed import Offer, Terms
from camdot.client.roles.role import Role
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal


class SourceRole(Role):
    def answer(self, request: messages.StudyRequest) -> Draft:
        match request:
            case messages.Describe():
                profile = describe(self.dataset, as_source=True)
                offer = Offer(profile=profile, most_components=self.policy.most_components)
                return Draft(messages.Described, profile=offer)
            case messages.Summarise():
                encoding = self.from_target(request.encoding, Terms).encoding
                return Draft(messages.Summarised, summary=self.summary(encoding))
            case messages.Upload():
                return self.upload(request)
        raise Refusal(Fault.UNTRUSTED, "the server asked a source for the target's part")
