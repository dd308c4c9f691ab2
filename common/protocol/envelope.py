"""Records inside Flower messages."""

from collections.abc import Iterable
from typing import NamedTuple

from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MessageType, RecordDict

from camdot.common.errors import FormatError
from camdot.common.protocol.records import Record

MESSAGE_TYPE = MessageType.QUERY


class Envelope(NamedTuple):
    kind: str
    # Ties a reply to its request: Flower does not check which node a reply says it is from.
    nonce: str
    payload: bytes

    @classmethod
    def of(cls, record: Record, nonce: str) -> "Envelope":
        return cls(type(record).__name__, nonce, record.to_bytes())

    @classmethod
    def inside(cls, message: Message) -> "Envelope":
        try:
            header = message.content.config_records["header"]
            payload = message.content.array_records["body"]["payload"].data
            return cls(str(header["kind"]), str(header["nonce"]), payload)
        except (KeyError, ValueError) as error:
            raise FormatError("not a CAMDOT message") from error

    def content(self) -> RecordDict:
        # Flower moves an Array in chunks, and a ConfigRecord's bytes in one piece.
        payload = Array("uint8", (len(self.payload),), "camdot.record", self.payload)
        header = ConfigRecord({"kind": self.kind, "nonce": self.nonce})
        return RecordDict({"header": header, "body": ArrayRecord({"payload": payload})})

    def open(self, expected: Iterable[type[Record]]) -> Record:
        for record_type in expected:
            if record_type.__name__ == self.kind:
                return record_type.from_bytes(self.payload)
        raise FormatError("a message of an unexpected kind")
