"""A source's part in a study: it describes its columns, summarises, uploads and advises."""

from camdot.client.experts.fitting import fit_experts
from camdot.client.privacy.release import Draft
from camdot.client.privacy.sealed import Offer, Terms
from camdot.client.roles.role import Role
from camdot.common.protocol import messages
from camdot.common.protocol.faults import Fault, Refusal


class SourceRole(Role):
    def answer(self, request: messages.StudyRequest) -> Draft:
        own = self.own
        advises = own.is_table and self.policy.sends_experts and len(own.profile.classes) > 1
        match request:
            case messages.Describe():
                offer = Offer(
                    profile=own.profile,
                    form=own.form,
                    sends_experts=advises,
                    most_components=own.most_components,
                )
                return Draft(messages.Described, profile=offer)
            case messages.Summarise():
                encoding = self.from_target(request.encoding, Terms).encoding
                return Draft(messages.Summarised, summary=own.summary(encoding))
            case messages.Upload():
                return self.upload(request)
            case messages.Advise() if advises:
                encoding = self.from_target(request.encoding, Terms).encoding
                return Draft(messages.Advised, experts=fit_experts(own.dataset, encoding))
        raise Refusal(Fault.UNTRUSTED, "the server asked a source for what it has not offered")
