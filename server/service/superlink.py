"""Flower's SuperLink, run inside the server: its Fleet API, its state and a Grid on that state.

This is the server's only module that uses private parts of Flower. The Control and Runtime APIs
are never built, so no app can be submitted. Messages travel whole and stay in memory only.
"""

import asyncio
import base64
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from types import SimpleNamespace

from fastapi import Depends, FastAPI, HTTPException, Request
from flwr.app import Context, Message, RecordDict
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID, Status
from flwr.proto.fleet_pb2 import ActivateNodeRequest, PullMessagesRequest, PushMessagesRequest
from flwr.proto.message_pb2 import ObjectTree
from flwr.server.superlink.linkstate import LinkStateFactory
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLWR_IN_MEMORY_DB_NAME,
    NOOP_FEDERATION_ID,
    TaskType,
)
from flwr.supercore.error import http_error_translator
from flwr.supercore.object_store import ObjectStoreFactory
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.supercore.protobuf.translation import ProtobufTranslationMiddleware
from flwr.supercore.run import RunStatus
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.grid import InMemoryGrid
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from flwr.superlink.routers.fleet.router import router as fleet_router
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware

from camdot.common.deployment.wire import HEARTBEAT_SECONDS, HOLD_SECONDS
from camdot.common.protocol.faults import Fault
from camdot.server.service.copies import Instances

# Where the gateway leaves the result of `SuperLink.caller`, in a request's scope.
CALLER = "caller"
_log = logging.getLogger(__name__)


class _NoObjects(InMemoryObjectStore):
    """Flower's store for the parts of messages, in which any node may read or delete."""

    def preregister(self, run_id: int, object_tree: ObjectTree) -> list[str]:
        return []

    def put(self, object_id: str, object_content: bytes) -> None:
        pass

    def get_object_tree(self, object_id: str) -> ObjectTree:
        return ObjectTree(object_id=object_id)


class _State(InMemoryLinkState):
    def __init__(self, is_in_study: Callable[[], bool]) -> None:
        super().__init__(NoOpFederationManager(), _NoObjects())
        self.is_in_study = is_in_study
        self.loop: asyncio.AbstractEventLoop | None = None
        self.mail: dict[int, asyncio.Event] = defaultdict(asyncio.Event)

    def get_run_status(self, run_ids: set[int]) -> dict[int, RunStatus]:
        # The one run lasts as long as this process, so it needs no heartbeats.
        return dict.fromkeys(run_ids, RunStatus(Status.RUNNING, "", ""))

    def start_session(self, run_id: int) -> str:
        return ""

    def store_message_and_object_tree(
        self, message: Message, object_tree: ObjectTree, session_id: str
    ) -> tuple[bool, list[str]]:
        # Flower would also take an instruction for another node from a node.
        return self.store_message_res(message) is not None, []

    def store_message_ins(self, message: Message) -> str | None:
        message_id = super().store_message_ins(message)
        self.wake(message.metadata.dst_node_id)
        return message_id

    def wake(self, node_id: int) -> None:
        """End the wait of the node's held pull."""
        if self.loop:
            self.loop.call_soon_threadsafe(self.mail[node_id].set)

    def activate_node(self, node_id: int, heartbeat_interval: float) -> bool:
        """Let a restarted site in at once, and give it again what it had not answered."""
        with self.lock:
            for message in self.unanswered(node_id):
                message.metadata.delivered_at = ""
            _log.info("Site %s has connected.", self.nodes[node_id].name)
            return self.acknowledge_node_heartbeat(node_id, heartbeat_interval)

    def deactivate_node(self, node_id: int) -> bool:
        """In a study, a site that says goodbye has as long to return as one that is killed."""
        if self.is_in_study():
            return self.acknowledge_node_heartbeat(node_id, HEARTBEAT_SECONDS)
        return self.shut_out(node_id)

    def shut_out(self, node_id: int) -> bool:
        return super().deactivate_node(node_id)

    def unanswered(self, node_id: int) -> list[Message]:
        with self.lock:
            return [
                message
                for message_id, message in self.message_ins_store.items()
                if message.metadata.dst_node_id == node_id
                and message_id not in self.message_ins_id_to_message_res_id
            ]


class _Grid(InMemoryGrid):
    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        # Flower leaves out the id of a message to a revoked node. Pulling it gives an error.
        pushed = list(messages)
        super().push_messages(pushed)
        return [message.metadata.message_id for message in pushed]


class SuperLink:
    """`fleet_api` is the sites' side, and expects a gateway in front. `grid` is the app's side."""

    def __init__(self, is_in_study: Callable[[], bool] = lambda: False) -> None:
        # Flower's log quotes what nodes send.
        logging.getLogger("flwr").disabled = True
        self._state = state = _State(is_in_study)
        self._instances: dict[int, Instances] = defaultdict(Instances)
        self._node_ids: dict[bytes, int] = {}
        factory = LinkStateFactory(
            FLWR_IN_MEMORY_DB_NAME, state.federation_manager, ObjectStoreFactory()
        )
        factory.state_instance = state
        run_id = state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        (run,) = state.get_run_info(run_ids=[run_id])
        TaskIdentity.run_id, TaskIdentity.node_id = run_id, SUPERLINK_NODE_ID
        TaskIdentity.task_id = run.primary_task_id or 0
        self.context = Context(run_id, SUPERLINK_NODE_ID, {}, RecordDict(), {})
        self.grid = _Grid(factory)
        self.grid.set_run(run)

        self.fleet_api = FastAPI(
            openapi_url=None,
            middleware=[
                Middleware(BaseHTTPMiddleware, dispatch=http_error_translator),
                Middleware(ProtobufTranslationMiddleware),
            ],
        )
        self.fleet_api.state.linkstate_factory = factory
        self.fleet_api.state.enable_supernode_auth = True
        self.fleet_api.include_router(fleet_router, dependencies=[Depends(self._screen)])

    def admit(self, node_keys: Mapping[str, str]) -> None:
        """Make these sites, given as name and public key, the only ones that can connect."""
        wanted = {key.encode(): name for name, key in node_keys.items()}
        state = self._state
        with state.lock:
            for key in self._node_ids.keys() - wanted.keys():
                node_id = self._node_ids.pop(key)
                state.delete_node(NOOP_FLWR_AID, node_id)
                del state.node_public_key_to_node_id[key]
                state.delete_messages({m.metadata.message_id for m in state.unanswered(node_id)})
                state.wake(node_id)
                _log.info("Site %s is revoked.", state.nodes[node_id].name)
            for key in wanted.keys() - self._node_ids.keys():
                self._node_ids[key] = state.create_node(
                    NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, HEARTBEAT_SECONDS, name=wanted[key]
                )

    def caller(self, headers: Mapping[str, str]) -> int | None:
        """The node that signed these headers, if it is admitted. The body is not needed."""
        with suppress(KeyError, ValueError, HTTPException):
            key = base64.b64decode(headers[FLEET_HTTP_PUBLIC_KEY_HEADER])
            node_id = self._node_ids[key]
            claim = SimpleNamespace(protobuf_request=ActivateNodeRequest(public_key=key))
            authenticate_node(SimpleNamespace(headers=headers, state=claim))  # type: ignore[arg-type]
            return node_id
        return None

    def is_alone(self, node_id: int, instance: str) -> bool:
        """Of two clients on copies of a kit, neither takes part: either may hold the wrong data."""
        if not instance:
            return True
        instances = self._instances[node_id]
        instances.hear(instance)
        if instances.are_clashing and self._state.shut_out(node_id):
            _log.warning("Site %s is shut out: %s.", self._state.nodes[node_id].name, Fault.COPIED)
            self._end_older_pull(node_id)
        return not instances.are_clashing

    def copied_sites(self) -> list[str]:
        clashing = [node for node, seen in list(self._instances.items()) if seen.are_clashing]
        return [str(self._state.nodes[node].name) for node in clashing]

    async def _screen(self, request: Request) -> None:
        """Check that a node speaks for itself only, and hold its pull until there is work."""
        caller, body = request.scope[CALLER], request.state.protobuf_request
        if isinstance(body, ActivateNodeRequest):
            named = {self._node_ids.get(body.public_key)}
        else:
            named = {body.node.node_id if hasattr(body, "node") else body.node_id}
        if isinstance(body, PushMessagesRequest):
            named |= {message.metadata.src_node_id for message in body.messages_list}
        if named != {caller}:
            raise HTTPException(HTTPStatus.FORBIDDEN)
        if isinstance(body, ActivateNodeRequest):
            self._end_older_pull(caller)
        elif isinstance(body, PullMessagesRequest):
            await self._wait_for_work(caller)

    def _end_older_pull(self, node_id: int) -> asyncio.Event:
        """A pull that is still held has lost its connection, and must not take a message."""
        self._state.loop = asyncio.get_running_loop()
        self._state.mail[node_id].set()
        self._state.mail[node_id] = mail = asyncio.Event()
        return mail

    async def _wait_for_work(self, node_id: int) -> None:
        mail = self._end_older_pull(node_id)
        if all(message.metadata.delivered_at for message in self._state.unanswered(node_id)):
            with suppress(TimeoutError):
                await asyncio.wait_for(mail.wait(), HOLD_SECONDS)
        if self._state.mail[node_id] is not mail:
            raise HTTPException(HTTPStatus.CONFLICT)
