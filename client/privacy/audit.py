"""The site's own record of what has left it, one JSON object a line."""

import hashlib
import json
import os
from datetime import UTC, datetime
from pathlib import Path

from camdot.client.privacy.release import Departure
from camdot.common.deployment.kit import OWNER_ONLY_FILE, state_folder
from camdot.common.errors import DeploymentError
from camdot.common.protocol import messages
from camdot.common.protocol.receipts import receipt_for


def record_departure(kit: Path, departure: Departure) -> None:
    study, record, _, means_of = departure
    content = record.to_bytes()
    receipt = receipt_for(record, len(content)).model_dump(exclude_none=True)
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
    path, flags = state_folder(kit) / "audit.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT
    try:
        with os.fdopen(os.open(path, flags, OWNER_ONLY_FILE), "ab") as log:
            log.write(json.dumps(entry).encode() + b"\n")
            log.flush()
            os.fsync(log.fileno())
    except OSError as error:
        raise DeploymentError(
            f"the audit log {path} cannot be written ({error.strerror}), so nothing may leave"
        ) from error
