"""The SuperNode's connection to the SuperLink, without the part that fetches and runs bundles.

This is the site's only module that uses private parts of Flower.
"""

import ssl
import uuid
from datetime import UTC, datetime

import httpx
from flwr.app import Message
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import (
    ActivateNodeRequest,
    DeactivateNodeRequest,
    PullMessagesRequest,
    PushMessagesRequest,
)
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import ObjectTree
from flwr.proto.node_pb2 import Node
from flwr.supercore.primitives.asymmetric import bytes_to_private_key, public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from camdot.common.deployment.kit import Consortium, Identity
from camdot.common.deployment.wire import (
    HEARTBEAT_SECONDS,
    HOLD_SECONDS,
    INSTANCE_HEADER,
    MOST_MESSAGE_BYTES,
    RELEASE,
    RELEASE_HEADER,
)
from camdot.common.errors import DeploymentError
from camdot.common.http import http_client


class _Fleet(FleetHttpClient):
    """Flower's own HTTP client follows redirects, which could lead into the site's network, and
    takes a proxy from the environment even for loopback."""

    def __init__(self, url: str, signer: NodeAuthHttpInterceptor, client: httpx.Client) -> None:
        self._base_url, self._interceptors, self._client = url, (signer,), client
        self._retry_invoker = None


class Connection:
    """Each call is one HTTPS request, and raises an `httpx.HTTPError` if that fails.

    `instance` tells a running client from one on a copy of its kit.
    """

    def __init__(self, identity: Identity, consortium: Consortium, instance: str = "") -> None:
        self.address = consortium.address
        self.expires: datetime | None = None
        self._node = Node()
        key = bytes_to_private_key(identity.node_key.encode())
        self._public_key = public_key_to_bytes(key.public_key())
        trust = ssl.create_default_context(cadata=consortium.authority)
        signer = NodeAuthHttpInterceptor(key, key.public_key())
        client = http_client(
            verify=trust,
            # A write timeout would span a whole shard, however slow the line.
            timeout=httpx.Timeout(2 * HOLD_SECONDS, connect=10, write=None),
            headers={RELEASE_HEADER: RELEASE, INSTANCE_HEADER: instance},
            event_hooks={"response": [self._note_expiry]},
            trust_env=not self.address.is_loopback,
        )
        self._fleet = _Fleet(f"https://{self.address}", signer, client)

    @property
    def node_id(self) -> int:
        return self._node.node_id

    def join(self) -> None:
        request = ActivateNodeRequest(
            public_key=self._public_key, heartbeat_interval=HEARTBEAT_SECONDS
        )
        self._node = Node(node_id=self._fleet.ActivateNode(request).node_id)

    def leave(self) -> None:
        self._fleet._client.timeout = httpx.Timeout(2)
        self._fleet.DeactivateNode(DeactivateNodeRequest(node_id=self.node_id))

    def beat(self) -> None:
        self._fleet.SendNodeHeartbeat(
            SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=HEARTBEAT_SECONDS)
        )

    def knock(self) -> None:
        """Learn whether the server would let this site in, and disturb no running client."""
        try:
            self._fleet.SendNodeHeartbeat(SendNodeHeartbeatRequest(node=Node()))
        except httpx.HTTPStatusError as error:
            # The heartbeat names no node. Only an admitted site gets far enough to be told so.
            if error.response.status_code != httpx.codes.FORBIDDEN:
                raise

    def receive(self) -> list[Message]:
        response = self._fleet.PullMessages(PullMessagesRequest(node=self._node))
        return [message_from_proto(message) for message in response.messages_list]

    def send(self, reply: Message) -> None:
        proto = message_to_proto(reply)
        proto.metadata.message_id = uuid.uuid4().hex * 2
        if (size := proto.ByteSize()) > MOST_MESSAGE_BYTES:
            raise DeploymentError(
                f"a reply of {size:,} bytes is over the limit of {MOST_MESSAGE_BYTES:,}"
            )
        tree = ObjectTree(object_id=proto.metadata.message_id)
        self._fleet.PushMessages(
            PushMessagesRequest(node=self._node, messages_list=[proto], message_object_trees=[tree])
        )

    def _note_expiry(self, response: httpx.Response) -> None:
        tls = response.extensions["network_stream"].get_extra_info("ssl_object")
        seconds = ssl.cert_time_to_seconds(tls.getpeercert()["notAfter"])
        self.expires = datetime.fromtimestamp(seconds, UTC)
