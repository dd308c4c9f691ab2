"""A real server, met by sites that the tests play themselves."""

import re
import shutil
import socket
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import httpx
import pytest
from deployment.marked import write_tables
from flwr.app import Message
from flwr.common.serde import message_to_proto
from flwr.proto.fleet_pb2 import PullMessagesRequest, PushMessagesRequest
from flwr.proto.message_pb2 import ObjectTree, PullObjectRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES
from grpc_health.v1 import health_pb2, health_pb2_grpc

from camdot.cli import main
from camdot.client.node import supernode, watching
from camdot.client.node.diagnosis import check_connection
from camdot.client.node.resident import keyring_of
from camdot.client.provisioning import provision
from camdot.common.deployment.kit import Address, Consortium, Identity, Status
from camdot.common.deployment.wire import MOST_MESSAGE_BYTES
from camdot.common.errors import DeploymentError
from camdot.common.protocol import messages
from camdot.common.protocol.envelope import Envelope
from camdot.common.settings import StudySettings
from camdot.simulations.runtime.consortium import LocalConsortium
from camdot.simulations.runtime.processes import free_port, wait_until

NODE_ENDPOINTS = {
    f"/v1/fleet/{name}"
    for name in (
        "activate-node",
        "deactivate-node",
        "send-node-heartbeat",
        "pull-messages",
        "push-messages",
    )
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    names = ("A", "B", "revoked")
    with LocalConsortium(tmp_path_factory.mktemp("server"), dict.fromkeys(names)) as consortium:
        consortium.start_server()
        wait_until(lambda: "Serving" in consortium.log("server"), "the server")
        yield consortium


def connect(server, name):
    kit = server.kits / name
    connection = supernode.Connection(Identity.read(kit), Consortium.read(kit))
    connection.join()
    return connection


def trust(server):
    return ssl.create_default_context(cadata=Consortium.read(server.kits / "A").authority)


def status_of(call, *arguments, **options):
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        call(*arguments, **options)
    return refusal.value.response.status_code


def post(connection, path, request):
    return connection._fleet._unary_unary(
        path=path, rpc_method="", request=request, response_type=Node
    )


def reply_to(poll, *studies):
    pending = Envelope.of(messages.Pending(studies=studies), Envelope.inside(poll).nonce)
    return Message(pending.content(), reply_to=poll)


def board(server):
    return Status.read(server.kits / "server").board


def diagnosis(kit, capsys):
    assert main(["status", str(kit)]) == 1
    return capsys.readouterr().err


def copy_with(server, tmp_path, **changes):
    shutil.copytree(server.kits / "A", tmp_path / "A")
    Consortium.read(tmp_path / "A").model_copy(update=changes).write(tmp_path / "A")
    return tmp_path / "A"


def is_accepted(kit):
    try:
        return check_connection(Identity.read(kit), Consortium.read(kit))
    except DeploymentError:
        return None


def test_the_rest_of_flowers_api_is_not_there_even_for_a_site(server):
    site = connect(server, "A")
    closed = {path for _, path in PROTOBUF_REQUEST_TYPES} - NODE_ENDPOINTS
    assert {"/v1/control/start-run", "/v1/fleet/get-fab", "/v1/runtime/push-messages"} <= closed
    assert {status_of(post, site, path, Node()) for path in closed} == {404}


def test_a_stranger_gets_nothing(server):
    with httpx.Client(base_url=f"https://127.0.0.1:{server.port}", verify=trust(server)) as web:
        assert web.post("/v1/control/start-run").status_code == 404
        assert web.post("/v1/fleet/%2e%2e/control/start-run").status_code == 404
        assert web.get("/docs").status_code == 404
        assert {web.post(path).status_code for path in NODE_ENDPOINTS} == {401}


def test_a_sites_public_key_is_not_enough(server):
    a, b = connect(server, "A"), connect(server, "B")
    b._fleet._interceptors[0]._public_key_bytes = a._public_key
    b._node = a._node
    assert status_of(b.beat) == 401


def test_a_site_cannot_fetch_what_is_meant_for_another(server):
    a, b = connect(server, "A"), connect(server, "B")
    assert status_of(b._fleet.PullMessages, PullMessagesRequest(node=a._node)) == 403
    (for_a,) = a.receive()
    part = PullObjectRequest(node=b._node, object_id=for_a.metadata.message_id)
    assert status_of(b._fleet.PullObject, part) == 404
    assert for_a.metadata.dst_node_id == a.node_id


def test_a_site_cannot_answer_or_instruct_another(server):
    a, b = connect(server, "A"), connect(server, "B")
    (poll,) = a.receive()
    assert status_of(b.send, reply_to(poll)) == 403
    instruction = PushMessagesRequest(
        node=b._node, messages_list=[message_to_proto(poll)], message_object_trees=[ObjectTree()]
    )
    assert status_of(b._fleet.PushMessages, instruction) == 403


def test_a_site_cannot_request_as_another(server):
    kit = server.kits / "B"
    keyring = keyring_of(Identity.read(kit), Consortium.read(kit))
    own, forged = (
        keyring.sign(
            messages.Study(id=digit * 32, target=name, settings=StudySettings(), wait_for=9)
        )
        for digit, name in (("1", "B"), ("2", "A"))
    )
    b = connect(server, "B")

    def offered():
        for poll in b.receive():
            b.send(reply_to(poll, forged, own))
        return board(server).studies

    wait_until(offered, "the request to be queued")
    assert [entry.target for entry in board(server).studies] == ["B"]


def test_a_request_past_the_size_limit_is_refused_before_its_body(server):
    site, headers = connect(server, "A"), {}
    site._fleet._client.event_hooks["request"] = [lambda request: headers.update(request.headers)]
    site.beat()
    for path, size in (("push-messages", 2 * MOST_MESSAGE_BYTES), ("pull-messages", 5000)):
        lines = "".join(f"{k}: {v}\r\n" for k, v in (headers | {"content-length": size}).items())
        plain = socket.create_connection(("127.0.0.1", server.port))
        with trust(server).wrap_socket(plain, server_hostname="127.0.0.1") as line:
            line.sendall(f"POST /v1/fleet/{path} HTTP/1.1\r\n{lines}\r\n".encode())
            assert line.recv(12) == b"HTTP/1.1 413"


def test_a_flood_from_strangers_is_throttled_and_sites_are_still_served(server):
    with httpx.Client(base_url=f"https://127.0.0.1:{server.port}", verify=trust(server)) as web:
        assert 429 in (web.post("/").status_code for _ in range(2000))
        assert connect(server, "A").node_id
    # The allowance refills, for the tests that follow.
    time.sleep(2)


def test_a_connection_that_never_says_who_it_is_gets_dropped(server):
    plain = socket.create_connection(("127.0.0.1", server.port), timeout=120)
    with trust(server).wrap_socket(plain, server_hostname="127.0.0.1") as line:
        line.sendall(b"POST /v1/fleet/pull-mess")
        with suppress(ConnectionResetError):
            assert line.recv(1) == b""


def test_the_health_service_answers_on_loopback(server):
    port = Status.read(server.kits / "server").health_port
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_a_second_server_on_the_kit_is_refused(server):
    server.launch("second", *server.running["server"].args)
    assert server.finish("second") == 1
    assert "already running" in server.log("second")


def test_status_and_request_say_when_no_client_runs(server, capsys, monkeypatch, tmp_path):
    assert "no client is running" in diagnosis(server.kits / "A", capsys)
    monkeypatch.setattr(watching.await_client, "__defaults__", (0,))
    assert main(["request", str(server.kits / "A"), "--out", str(tmp_path)]) == 1
    assert "no client is running" in capsys.readouterr().err


def test_status_names_a_port_where_nothing_listens(server, tmp_path, capsys):
    kit = copy_with(server, tmp_path, address=Address(host="127.0.0.1", port=free_port()))
    assert "wrong address, or the server is down" in diagnosis(kit, capsys)


def test_status_names_a_port_with_another_service(server, tmp_path, capsys):
    class Plain(BaseHTTPRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with HTTPServer(("127.0.0.1", 0), Plain) as other:
        threading.Thread(target=other.handle_request).start()
        kit = copy_with(server, tmp_path, address=Address(host="127.0.0.1", port=other.server_port))
        assert re.search("wrong address.*does not speak TLS", diagnosis(kit, capsys))


def test_status_names_a_host_that_the_certificate_is_not_for(server, tmp_path, capsys):
    kit = copy_with(server, tmp_path, address=Address(host="localhost", port=server.port))
    assert "certificate is not for localhost" in diagnosis(kit, capsys)


def test_status_names_an_untrusted_certificate(server, tmp_path, capsys):
    provision.create(tmp_path, ["A", "B"], "127.0.0.1", server.port, days=1)
    assert "untrusted certificate" in diagnosis(tmp_path / "A", capsys)


def test_status_names_an_unregistered_key(server, tmp_path, capsys):
    provision.create(tmp_path, ["A", "B"], "127.0.0.1", server.port, days=1)
    Consortium.read(server.kits / "A").write(tmp_path / "A")
    assert "unregistered key" in diagnosis(tmp_path / "A", capsys)


@pytest.mark.parametrize("release", ["0.1.0", "99.0.0"])
def test_status_names_a_version_mismatch(server, capsys, monkeypatch, release):
    monkeypatch.setattr(supernode, "RELEASE", release)
    assert "version mismatch" in diagnosis(server.kits / "A", capsys)


def test_status_names_a_wrong_clock(server, capsys, monkeypatch):
    class Ahead(datetime):
        @classmethod
        def now(cls, tz=UTC):
            return datetime.now(tz) + timedelta(hours=1)

    monkeypatch.setattr("flwr.supernode.node_auth_http_interceptor.now", Ahead.now)
    monkeypatch.setattr("camdot.client.node.diagnosis.datetime", Ahead)
    assert "wrong clock" in diagnosis(server.kits / "A", capsys)


def test_a_revoked_site_is_refused_and_its_client_stops(server, capsys, tmp_path):
    kit, site = server.kits / "revoked", connect(server, "revoked")
    provision.revoke(server.kits, ["revoked"])
    wait_until(lambda: "revoked" not in board(server).sites, "the revocation")
    assert status_of(site.receive) == 401
    assert "unregistered key" in diagnosis(kit, capsys)
    server.sites["revoked"] = tmp_path / "rows.csv"
    server.sites["revoked"].write_text("a,b\n1,2\n3,4\n")
    server.start_site("revoked")
    assert server.finish("revoked") == 1
    assert "error: unregistered key" in server.log("revoked")


def test_a_certificate_warns_expires_and_is_renewed_with_no_restart(server, capsys):
    kit = server.kits / "A"
    provision.renew(server.kits, None, None, days=5)
    wait_until(lambda: "certificate expires on" in server.log("server"), "the warning")
    main(["status", str(kit)])
    assert "Warning: the server's certificate expires on" in capsys.readouterr().out

    authority = provision.Register.read(server.kits / "custodian").authority
    expired = authority.issue("127.0.0.1", datetime.now(UTC) - timedelta(days=1))
    (server.kits / "server/tls.pem").write_text(expired)
    wait_until(lambda: not is_accepted(kit), "the expired certificate")
    assert "expired certificate" in diagnosis(kit, capsys)

    provision.renew(server.kits, None, None, days=365)
    wait_until(lambda: is_accepted(kit), "the new certificate")


def test_a_request_gives_up_on_a_server_that_never_had_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(watching._PATIENCE_SECONDS, "unreachable", 0)
    with LocalConsortium(tmp_path, write_tables(tmp_path, "AB")) as consortium:
        consortium.start_site("A")
        wait_until(lambda: "Trying again" in consortium.log("A"), "the client")
        assert main(["request", str(tmp_path / "kits/A"), "--out", str(tmp_path / "out")]) == 1
    assert "error: wrong address, or the server is down" in capsys.readouterr().err
    assert not list((tmp_path / "kits/A/state/orders").iterdir())
