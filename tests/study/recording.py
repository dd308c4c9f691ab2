"""`camdot.simulate` over a Grid that keeps every message."""

from typing import NamedTuple

import pytest
from flwr.common.serde import message_to_proto

import camdot
from camdot.client.experts.fitting import Experts, expert_inputs
from camdot.client.features.pca import Summary
from camdot.client.privacy.keyring import generate_keyrings
from camdot.client.privacy.sealed import Offer, Terms
from camdot.common.protocol import messages
from camdot.common.protocol.envelope import Envelope
from camdot.simulations.runtime.grid import InProcessGrid


class Exchange(NamedTuple):
    site: str
    request: object
    reply: object
    # The whole Flower message that the server received.
    received: bytes


class RecordingGrid(InProcessGrid):
    def __init__(self, client_app, sites):
        def answer(message, context):
            reply = client_app(message, context)
            wire = message_to_proto(reply).SerializeToString()
            site = context.node_config["site"]
            self.exchanges.append(Exchange(site, opened(message), opened(reply), wire))
            return reply

        super().__init__(answer, sites)
        self.exchanges = []


def opened(message):
    envelope = Envelope.inside(message)
    return getattr(messages, envelope.kind).from_bytes(envelope.payload)


class Recording:
    """A study, what passed in it, and the sites' keys to look inside what was sealed."""

    def __init__(self, sites, target="t", grid=RecordingGrid, **options):
        def keep_grid(*arguments):
            self.grid = grid(*arguments)
            return self.grid

        def keep_keys(names):
            self.keyrings = generate_keyrings(names)
            return self.keyrings

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("camdot.simulations.runtime.grid.InProcessGrid", keep_grid)
            patch.setattr("camdot.api.generate_keyrings", keep_keys)
            # So that the exchanges are always in the same order.
            patch.setattr("camdot.simulations.runtime.grid._WORKERS", 1)
            self.result = camdot.simulate(sites, target, **options)

    def of(self, site, reply_type):
        return [e for e in self.grid.exchanges if e.site == site and type(e.reply) is reply_type]

    def received(self):
        return b"".join(exchange.received for exchange in self.grid.exchanges)

    def shards(self, site):
        return [exchange.reply for exchange in self.of(site, messages.Shard)]

    def offer(self, site):
        return self._unseal(site, messages.Described, "profile", Offer)

    def profile(self, site):
        return self.offer(site).profile

    def experts(self, site):
        return self._unseal(site, messages.Advised, "experts", Experts)

    def expert_inputs(self, dataset):
        encoding = self.encoding()
        return expert_inputs(encoding, encoding.columns.arrange(dataset, slice(None)))

    def summary(self, site):
        return self._unseal(site, messages.Summarised, "summary", Summary)

    def encoding(self):
        target = self.result.study.target
        return self._unseal(target, messages.EncodingAgreed, "encoding", Terms).encoding

    def _unseal(self, site, reply_type, field, record_type):
        blob = getattr(self.of(site, reply_type)[0].reply, field)
        return self.keyrings[site].unseal(blob, record_type, self.result.study, site)
