"""Asking sites by name, over any Flower Grid, with a deadline and checked replies."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeVar, cast

from flwr.app import Message, Metadata
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.serverapp import Grid

from camdot.common.errors import FormatError
from camdot.common.protocol.envelope import MESSAGE_TYPE, Envelope
from camdot.common.protocol.faults import Fault
from camdot.common.protocol.limits import DEADLINE_SECONDS, MAX_SHARD_BYTES
from camdot.common.protocol.messages import Failure, Forgotten, Pending
from camdot.common.protocol.receipts import Receipt, receipt_for
from camdot.common.protocol.records import Record

R = TypeVar("R", bound=Record)
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1
# Any other error from Flower means that the message has expired.
_FAULT_BY_CODE = {
    ErrorCode.NODE_UNAVAILABLE: Fault.OFFLINE,
    ErrorCode.CLIENT_APP_RAISED_EXCEPTION: Fault.CRASHED,
}


class Link:
    """`roster` names sites that may be offline. `on_stage` hears how far the study has come."""

    def __init__(
        self,
        grid: Grid,
        deadline_seconds: float = DEADLINE_SECONDS,
        roster: Collection[str] = (),
        on_stage: Callable[[str], None] = lambda _: None,
        troubles: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        self.on_stage = on_stage
        self._roster = roster
        self._troubles = troubles
        self._grid = grid
        self._deadline_seconds = deadline_seconds
        self._nodes = {node.name: node.node_id for node in grid.get_nodes()}
        self.bytes_to: Counter[str] = Counter()
        self.bytes_from: Counter[str] = Counter()
        self.receipts: dict[str, list[Receipt]] = {}

    def sites(self) -> list[str]:
        """The sites that were online when the link was made, and those on the roster."""
        return sorted({*self._nodes, *self._roster})

    def ask(
        self, requests: Mapping[str, Record], reply_type: type[R]
    ) -> Iterator[tuple[str, R | Fault]]:
        """Yield each site's reply, or the reason that there is none, as it arrives."""
        for site, reply in self._ask(requests, reply_type):
            # The board may know why a site is absent.
            if isinstance(reply, Fault) and reply in (Fault.OFFLINE, Fault.SILENT):
                reply = Fault(self._troubles().get(site, reply))
            yield site, reply

    def _ask(
        self, requests: Mapping[str, Record], reply_type: type[R]
    ) -> Iterator[tuple[str, R | Fault]]:
        yield from ((site, Fault.OFFLINE) for site in requests if site not in self._nodes)
        sites = [site for site in requests if site in self._nodes]
        nonces = {site: secrets.token_hex(16) for site in sites}
        message_ids = self._grid.push_messages(list(self._messages(requests, nonces)))
        waiting = dict(zip(message_ids, sites, strict=True))
        started = time.monotonic()
        while waiting and (waited := time.monotonic() - started) < self._deadline_seconds:
            for message in self._grid.pull_messages(list(waiting)):
                if site := waiting.pop(message.metadata.reply_to_message_id, None):
                    yield site, self._open(site, message, nonces[site], reply_type)
            if waiting:
                time.sleep(min(_SHORTEST_PAUSE + waited / 10, _LONGEST_PAUSE))
        yield from ((site, Fault.SILENT) for site in waiting.values())

    def _messages(
        self, requests: Mapping[str, Record], nonces: Mapping[str, str]
    ) -> Iterable[Message]:
        # Many sites get the same request, which is then serialised once.
        envelopes: dict[int, Envelope] = {}
        for site, nonce in nonces.items():
            request = requests[site]
            if id(request) not in envelopes:
                envelopes[id(request)] = Envelope.of(request, "")
            envelope = envelopes[id(request)]._replace(nonce=nonce)
            self.bytes_to[site] += len(envelope.payload)
            metadata = Metadata(
                run_id=self._grid.run.run_id,
                message_id="",
                src_node_id=SUPERLINK_NODE_ID,
                dst_node_id=self._nodes[site],
                reply_to_message_id="",
                group_id="",
                created_at=time.time(),
                ttl=self._deadline_seconds,
                message_type=MESSAGE_TYPE,
            )
            yield Message(content=envelope.content(), metadata=metadata)  # type: ignore[call-overload]

    def _open(self, site: str, message: Message, nonce: str, reply_type: type[R]) -> R | Fault:
        if message.has_error():
            return _FAULT_BY_CODE.get(message.error.code, Fault.SILENT)
        try:
            envelope = Envelope.inside(message)
            self.bytes_from[site] += len(envelope.payload)
            if envelope.nonce != nonce or len(envelope.payload) > MAX_SHARD_BYTES:
                return Fault.MALFORMED
            reply = envelope.open((reply_type, Failure, Forgotten))
        except FormatError:
            return Fault.MALFORMED
        if isinstance(reply, Forgotten):
            return Fault.FORGOTTEN
        if not isinstance(reply, Pending):
            self.receipts.setdefault(site, []).append(receipt_for(reply, len(envelope.payload)))
        return reply.fault if isinstance(reply, Failure) else cast(R, reply)
