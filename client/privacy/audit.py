"""The site's own record of what has left it, one JSON object a line."""

import hashlib
import json
import os
import threading
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from camdot.client.privacy.release import Departure
from camdot.common.deployment.kit import AUDIT_FILE, OWNER_ONLY_FILE
from camdot.common.errors import DeploymentError
from camdot.common.protocol import messages
from camdot.common.protocol.receipts import receipt_for

_appending = threading.Lock()


def record_departure(kit: Path, departure: Departure) -> None:
    study, record, _, means_of, budget = departure
    content = record.to_bytes()
    receipt = receipt_for(record, len(content), is_private=budget is not None).model_dump(
        exclude_none=True
    )
    entry = {
        "version": 1,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": study.id,
        "target": study.target,
        "what": receipt.pop("what"),
        "for": receipt.pop("reader"),
        "sha256": hashlib.sha256(content).hexdigest(),
        **receipt,
    }
    if isinstance(record, messages.Shard):
        entry |= {"classes": record.classes is not None, "means_of": means_of}
    elif isinstance(record, messages.Failure):
        entry["reason"] = record.fault
    if budget:
        entry |= budget.model_dump()
    path = kit / AUDIT_FILE
    try:
        _append(path, json.dumps(entry).encode() + b"\n")
    except OSError as error:
        raise DeploymentError(
            f"the audit log {path} cannot be written ({error.strerror}), so nothing may leave"
        ) from error


def _append(path: Path, line: bytes) -> None:
    with _appending, open(path, "a+b", 0, opener=partial(os.open, mode=OWNER_ONLY_FILE)) as log:
        size = log.seek(0, os.SEEK_END)
        log.seek(max(size - 1, 0))
        # A power cut may have torn the last line.
        if log.read(1) not in (b"", b"\n"):
            line = b"\n" + line
        try:
            while line:
                line = line[log.write(line) :]
            os.fsync(log.fileno())
        except OSError:
            log.truncate(size)
            raise
