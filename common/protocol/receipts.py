"""The record of one message that left a site, as its audit log and the report both give it."""

from typing import Literal

from camdot.common.protocol.records import Record

Reader = Literal["server", "target", "sources", "server and sources", "server and target"]
# By the name of the message.
_WHAT_AND_READER: dict[str, tuple[str, Reader]] = {
    "Study": ("request", "server and sources"),
    "Described": ("column statistics and class names", "target"),
    "EncodingAgreed": ("encoding", "sources"),
    "Summarised": ("summary", "target"),
    "SpaceAgreed": ("space", "sources"),
    "Shard": ("reduced rows", "server"),
    "Measured": ("noisy moments", "server"),
    "Advised": ("experts", "target"),
    "Failure": ("refusal", "server and target"),
    "Done": ("receipt", "server"),
}
_WHAT_IF_PRIVATE = {
    "Described": "column names and noisy class names",
    "Advised": "noisy moments again",
}


class Receipt(Record):
    what: str
    reader: Reader
    bytes: int
    # For an upload: its lines, and for groups also the rows behind them.
    rows: int | None = None
    rows_in_groups: int | None = None
    components: int | None = None


def receipt_for(message: Record, n_bytes: int, *, is_private: bool = False) -> Receipt:
    what, reader = _WHAT_AND_READER[type(message).__name__]
    if is_private:
        what = _WHAT_IF_PRIVATE.get(type(message).__name__, what)
    counts = {}
    if (rows := getattr(message, "rows", None)) is not None:
        counts["rows"], counts["components"] = rows.shape
    if (sizes := getattr(message, "sizes", None)) is not None:
        counts["rows_in_groups"] = int(sizes.sum())
    return Receipt(what=what, reader=reader, bytes=n_bytes, **counts)
