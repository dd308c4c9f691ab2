"""A Flower Grid whose nodes live in this process."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.message_pb2 import Message as MessageProto
from flwr.proto.node_pb2 import NodeInfo
from flwr.serverapp import Grid
from flwr.supercore.run import Run

from camdot.client.results.study_result import StudyResult
from camdot.client.roles.app import build_client_app
from camdot.client.roles.site import Site
from camdot.client.roles.target import Submission
from camdot.server.app import build_server_app

# Flower keeps the lowest ids for the server.
_FIRST_NODE_ID = 100
# Each more takes memory, and Python's lock leaves it less to do.
_WORKERS = min(os.cpu_count() or 1, 4)


class InProcessGrid(Grid):
    """Every message passes through Flower's wire format, so server and sites share no object.

    Nodes run side by side when their replies are pulled. `context.node_config["site"]` names one.
    """

    def __init__(self, client_app: ClientApp, sites: Sequence[str]) -> None:
        self._client_app = client_app
        self._sites = dict(enumerate(sites, _FIRST_NODE_ID))
        self._run = Run.create_empty(run_id=1)
        self._message_ids = map(str, count())
        self._unanswered: dict[str, Message] = {}

    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    def run(self) -> Run:
        return self._run

    def context(self, node_id: int = 0) -> Context:
        config = {"site": self._sites[node_id]} if node_id else {}
        return Context(self._run.run_id, node_id, dict(config), RecordDict(), {})

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> Iterable[int]:
        return list(self._sites)

    def get_nodes(self) -> Iterable[NodeInfo]:
        return [NodeInfo(node_id=node_id, name=name) for node_id, name in self._sites.items()]

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        pushed = {next(self._message_ids): message for message in messages}
        self._unanswered.update(pushed)
        return list(pushed)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        asked = list(message_ids)
        workers = min(len(asked), _WORKERS)
        with ThreadPoolExecutor(max(workers, 1)) as pool:
            # The target answers alone, and in this thread, where an interrupt can reach it.
            yield from (pool.map if workers > 1 else map)(self._answer, asked)

    def _answer(self, message_id: str) -> Message:
        request = _over_the_wire(self._unanswered.pop(message_id), message_id)
        reply = self._client_app(request, self.context(request.metadata.dst_node_id))
        return _over_the_wire(reply, f"reply to {message_id}")

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        return list(self.pull_messages(self.push_messages(messages)))


def run_in_process(sites: Iterable[Site], submission: Submission) -> StudyResult:
    """Run the study that one of `sites` has asked for, through the apps that real sites run."""
    named = {site.name: site for site in sites}
    client_app = build_client_app(lambda context: named[str(context.node_config["site"])])
    grid = InProcessGrid(client_app, list(named))
    build_server_app()(grid, grid.context())
    return submission.result.result(timeout=0)


def _over_the_wire(message: Message, message_id: str) -> Message:
    proto = message_to_proto(message)
    proto.metadata.message_id = message_id
    return message_from_proto(MessageProto.FromString(proto.SerializeToString()))
