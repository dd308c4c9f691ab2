"""The SuperLink's store, seen from inside the server's process."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from flwr.app import Message

from camdot.client.node.supernode import Connection
from camdot.client.provisioning import provision
from camdot.common.deployment.kit import Admissions, Consortium, Identity
from camdot.common.protocol import messages
from camdot.common.protocol.envelope import Envelope
from camdot.common.protocol.faults import Fault
from camdot.server.federation.link import Link
from camdot.server.service import gateway
from camdot.server.service.gateway import Gateway
from camdot.server.service.listener import Certificate, bind, serve_sites
from camdot.server.service.superlink import SuperLink
from camdot.simulations.runtime.processes import free_port

REPLY = messages.Summarised(summary=b"rows" * 1000)


@pytest.fixture
def joined(tmp_path):
    provision.create(tmp_path, ["A", "B"], "127.0.0.1", free_port(), days=1)
    admissions, superlink = Admissions.read(tmp_path / "server"), SuperLink()
    superlink.admit(admissions.node_keys)
    listening = bind(admissions.address, None, None)
    serve_sites(Gateway(superlink), listening, Certificate(tmp_path / "server/tls.pem"))
    site = Connection(Identity.read(tmp_path / "A"), Consortium.read(tmp_path / "A"))
    site.join()
    return superlink, site


def ask(superlink, deadline):
    link = Link(superlink.grid, deadline)
    return ThreadPoolExecutor().submit(dict, link.ask({"A": messages.Poll()}, type(REPLY)))


def answer(site, request):
    envelope = Envelope.of(REPLY, Envelope.inside(request).nonce)
    site.send(Message(envelope.content(), reply_to=request))


def held(superlink):
    state = superlink.grid.state
    return state.num_message_ins(), state.num_message_res(), len(state.object_store)


def test_nothing_stays_in_the_store_once_a_reply_is_read(joined):
    superlink, site = joined
    replies = ask(superlink, deadline=60)
    (request,) = site.receive()
    assert held(superlink) == (1, 0, 0)
    answer(site, request)
    assert replies.result() == {"A": REPLY}
    assert held(superlink) == (0, 0, 0)


def test_a_late_reply_is_not_stored(joined):
    superlink, site = joined
    replies = ask(superlink, deadline=3)
    (request,) = site.receive()
    assert replies.result() == {"A": Fault.SILENT}
    request.metadata.ttl = 60
    answer(site, request)
    assert held(superlink) == (0, 0, 0)


def test_a_site_that_is_revoked_in_mid_study_is_left_out(joined):
    superlink, _ = joined
    link = Link(superlink.grid)
    superlink.admit({})
    assert dict(link.ask({"A": messages.Poll()}, messages.Pending)) == {"A": Fault.SILENT}


def test_a_site_past_its_rate_is_throttled_and_no_other_is(joined, tmp_path, monkeypatch):
    other, clock = joined[1], SimpleNamespace(monotonic=lambda: 1e9)
    monkeypatch.setattr(gateway, "time", clock)
    monkeypatch.setattr(gateway, "_SITE_REQUESTS_PER_SECOND", 2)
    busy = Connection(Identity.read(tmp_path / "B"), Consortium.read(tmp_path / "B"))

    def served_before_a_refusal():
        for served in range(20):
            try:
                busy.knock()
            except httpx.HTTPStatusError as refusal:
                return served, refusal.response.status_code

    assert served_before_a_refusal() == (10, 429)
    other.beat()
    clock.monotonic = lambda: 1e9 + 1
    assert served_before_a_refusal() == (2, 429)
