"""`camdot client`, but it goes wrong in the way that the file `fault` in its kit says."""

import sys
import threading
import time
from pathlib import Path

import numpy as np
from marked import MARKER

from camdot.cli import main
from camdot.client.node import data
from camdot.client.privacy.release import Release
from camdot.common.protocol.messages import Shard

KIT = Path(sys.argv[2])
honest_send, honest_read = Release.send, data.read


def fault():
    return (KIT / "fault").read_text()


def faulty_send(*arguments):
    if not isinstance(shard := honest_send(*arguments), Shard):
        return shard
    if fault() == "hang":
        print("hanging", flush=True)
    while fault() == "hang":
        time.sleep(0.05)
    if fault() == "crash":
        raise RuntimeError(f"a row says {MARKER}")
    changes = {
        "nan": lambda: {"rows": np.full_like(shard.rows, np.nan)},
        "shape": lambda: {"rows": shard.rows[:, 1:]},
        "oversized": lambda: {"rows": np.zeros((30_000, 1000), np.float16)},
    }
    return shard.model_copy(update=changes.get(fault(), dict)())


def faulty_read(*arguments, **options):
    if fault() == "stuck":
        threading.Event().wait()
    return honest_read(*arguments, **options)


Release.send, data.read = faulty_send, faulty_read
sys.exit(main())
