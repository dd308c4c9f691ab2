"""Running a program that goes on until it is stopped."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_log = logging.getLogger(__name__)


def run_until_stopped(program: Callable[[], None]) -> NoReturn:
    """Ctrl-C and SIGTERM end it with status 0. A thread that dies ends it with status 1."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("camdot").setLevel(logging.INFO)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    threading.excepthook = _die
    with suppress(KeyboardInterrupt):
        program()
    _log.info("Stopped.")
    # Python's own exit aborts when another thread is inside compiled code.
    os._exit(0)


def _die(failure: threading.ExceptHookArgs) -> None:
    _log.critical("Stopping, after an unexpected error.", exc_info=failure.exc_value)
    os._exit(1)
